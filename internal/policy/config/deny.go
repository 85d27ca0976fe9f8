package config

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/weir/weir/internal/clientip"
)

// Deny is the addresses whose requests are all refused. The zero Deny is empty.
type Deny struct{ ranges *bart.Lite }

// Contains reports whether addr is denied.
func (d Deny) Contains(addr netip.Addr) bool {
	if d.ranges == nil {
		return false
	}
	forms := clientip.Forms(addr)
	return d.ranges.Contains(forms[0]) || d.ranges.Contains(forms[1])
}

func (d *Deny) read(list node) {
	d.ranges = &bart.Lite{}
	list.each(func(n node) {
		if n.isMap() {
			n.fields(fields{"file": d.readFile}, "file: blocklist.txt")
			return
		}
		var network netip.Prefix
		if n.passes(parsed(&network, clientip.ParseRange)) {
			d.ranges.Insert(network)
		}
	})
}

// maxDenyMistakes is how many of a file's bad lines are reported.
const maxDenyMistakes = 5

// readFile takes addresses and ranges, separated by lines, spaces or commas. As in published
// block lists, a comment starts at # or ;.
func (d *Deny) readFile(n node) {
	path, data, _ := n.file()
	number, mistakes := 0, 0
	for line := range strings.Lines(decodeText(data)) {
		number++
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		for word := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
			network, err := clientip.ParseRange(strings.Trim(word, `"'`))
			if err == nil {
				d.ranges.Insert(network)
				continue
			}
			problem := fmt.Sprintf("%.50q is not an address or a range", word)
			n.doc.failAt(Position{path, number, strings.Index(line, word) + 1}, problem, "write one such as 192.0.2.7 or 192.0.2.0/24, or start a comment with #")
			if mistakes++; mistakes == maxDenyMistakes {
				return
			}
		}
	}
}
