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
)

// ForwardedFor is the header that is read whether or not it is asked for.
const ForwardedFor = "X-Forwarded-For"

// Parser tells each line's format from the line itself, so that logs can be mixed.
type Parser struct {
	headers   []string
	templates []*template
	tables    []*table
	custom    bool // the one format is the user's

	// What earlier lines of a log have said: its W3C fields, and the start of a line on stdout and stderr.
	w3c    []*template
	pieces [2][]byte

	// Of the current line.
	values  []string // by field
	members members
	nodes   []*node // the root, and then one for each member
	scratch scratch
	repeats int
	entry   Entry

	times timeParser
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

// NewParser returns a parser that finds the given request headers, whose names are in canonical
// form. A format is in the syntax of nginx's log_format, and replaces the built-in ones unless it is empty.
func NewParser(format string, headers []string) (*Parser, error) {
	p := &Parser{headers: headers, values: make([]string, int(firstHeader)+len(headers))}
	p.entry.Headers = make([]string, len(headers))
	if format != "" {
		return p, p.useFormat(format)
	}
	names := scope{headers: headers, builtin: true}
	for _, f := range textFormats {
		t, err := compileTemplate(f.head+f.tail, names, f.escaping)
		if err != nil {
			return nil, err
		}
		t.name, t.required, t.openEnd = f.name, strings.Count(f.head, "$"), true
		p.templates = append(p.templates, t)
	}
	for i := range jsonFormats {
		t, err := compileTable(&jsonFormats[i], names)
		if err != nil {
			return nil, err
		}
		p.tables = append(p.tables, t)
	}
	return p, nil
}

const (
	maxLayers = 4
	// maxPrefixWords is the longest prefix of an unknown kind that is passed over.
	maxPrefixWords = 8
)

// parse reads a line without its ending into p.entry.
func (p *Parser) parse(line string) error {
	p.scratch, p.repeats = p.scratch[:0], 1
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
	if errors.Is(err, errFormat) && !p.custom {
		return p.parseAfterPrefix(line)
	} else if errors.Is(err, errFormat) {
		return errMismatch
	}
	return err
}

// parseAfterPrefix looks for a known format after each of a line's first words.
func (p *Parser) parseAfterPrefix(line string) error {
	for range maxPrefixWords {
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
func (p *Parser) parseBare(line string) error {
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
		err := p.parseText(line, p.w3c)
		if err != nil && p.parseText(line, p.templates) == nil {
			return nil
		}
		return err
	}
	return p.parseText(line, p.templates)
}

func (p *Parser) parseText(line string, templates []*template) error {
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
		return p.build(t.name)
	}
	return errFormat
}

func (p *Parser) parseMembers() error {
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
