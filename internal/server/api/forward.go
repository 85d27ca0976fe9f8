package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
)

// proxy is how a proxy takes its answers.
type proxy uint8

const (
	// relaying proxies pass a refusal on to the client as it is.
	relaying proxy = iota
	// nginx knows only 2xx, 401 and 403, and closes the connection after any body. So
	// the true status and the body travel in headers, which its configuration unpacks.
	nginx
)

// The path names the proxy: headers and the query may be the end client's.
var proxies = map[string]proxy{
	"/v1/forward-auth/nginx":   nginx,
	"/v1/forward-auth/traefik": relaying,
	"/v1/forward-auth/caddy":   relaying,
}

// unseen is what a proxy's question never includes.
const unseen = config.NeedsBody | config.NeedsStatus | config.NeedsResponseHeader | config.NeedsEnd

// errTarget is for a target that the proxy passes on, and apps would read in different ways.
const errTarget = rules.BadRequest("The request's target must start with / and hold no space or #.")

// forwardAuth decides the request that r describes. It allows with an empty 200.
func (s *Service) forwardAuth(w http.ResponseWriter, r *http.Request, from proxy) {
	t := s.Engine.Begin()
	defer t.Close()
	if err := s.readForwarded(r, &t.Request); err != nil {
		s.Observer.Warn("a forward-auth call is not set up as it should be", "error", err)
		from.refuse(w, r, problem(err))
		return
	}

	if !strings.HasPrefix(t.Path, "/") || strings.ContainsAny(t.Path, "# ") || strings.ContainsAny(t.Query, "# ") {
		from.refuse(w, r, admission.Problem(errTarget))
		return
	}

	h := w.Header()
	err := s.admission.Admit(unwatched(r), t, s)
	if t.Decided {
		quota := admission.Quota(t)
		quota.AddTo(h, r)
	}
	if err != nil {
		from.refuse(w, r, admission.Refusal(t, err, h))
		return
	}
	s.nameUser(h, t)
}

// Routed lets a request with no route go on to the limits, since the proxy has routes of its own.
func (s *Service) Routed(*rules.Ticket, rules.Routing) error { return nil }

func (s *Service) nameUser(h http.Header, t *rules.Ticket) {
	if t.User != "" {
		h[s.Settings.Auth.UserHeader] = []string{t.User}
	}
	if t.Tier != "" {
		h[s.Settings.Auth.TierHeader] = []string{t.Tier}
	}
}

func (from proxy) refuse(w http.ResponseWriter, r *http.Request, p httpreply.Problem) {
	if p.Status == http.StatusMethodNotAllowed {
		w.Header().Set("Allow", "GET, HEAD")
	}
	if from == relaying {
		p.Write(w, r)
		return
	}
	h := w.Header()
	p.SetHeaders(h, r)
	h["Weir-Status"] = []string{strconv.Itoa(p.Status)}
	h["Weir-Problem"] = []string{strings.TrimSpace(string(p.JSON()))}
	if p.Status != http.StatusUnauthorized {
		p.Status = http.StatusForbidden
	}
	w.WriteHeader(p.Status)
}

// readForwarded takes the request from four headers that the proxy overwrites. It has
// no defaults, which would let a half-configured proxy pass everything; but HTTP/1.0 may
// name no host.
func (s *Service) readForwarded(r *http.Request, into *rules.Request) error {
	if err := s.admitProxy(r); err != nil {
		return err
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return mistake(http.StatusMethodNotAllowed, "The proxy must ask with GET, and put the client's method in X-Forwarded-Method.")
	}
	method, host, uri := r.Header["X-Forwarded-Method"], r.Header["X-Forwarded-Host"], r.Header["X-Forwarded-Uri"]
	client, known := s.client(r.Header)
	if len(method) != 1 || len(host) > 1 || len(uri) != 1 || !known {
		return badRequest("The proxy must set X-Forwarded-Method, X-Forwarded-Host and X-Forwarded-Uri once each, and end X-Forwarded-For with the client's address.")
	}
	path, query, _ := strings.Cut(originForm(uri[0]), "?")
	*into = rules.Request{Method: method[0], Host: strings.Join(host, ""), Path: path, Query: query, Header: r.Header, Addr: client, Lacks: unseen}
	return nil
}

// originForm drops the scheme and host that a client may put in its request line, as the
// proxy does before the app sees it. Caddy reports the target with them.
func originForm(target string) string {
	if !strings.HasPrefix(target, "/") {
		if parsed, err := url.ParseRequestURI(target); err == nil {
			return parsed.RequestURI()
		}
	}
	return target
}

// client takes the proxy's word for its own peer, which is the last entry. From there on
// the gateway's rule applies: other headers count only if that peer is a trusted proxy.
func (s *Service) client(h http.Header) (netip.Addr, bool) {
	lines := h["X-Forwarded-For"]
	if len(lines) == 0 {
		return netip.Addr{}, false
	}
	last := lines[len(lines)-1]
	peer, ok := clientip.ParseAddr(strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:]))
	if ok && s.Proxies.Trusts(peer) {
		return s.Proxies.ClientOf(peer, h), true
	}
	return peer, ok
}
