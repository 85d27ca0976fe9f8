package accesslog

import (
	"cmp"
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/clientip"
)

// Entry is one request. A string that the line does not hold is empty.
type Entry struct {
	// Format names the line's format.
	Format string
	// At is when the request began if the line shows that, and otherwise when it was logged,
	// in microseconds since the Unix epoch.
	At int64
	// Client is an address, a list of them as in X-Forwarded-For, or a host name.
	Client string
	// Addr is the last address in Client, and invalid for a host name.
	Addr netip.Addr

	Method, Host, Path, Query, User string
	// QueryLogged says that the line would hold a query, had the request had one.
	QueryLogged bool
	// Status is 0 if there was no answer, or the line does not hold it.
	Status int
	// Headers has a value for each of the Parser's. Here and in ForwardedFor, repeated lines are joined by newlines.
	Headers      []string
	ForwardedFor string
}

var (
	errClient  = errors.New("no readable client address")
	errRequest = errors.New("no method and path")
	errStatus  = errors.New("no readable status")
)

// build turns the line's values into its entry.
func (p *lineParser) build(format string) (err error) {
	e, v := p.entry, p.values
	if e.At, err = p.startTime(); err != nil {
		return err
	}
	e.Format, e.User, e.ForwardedFor = format, orEmpty(v[fieldUser]), orEmpty(v[fieldForwardedFor])
	e.Host = cmp.Or(orEmpty(v[fieldHost]), orEmpty(v[fieldServerName]), v[fieldVirtualHost])
	for i, name := range p.headers {
		value := orEmpty(v[firstHeader+field(i)])
		if name == ForwardedFor {
			value = e.ForwardedFor
		}
		if e.Headers[i] = value; value == "REDACTED" { // as Caddy and Traefik log a credential
			e.Headers[i] = ""
		}
	}

	// Traefik copies the client that it reports from a header, so that one can be anything.
	if reported := v[fieldReportedClient]; reported == "" || e.setClient(reported) != nil {
		if err := e.setClient(cmp.Or(orEmpty(v[fieldPeer]), e.ForwardedFor)); err != nil {
			return err
		}
	}

	e.QueryLogged = true
	switch method := v[fieldMethod]; {
	case v[fieldRequestLine] != "" && v[fieldRequestLine][0] != '/': // JSON often has only the target under "request"
		err = e.setRequestLine(v[fieldRequestLine])
	case v[fieldTarget] != "" || v[fieldPath] == "":
		err = e.setRequest(method, cmp.Or(v[fieldTarget], v[fieldRequestLine]))
	default:
		err = e.setRequest(method, v[fieldPath])
		e.Query = cmp.Or(e.Query, orEmpty(v[fieldQuery]))
		e.QueryLogged = e.Query != "" || v[fieldQuery] != ""
	}
	if err != nil {
		return err
	}
	return e.setStatus(v[fieldStatus])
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

// isHostName accepts what Apache logs with HostnameLookups, and nginx and HAProxy for a Unix socket.
func isHostName(name string) bool {
	dot := strings.LastIndexByte(name, '.')
	return name == "localhost" || name == "unix:" || name == "unix" ||
		dot > 0 && len(name) < 256 && strings.Trim(name[dot:], ".0123456789") != "" && isName(name)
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
		if c := method[i]; !isLetter(c) && (i == 0 || c != '-' && c != '_') {
			return false
		}
	}
	return method != ""
}

// setStatus takes a dash, or HAProxy's -1, for a request that got no answer.
func (e *Entry) setStatus(text string) (err error) {
	if e.Status = 0; text == "" || text == "-" || text == "-1" {
		return nil
	}
	if e.Status, err = strconv.Atoi(text); err != nil || e.Status < 0 || e.Status > 999 {
		return errStatus
	}
	return nil
}
