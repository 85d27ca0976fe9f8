package config

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/weir/weir/internal/clientip"
)

// Match selects requests. Each part that is set must hold; of a list, any one will do.
type Match struct {
	Hosts   []string // lower case, without a port; may start with "*."
	Methods []string // upper case
	// Paths are decoded, start with "/", and cover what is below them. A segment "*" stands for any one.
	Paths   []string
	Exact   bool // Paths do not cover what is below them
	Headers []HeaderMatch
}

// HeaderMatch asks for a header with one of Values, or with any value if there are none.
type HeaderMatch struct {
	Name   string // in canonical form
	Values []string
}

// Exemption frees requests from limits. Each part that is set must hold.
type Exemption struct {
	Match
	Addresses []netip.Prefix
	Users     []string
}

func (m *Match) read(n node) {
	if n.value == nil {
		n.fail(n.name+" has no value", "indent its fields under it, or write them as in {path: /api}")
	}
	known := m.fields()
	known["header"] = m.readHeaders
	n.fields(known)
}

func (m *Match) fields() fields {
	return fields{
		"host":   someOf(&m.Hosts, parseHost),
		"method": someOf(&m.Methods, parseMethod),
		"path":   someOf(&m.Paths, parsePath),
		"exact":  boolean(&m.Exact),
	}
}

// readHeaders reads {Name: value}, or "Name: value", or a name alone for any value.
func (m *Match) readHeaders(n node) {
	add := func(at node, name string, values []string) {
		if slices.Contains(values, "*") {
			values = nil
		}
		if name, err := parseHeaderName(name); at.check(err) {
			m.Headers = append(m.Headers, HeaderMatch{name, values})
		}
	}
	if n.empty() {
		n.fail("header has no value", "write header: {X-Plan: free}, or header: X-Plan for any value")
	}
	n.each(func(item node) {
		if item.isMap() {
			item.entries(func(name string, key, value node) {
				var values []string
				someOf(&values, parseText)(value)
				add(key, name, values)
			})
		} else if line, ok := item.scalar(); ok {
			name, value, hasValue := strings.Cut(line, ":")
			if !hasValue {
				value = "*"
			}
			add(item, name, []string{strings.TrimSpace(value)})
		}
	})
}

// readExemptions reads a list whose items are address ranges or mappings.
func readExemptions(n node) (exemptions []Exemption) {
	var ranges Exemption
	n.each(func(item node) {
		var e Exemption
		if !item.isMap() {
			someOf(&e.Addresses, clientip.ParseRange)(item)
			ranges.Addresses = append(ranges.Addresses, e.Addresses...)
			return
		}
		known := e.fields()
		known["header"], known["address"], known["user"] = e.readHeaders, someOf(&e.Addresses, clientip.ParseRange), someOf(&e.Users, parseText)
		sound := item.passes(func(n node) { n.fields(known) })
		if len(e.Hosts)+len(e.Methods)+len(e.Paths)+len(e.Headers)+len(e.Addresses)+len(e.Users) == 0 && sound {
			item.fail("this would exempt everything", "name who or what, such as {address: 10.0.0.0/8}, {user: alice} or {path: /healthz}")
		}
		exemptions = append(exemptions, e)
	})
	if ranges.Addresses != nil {
		exemptions = append(exemptions, ranges)
	}
	return exemptions
}

var (
	hostPattern   = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`)
	methodPattern = regexp.MustCompile(`^[A-Z][A-Z_-]*$`)
)

func parseHost(text string) (string, error) {
	host := strings.TrimSuffix(strings.ToLower(text), ".")
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return addr.String(), nil
	}
	if host, err := idna.ToASCII(host); err == nil && hostPattern.MatchString(host) {
		return host, nil
	}
	return "", fmt.Errorf(`%q is not a host: write one without a scheme or a port, such as example.com or "*.example.com"`, text)
}

func parseMethod(text string) (string, error) {
	if method := strings.ToUpper(text); methodPattern.MatchString(method) {
		return method, nil
	}
	return "", fmt.Errorf("%q is not a method: write one such as POST, or a list such as [POST, PUT]", text)
}

func parsePath(text string) (string, error) {
	decoded, err := url.PathUnescape(text)
	if err != nil || !strings.HasPrefix(text, "/") || strings.ContainsAny(text, "?#") || strings.ContainsAny(decoded, `;\`) {
		return "", fmt.Errorf("%q is not a path: start with a slash, and leave out any query or ;parameter, as in /api", text)
	}
	segments := strings.FieldsFunc(decoded, func(r rune) bool { return r == '/' })
	for _, segment := range segments {
		if segment == "." || segment == ".." || segment != "*" && strings.ContainsAny(segment, "*{}") || segment[0] == ':' {
			return "", fmt.Errorf("path %q has the segment %q: a path covers everything below it, and * stands for one whole segment, as in /users/*/posts", text, segment)
		}
	}
	return "/" + strings.Join(segments, "/"), nil
}
