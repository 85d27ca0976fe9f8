package envoy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"

	"github.com/weir/weir/internal/store"
)

// maxDepth bounds the nesting of a file, and the entries of a call's descriptor.
const maxDepth = 64

// node is a domain, or a descriptor of a file.
type node struct {
	path  string // such as envoy/edge/path=login/remote_address; no two nodes share one
	depth int
	limit *limit
	// perValue means that each value that reaches this node is counted apart.
	perValue bool
	keyed    bool // this node or one above it is perValue
	shared   bool // this node or one above it has share_threshold
	// pattern is a wildcard value, cut at its stars.
	pattern []string

	children  map[entry]*node // a child without a value stands for any value
	wildcards map[string][]*node
	// joined holds each bare key, such as generic_key_slow, under the entries that it can
	// stand for: envoyproxy/ratelimit joins an entry's key and value with "_" to look it up.
	joined map[entry]*node
}

type entry struct{ key, value string }

// add returns the new child even with an error, so that the error can name it.
func (n *node) add(key, value string, shareThreshold bool) (*node, error) {
	child := &node{path: n.path + "/" + pathPart(key), depth: n.depth + 1, perValue: value == ""}
	child.shared = n.shared || shareThreshold
	if value != "" {
		child.path += "=" + pathPart(value)
	}
	wildcard := strings.Contains(value, "*")
	switch {
	case child.depth > maxDepth:
		return child, fmt.Errorf("descriptors nest at most %d deep", maxDepth)
	case n.children[entry{key, value}] != nil:
		return child, errors.New("this key and value appear twice in one list: merge the two")
	case strings.Contains(key, "*"):
		return child, errors.New("a key cannot hold a wildcard: name the entry's key, and put the * in value, as in {key: path, value: \"/files/*\"}")
	case shareThreshold && !wildcard:
		return child, errors.New("share_threshold needs a value with a wildcard, such as \"files/*\"")
	}
	if n.children == nil {
		n.children, n.wildcards, n.joined = map[entry]*node{}, map[string][]*node{}, map[entry]*node{}
	}
	n.children[entry{key, value}] = child
	for i, c := range key {
		if c == '_' && value == "" {
			n.joined[entry{key[:i], key[i+1:]}] = child
		}
	}
	if wildcard {
		child.pattern, child.perValue = strings.Split(value, "*"), !shareThreshold
		n.wildcards[key] = append(n.wildcards[key], child)
	}
	child.keyed = n.keyed || child.perValue
	return child, nil
}

// find walks down one level for each entry, and never back. It returns the last node's
// limit, and as the key those of the values that are counted apart.
func (n *node) find(entries []*common.RateLimitDescriptor_Entry) (l *limit, key string) {
	values := make([]string, 0, 4)
	for _, e := range entries {
		if n = n.child(e.GetKey(), e.GetValue()); n == nil {
			return nil, ""
		}
		if n.perValue {
			values = append(values, e.GetValue())
		}
	}
	return n.limit, joinKey(values)
}

// child prefers the exact value, then the first wildcard in the file, then the bare key.
func (n *node) child(key, value string) *node {
	if exact := n.children[entry{key, value}]; exact != nil && value != "" {
		return exact
	}
	if joined := n.joined[entry{key, value}]; joined != nil {
		return joined
	}
	for _, wildcard := range n.wildcards[key] {
		if matches(wildcard.pattern, value) {
			return wildcard
		}
	}
	return n.children[entry{key, ""}]
}

// matches reports whether text is the parts, two or more, with anything between them.
func matches(parts []string, text string) bool {
	text, found := strings.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if found {
			_, text, found = strings.Cut(text, part)
		}
	}
	return found && strings.HasSuffix(text, parts[len(parts)-1])
}

var keyEscaper = strings.NewReplacer(`\`, `\\`, `|`, `\|`)

// joinKey gives different keys to different lists of one length. It overwrites values.
func joinKey(values []string) string {
	if len(values) > 1 {
		for i, value := range values {
			values[i] = keyEscaper.Replace(value)
		}
	}
	return strings.Join(values, "|")
}

// pathPart quotes text that could be mistaken for more than one part, or is not plain.
func pathPart(text string) string {
	if quoted := strconv.QuoteToASCII(text); len(quoted) != len(text)+2 || strings.ContainsAny(text, "/=()") {
		return quoted
	}
	return text
}

// tableName shortens a path to what a store accepts, keeping it distinct.
func tableName(path string) string {
	if len(path) <= store.MaxNameLength {
		return path
	}
	digest := sha256.Sum256([]byte(path))
	suffix := fmt.Sprintf("...%x", digest[:16])
	return path[:store.MaxNameLength-len(suffix)] + suffix
}
