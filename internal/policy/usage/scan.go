package usage

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
)

// path is a tree of the JSON members that matter. Arrays add no level.
type path struct {
	name     string
	field    field
	children []*path
}

// field says what a value means. The zero field is ignored.
type field uint8

// tree builds the paths, whose names are joined by dots.
func tree(fields map[string]field) *path {
	root := &path{}
	for names, f := range fields {
		at := root
		for name := range strings.SplitSeq(names, ".") {
			if at.child([]byte(name)) == nil {
				at.children = append(at.children, &path{name: name})
			}
			at = at.child([]byte(name))
		}
		at.field = f
	}
	return root
}

// child ignores case, as some servers do.
func (p *path) child(name []byte) *path {
	for _, child := range p.children {
		if len(name) == len(child.name) && (string(name) == child.name || bytes.EqualFold(name, []byte(child.name))) {
			return child
		}
	}
	return nil
}

// Bounds on what a scanner remembers. No path that matters is deeper, and no name is
// longer, even with every character escaped.
const (
	maxDepth = 16
	maxToken = 192
	maxHead  = 512
)

// scanner finds values in JSON that arrives in pieces, in constant memory. The libraries'
// decoders pull their input and hold each string whole, and a prompt is one long string.
// It does not validate: malformed text gives values that no server would have accepted.
type scanner struct {
	root *path
	// found is given each value that has a field: its first maxToken bytes, and its length.
	found func(f field, token []byte, length int)

	position
	token [maxToken]byte

	// head is how an earlier event began, up to its first value that has a field, and afterHead where that led.
	head      []byte
	afterHead position
}

// position is how far a scanner has come in a document.
type position struct {
	open    [maxDepth]*path
	depth   int
	at      *path // of the next value; nil if it does not matter
	ended   bool  // an outermost object or array has closed
	quoted  bool  // within a string
	escaped bool  // after a backslash in it
	length  int   // of the current token
}

// reset readies the scanner for a new document.
func (s *scanner) reset() {
	s.depth, s.at, s.ended, s.quoted, s.escaped, s.length = 0, s.root, false, false, false, 0
}

// scanEvent is scan for the data of an event. Most of a stream's text is the id, the model
// and the like, with which every event begins, so a beginning that repeats is skipped.
func (s *scanner) scanEvent(text []byte) {
	switch {
	case s.depth > 0 || s.quoted || s.at != s.root:
	case s.head != nil && bytes.HasPrefix(text, s.head):
		s.position, text = s.afterHead, text[len(s.head):]
	default:
		text = text[s.scanHead(text[:min(len(text), maxHead)]):]
	}
	s.scan(text)
}

// scanHead scans text up to the first value that has a field, and returns how much that was.
func (s *scanner) scanHead(text []byte) (size int) {
	for part := range bytes.SplitAfterSeq(text, []byte(":")) {
		s.scan(part)
		if size += len(part); s.at != nil && s.at.field != 0 {
			s.head, s.afterHead = append(s.head[:0], text[:size]...), s.position
			break
		}
	}
	return size
}

// Classes of bytes outside strings.
const (
	nests     = 1 << iota // begins a string, or opens or closes an object or an array
	separates             // otherwise ends a number or a word
)

var classes = [256]uint8{
	'"': nests, '{': nests, '}': nests, '[': nests, ']': nests,
	':': separates, ',': separates, ' ': separates, '\t': separates, '\r': separates, '\n': separates,
}

// span returns how many bytes of text come before one of a class.
func span(text []byte, class uint8) int {
	for i, c := range text {
		if classes[c]&class != 0 {
			return i
		}
	}
	return len(text)
}

func (s *scanner) scan(text []byte) {
	for len(text) > 0 {
		if s.quoted {
			text = s.scanString(text)
			continue
		}
		size := 1
		switch text[0] {
		case '"':
			s.quoted, s.length = true, 0
		case ':':
			s.takeName()
		case ',':
			s.takeValue()
			if s.at = s.container(); s.at == nil { // nothing in here matters, as in an embedding's numbers
				size = span(text, nests)
			}
		case '{', '[':
			if s.depth < maxDepth {
				s.open[s.depth] = s.at
			}
			s.depth, s.length, s.ended = s.depth+1, 0, false
		case '}', ']':
			s.takeValue()
			if s.at, s.depth = s.container(), max(0, s.depth-1); s.depth == 0 {
				s.at, s.ended = s.root, true
			}
		case ' ', '\t', '\r', '\n':
		default:
			size = span(text, nests|separates)
			s.keep(text[:size])
		}
		text = text[size:]
	}
}

// scanString returns what follows the string's end.
func (s *scanner) scanString(text []byte) (rest []byte) {
	from := 0
	if s.escaped {
		from = 1
	}
	for start := from; ; {
		end := bytes.IndexByte(text[start:], '"')
		if end < 0 {
			s.escaped = endsInEscape(text[from:])
			s.keep(text)
			return nil
		}
		if end += start; !endsInEscape(text[start:end]) {
			s.quoted, s.escaped = false, false
			s.keep(text[:end])
			return text[end+1:]
		}
		start = end + 1
	}
}

func endsInEscape(text []byte) (odd bool) {
	for i := len(text) - 1; i >= 0 && text[i] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

func (s *scanner) keep(text []byte) {
	if s.at != nil && s.length < maxToken {
		copy(s.token[s.length:], text)
	}
	s.length += len(text)
}

// start returns what is kept of the current token.
func (s *scanner) start() []byte { return s.token[:min(s.length, maxToken)] }

func (s *scanner) container() *path {
	if s.depth == 0 || s.depth > maxDepth {
		return nil
	}
	return s.open[s.depth-1]
}

func (s *scanner) takeName() {
	name := s.start()
	if s.at, s.length = s.container(), 0; s.at == nil {
		return
	}
	if bytes.IndexByte(name, '\\') >= 0 {
		var plain string
		_ = json.Unmarshal([]byte(`"`+string(name)+`"`), &plain) // a malformed name matches nothing
		name = []byte(plain)
	}
	s.at = s.at.child(name)
}

func (s *scanner) takeValue() {
	if s.length > 0 && s.at != nil && s.at.field != 0 {
		s.found(s.at.field, s.start(), s.length)
	}
	s.length = 0
}

// maxAmount keeps the sums and products of amounts from overflowing.
const maxAmount = 1 << 40

// amount reads a number that is not negative, and rounds it up.
func amount(token []byte) (int64, bool) {
	if token[0] == 'n' { // null, which would cost an error's allocation in every event
		return 0, false
	}
	number, err := strconv.ParseFloat(string(token), 64)
	return int64(min(math.Ceil(number), maxAmount)), err == nil && number >= 0
}
