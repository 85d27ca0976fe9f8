package config

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Upstream is the address of one server behind the gateway.
type Upstream struct {
	Scheme string // http, https, h2c or unix
	Host   string // with an optional port; for unix, the socket's path
}

func (u Upstream) String() string { return u.Scheme + "://" + u.Host }

// Health says how a route's upstreams are checked. With no Path, they are not.
type Health struct {
	Path              string // with any query
	Host              string // if empty, the route's or else the upstream's own
	Interval, Timeout time.Duration
}

func (s *Settings) hasH2CUpstream() bool {
	return slices.ContainsFunc(s.Routes, func(r Route) bool {
		return slices.ContainsFunc(r.Upstreams, func(u Upstream) bool { return u.Scheme == "h2c" })
	})
}

func (r *Route) readUpstreams(list node) {
	if list.empty() {
		list.fail("upstream has no value", `write a URL such as "http://127.0.0.1:3000", or a list of them`)
	}
	list.each(func(n node) {
		if text, ok := n.scalar(); ok {
			n.check(r.addUpstream(text))
		}
	})
}

func (r *Route) addUpstream(text string) error {
	upstream, basePath, err := parseUpstream(text)
	switch {
	case err != nil:
		return err
	case slices.Contains(r.Upstreams, upstream):
		return fmt.Errorf("%q is in the list twice: remove one", text)
	case r.Upstreams != nil && basePath != r.BasePath:
		return fmt.Errorf("%q has another path than the upstream before it: give all the same path, or none", text)
	}
	r.Upstreams, r.BasePath = append(r.Upstreams, upstream), basePath
	return nil
}

// maxSocketPath is the longest path of a Unix socket that both Linux and macOS take.
const maxSocketPath = 103

// parseUpstream takes host:port for plain HTTP. Its errors do not quote credentials.
func parseUpstream(text string) (upstream Upstream, basePath string, err error) {
	if socket, ok := strings.CutPrefix(text, "unix:"); ok && strings.Trim(socket, "0123456789") != "" {
		if socket = strings.TrimPrefix(socket, "//"); !filepath.IsAbs(socket) || len(socket) > maxSocketPath {
			return upstream, "", fmt.Errorf("%q is not a socket: give a full path of at most %d bytes, such as unix:///run/app.sock", text, maxSocketPath)
		}
		return Upstream{"unix", socket}, "", nil
	}
	if strings.ContainsAny(text, "@?") {
		return upstream, "", errors.New("an upstream's URL cannot hold a user, a password or a query: write one such as http://127.0.0.1:3000")
	}
	address := text
	if !strings.Contains(text, "/") && strings.Contains(text, ":") {
		address = "http://" + text
	}
	u, err := url.Parse(address)
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || !slices.Contains([]string{"http", "https", "h2c"}, u.Scheme) || u.Hostname() == "" || u.Fragment != "" {
		return upstream, "", fmt.Errorf("%q is not an upstream: write an http, https, h2c or unix URL, such as http://127.0.0.1:3000", text)
	}
	return Upstream{u.Scheme, u.Host}, strings.TrimSuffix(u.EscapedPath(), "/"), nil
}

// read takes a path alone, or fields.
func (h *Health) read(n node) {
	*h = Health{Interval: time.Second, Timeout: 3 * time.Second}
	path := parsed(&h.Path, func(text string) (string, error) {
		if _, err := url.ParseRequestURI(text); err != nil || !strings.HasPrefix(text, "/") || strings.ContainsAny(text, " #") {
			return "", fmt.Errorf("%q is not a path to check: write one such as /healthz", text)
		}
		return text, nil
	})
	if !n.isMap() {
		path(n)
		return
	}
	n.fields(fields{"path": path, "host": parsed(&h.Host, parseHostHeader), "interval": span(&h.Interval), "timeout": span(&h.Timeout)}, "path: /healthz")
}

func parseHostHeader(text string) (string, error) {
	if text == "" || !httpguts.ValidHostHeader(text) {
		return "", fmt.Errorf("%q is not a host: write one such as app.example", text)
	}
	return text, nil
}

// framingHeaders describe a connection or a body's end, which the gateway states by itself.
var framingHeaders = []string{"Connection", "Content-Length", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

// readSetHeaders quotes no value, since most are secrets.
func (r *Route) readSetHeaders(n node) {
	r.SetHeaders = map[string]string{}
	taken := names{}
	n.entries(func(typed string, key, value node) {
		name, err := parseHeaderName(typed)
		if err != nil {
			key.fail(fmt.Sprintf("%q is not a header's name", withoutValue(typed)), "write {Name: value}, with a space after the colon")
			return
		}
		taken.claim(key, "the header", name)
		var text string
		if value.value != nil {
			text, _ = value.scalar()
		}
		switch text = strings.TrimSpace(text); {
		case slices.Contains(framingHeaders, name):
			key.fail(name+" is the gateway's to set", "remove it")
		case !httpguts.ValidHeaderFieldValue(text):
			value.fail("the value of "+name+" holds a line break or a control character", "write it on one line")
		case name == "Host" && (text == "" || !httpguts.ValidHostHeader(text)):
			value.fail("this is not a host", "write one such as app.example, or set preserve_host: false")
		}
		r.SetHeaders[name] = text
	})
}
