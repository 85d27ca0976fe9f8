// Package accesslog reads the access logs of common web servers and load balancers.
package accesslog

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/clientip"
)

// Formats names what Parse reads.
const Formats = "nginx and Apache common or combined, Caddy JSON, Traefik JSON or CLF, and AWS ALB"

// Entry is one request. A string that the line does not hold is empty.
type Entry struct {
	// At is when the request began, or for nginx when it ended, in microseconds since the Unix epoch.
	At int64
	// Client is an address, a list of them as in X-Forwarded-For, or a host name.
	Client string
	// Addr is the last address in Client, and invalid for a host name.
	Addr netip.Addr

	Method, Host, Path, Query, User string
	Status                          int
	// Headers has a value for each of the Parser's. Repeated lines are joined by newlines.
	Headers []string
}

// Parser tells each line's format from the line itself, so that logs can be mixed.
type Parser struct {
	// Headers names the request headers that are wanted, in canonical form.
	Headers []string

	entry Entry
	hour  hourCache
}

var (
	errFormat  = errors.New("not a known format")
	errTime    = errors.New("no readable time")
	errClient  = errors.New("no readable client address")
	errRequest = errors.New("no method and path")
	errStatus  = errors.New("no status")
)

// Times outside this span are damage, and a store could not hold them.
var earliest, latest = time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(2090, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

// Parse reads a line without its ending. The entry is valid until the next call.
func (p *Parser) Parse(line string) (_ *Entry, err error) {
	if p.entry.Headers == nil {
		p.entry.Headers = make([]string, len(p.Headers))
	}
	e := &p.entry
	e.Host, e.User = "", ""
	clear(e.Headers)
	switch {
	case strings.HasPrefix(line, "{"):
		err = p.parseJSON(line)
	case isALB(line):
		err = p.parseALB(line)
	default:
		err = p.parseCombined(line)
	}
	switch {
	case err != nil:
		return nil, err
	case e.At < earliest || e.At > latest:
		return nil, errTime
	}
	return e, nil
}

func (p *Parser) setHeader(name, value string) {
	for i, wanted := range p.Headers {
		if strings.EqualFold(wanted, name) && value != "REDACTED" { // as Caddy and Traefik log a credential
			p.entry.Headers[i] = orEmpty(value)
		}
	}
}

// orEmpty reads the dash by which logs say that a value is missing.
func orEmpty(value string) string {
	if value == "-" || value == `""` {
		return ""
	}
	return value
}

func (e *Entry) setClient(client string) error {
	var ok bool
	e.Client = client
	if e.Addr, ok = clientip.ParseAddr(strings.TrimSpace(client[strings.LastIndexByte(client, ',')+1:])); !ok && !isHostName(client) {
		return errClient
	}
	return nil
}

// isHostName accepts what Apache logs with HostnameLookups, and nginx for a Unix socket.
func isHostName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	dot := strings.LastIndexByte(name, '.')
	return name == "localhost" || name == "unix:" ||
		dot > 0 && len(name) < 256 && strings.ContainsAny(name[dot:], letters) && strings.Trim(name, letters+"0123456789.-_") == ""
}

// setRequestLine reads "METHOD target HTTP/1.1". Servers also log here the bytes of a
// client that spoke no HTTP, which no limit would have seen.
func (e *Entry) setRequestLine(line string) error {
	method, target, _ := strings.Cut(line, " ")
	if space := strings.LastIndexByte(target, ' '); space >= 0 && strings.HasPrefix(target[space:], " HTTP/") {
		target = target[:space]
	}
	return e.setRequest(method, target)
}

func (e *Entry) setRequest(method, target string) error {
	if !isMethod(method) || target == "" {
		return errRequest
	}
	if target[0] != '/' {
		_, rest, absolute := strings.Cut(target, "://")
		switch {
		case absolute:
			end := strings.IndexAny(rest+"/", "/?")
			e.Host, target = rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
		case method != "OPTIONS" && method != "CONNECT":
			return errRequest
		}
	}
	e.Method = method
	e.Path, e.Query, _ = strings.Cut(target, "?")
	return nil
}

func isMethod(method string) bool {
	for i := range len(method) {
		if c := method[i] | 0x20; (c < 'a' || c > 'z') && (i == 0 || method[i] != '-' && method[i] != '_') {
			return false
		}
	}
	return method != ""
}

// setStatus takes a dash for a request that got no answer.
func (e *Entry) setStatus(text string) (err error) {
	if e.Status = 0; text == "-" {
		return nil
	}
	if e.Status, err = strconv.Atoi(text); err != nil || e.Status < 0 || e.Status > 999 {
		return errStatus
	}
	return nil
}

// parseTime reads the first of the layouts that fits.
func parseTime(text string, layouts ...string) (int64, error) {
	for _, layout := range layouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UnixMicro(), nil
		}
	}
	return 0, errTime
}
