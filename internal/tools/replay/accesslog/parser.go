// Package accesslog reads the access logs of common web servers, proxies and load balancers.
//
// Every line takes the same three steps. What a container runtime or syslog put around it is
// removed. A format, which is data (see formats.go), picks out its values as text. The values
// are then checked and turned into an Entry.
package accesslog

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/clientip"
)

// ForwardedFor is the header that is read whether or not it is asked for.
const ForwardedFor = "X-Forwarded-For"

// formatSet is the formats that a line may have, made ready for the headers that are wanted.
type formatSet struct {
	headers   []string
	templates []*template
	tables    []*table
	custom    bool // the one format is the user's
}

// logState is what a log's earlier lines say about those that follow.
type logState struct {
	w3c    *[2]*template // for fields with tabs between them, and with spaces
	pieces [2]string     // the start of a split line, on stdout and on stderr
}

// lineParser parses one line at a time.
type lineParser struct {
	*formatSet
	logState
	scratch scratch
	times   timeParser

	// Of the current line.
	untrimmed string
	values    []string // by field
	members   members
	nodes     []*node // the root, and then one for each member
	repeats   int
	entry     *Entry
}

// ErrMessage is the error for a line of a structured log that is sound, but tells of no request.
var ErrMessage = errors.New("a message, not a request; Weir logs requests only with log: {access: true}")

var (
	errNoEntry     = errors.New("a comment, or a piece of a longer line")
	errFormat      = errors.New("not a known format")
	errMismatch    = errors.New("does not match --format")
	errJSON        = errors.New("broken JSON, or an object that spans several lines")
	errUnknownJSON = errors.New("JSON, but not a request under known names")
)

func compileFormats(format string, headers []string) (*formatSet, error) {
	set := &formatSet{headers: headers}
	if format != "" {
		return set, set.useFormat(format)
	}
	names := scope{headers: headers, builtin: true}
	for _, f := range textFormats {
		t, err := compileTemplate(f.head+f.tail, names, f.escaping)
		if err != nil {
			return nil, err
		}
		t.name, t.required, t.openEnd = f.name, strings.Count(f.head, "$"), true
		set.templates = append(set.templates, t)
	}
	for i := range jsonFormats {
		t, err := compileTable(&jsonFormats[i], names)
		if err != nil {
			return nil, err
		}
		set.tables = append(set.tables, t)
	}
	return set, nil
}

const (
	maxLayers = 4
	// maxPrefixWords is the longest prefix of an unknown kind that is passed over.
	maxPrefixWords = 8
)

// parse reads a line without its ending into p.entry.
func (p *lineParser) parse(line string) error {
	p.repeats = 1
	for range maxLayers {
		// A user's format may itself begin as a prefix does.
		if p.custom && p.parseBare(line) == nil {
			return nil
		}
		inner, err := p.unwrap(line)
		if err != nil {
			return err
		}
		if len(inner) == len(line) {
			break
		}
		line = inner
	}
	err := p.parseBare(line)
	switch {
	case err == nil:
	case !p.custom && errors.Is(err, errFormat):
		return p.parseAfterPrefix(line)
	case p.custom && p.parseText(strings.TrimRight(p.untrimmed, "\r\n"), p.templates) == nil:
		return nil // the spaces at the line's ends stood beside empty values
	case errors.Is(err, errFormat):
		return errMismatch
	}
	return err
}

// parseAfterPrefix looks for a known format after each of a line's first words. It never passes
// over an address, which may be the client's.
func (p *lineParser) parseAfterPrefix(line string) error {
	for range maxPrefixWords {
		if _, isAddress := clientip.ParseAddr(strings.Trim(line[:wordEnd(line, 0)], `"[](),`)); isAddress {
			break
		}
		if line = strings.TrimLeft(dropWord(line), " "); line != "" && p.parseBare(line) == nil {
			if p.entry.Host == p.values[fieldVirtualHost] { // more likely the prefix's last word
				p.entry.Host = ""
			}
			return nil
		}
	}
	return errFormat
}

// parseBare reads a line as its server wrote it.
func (p *lineParser) parseBare(line string) error {
	switch line = strings.TrimSpace(line); {
	case len(p.tables) > 0 && isJSON(line):
		if !p.members.scanJSON(line) {
			return errJSON
		}
		return p.parseMembers()
	case p.custom:
	case strings.HasPrefix(line, "#"):
		return p.readW3CDirective(line)
	case strings.HasPrefix(line, "time=") && p.members.scanPairs(line):
		return p.parseMembers()
	case p.w3c != nil && isDigit(at(line, 0)):
		// Any line with enough words matches, so only a good entry settles it.
		err := p.parseText(line, p.w3c[:])
		if err != nil && p.parseText(line, p.templates) == nil {
			return nil
		}
		return err
	}
	return p.parseText(line, p.templates)
}

func (p *lineParser) parseText(line string, templates []*template) error {
	for _, t := range templates {
		if t.prefix != "" && at(line, 0) != t.prefix[0] {
			continue
		}
		if clear(p.values); !t.match(line, p.values) {
			continue
		}
		if e := t.escaping; strings.IndexByte(line, e.mark) >= 0 {
			for f := unused + 1; int(f) < len(p.values); f++ {
				if !e.headersOnly || f >= firstHeader || f == fieldForwardedFor {
					p.values[f] = p.scratch.unescape(p.values[f], e)
				}
			}
		}
		if !p.custom && holdsOtherFields(p.values[fieldUser]) {
			p.values[fieldUser] = ""
		}
		return p.build(t.name)
	}
	return errFormat
}

// holdsOtherFields reports whether what stands in the user's place is several fields, of which one is a dash.
// A user's name may have spaces, so nothing else shows that a server logs more there.
func holdsOtherFields(user string) bool {
	return len(user) > 1 && (strings.HasPrefix(user, "- ") || strings.HasSuffix(user, " -") || strings.Contains(user, " - "))
}

func (p *lineParser) parseMembers() error {
	i := slices.IndexFunc(p.tables, func(t *table) bool { return p.members.hasAll(t.markers) })
	if i < 0 {
		return errUnknownJSON
	}
	t := p.tables[i]
	if t.fill(p); t.check != nil {
		if err := t.check(p.values[fieldTopic]); err != nil {
			return err
		}
	}
	return p.build(t.name)
}
