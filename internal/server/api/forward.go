package api

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/cors"
	"github.com/weir/weir/internal/policy/rules"
)

// proxy is how a proxy takes its answers.
type proxy uint8

const (
	// traefik passes a refusal on to the client as it is, and forwards the request after any 2xx.
	traefik proxy = iota
	// caddy does too, but its configuration can turn a refusal into the answer to a preflight.
	caddy
	// nginx knows only 2xx, 401 and 403, and closes the connection after any body. So
	// the true status and the body travel in headers, which its configuration unpacks.
	nginx
)

// The path names the proxy: headers and the query may be the end client's.
var proxies = map[string]proxy{
	"/v1/forward-auth/nginx":   nginx,
	"/v1/forward-auth/traefik": traefik,
	"/v1/forward-auth/caddy":   caddy,
}

// unseen is what a proxy's question never includes.
const unseen = config.NeedsBody | config.NeedsStatus | config.NeedsResponseHeader | config.NeedsResponseBody | config.NeedsEnd

// errTarget is for a target that the proxy passes on, and apps would read in different ways.
const errTarget = rules.BadRequest("The request's target must start with / and hold no space or #.")

// forwardCall is a proxy's question about one request, and the writer of its answer.
type forwardCall struct {
	http.ResponseWriter
	service *Service
	request *http.Request
	from    proxy
	cors    *cors.Policy
}

var errPreflight = errors.New("the request is a CORS preflight")

// forwardAuth decides the request that r describes. It allows with an empty 200.
func (s *Service) forwardAuth(w http.ResponseWriter, r *http.Request, from proxy) {
	c := &forwardCall{ResponseWriter: w, service: s, request: r, from: from}
	t := s.Engine.Begin()
	defer t.Close()
	if err := s.readForwarded(r, &t.Request); err != nil {
		s.Observer.Warn("a forward-auth call is not set up as it should be", "error", err)
		c.refuse(problem(err))
		return
	}
	if !strings.HasPrefix(t.Path, "/") || strings.ContainsAny(t.Path, "# ") || strings.ContainsAny(t.Query, "# ") {
		c.refuse(admission.Problem(errTarget))
		return
	}

	ctx := unwatched(r)
	if s.Engine.HasQueues() { // a request that waits must leave with its client
		ctx = r.Context()
	}
	h := w.Header()
	err := s.admission.Admit(ctx, t, c)
	if t.Decided {
		quota := admission.Quota(t)
		quota.AddTo(h, r)
	}
	switch {
	case err == nil:
		s.nameUser(h, t)
		c.cors.Apply(h, r.Header)
	case errors.Is(err, errPreflight):
		c.answerPreflight()
	default:
		if t.RouteName == "" {
			c.cors = s.cors.For(&t.Request, rules.Routing{})
		}
		s.cors.Refused(t)
		c.refuse(admission.Refusal(t, err, h))
	}
}

// Routed lets a request with no route go on to the limits, since the proxy has routes of its own.
func (c *forwardCall) Routed(t *rules.Ticket, routing rules.Routing) error {
	if c.service.cors.Preflight(c.Header(), t) {
		return errPreflight
	}
	c.cors = c.service.cors.For(&t.Request, routing)
	return nil
}

// WriteHeader has the last word on which origins may read a refusal.
func (c *forwardCall) WriteHeader(status int) {
	c.cors.Apply(c.Header(), c.request.Header)
	c.ResponseWriter.WriteHeader(status)
}

// answerPreflight never uses 2xx, after which the proxy would send the preflight past auth to the app.
func (c *forwardCall) answerPreflight() {
	if c.from == traefik {
		c.service.Observer.Warn("Traefik cannot pass on Weir's answer to a CORS preflight: put its headers middleware before forwardAuth")
	}
	c.Header()["Weir-Status"] = []string{strconv.Itoa(http.StatusNoContent)}
	c.WriteHeader(http.StatusForbidden)
}

func (s *Service) nameUser(h http.Header, t *rules.Ticket) {
	if t.User != "" {
		h[s.Settings.Auth.UserHeader] = []string{t.User}
	}
	if t.Tier != "" {
		h[s.Settings.Auth.TierHeader] = []string{t.Tier}
	}
}

func (c *forwardCall) refuse(p httpreply.Problem) {
	h, r := c.Header(), c.request
	if p.Status == http.StatusMethodNotAllowed {
		h.Set("Allow", "GET, HEAD")
	}
	if c.from != nginx {
		p.Write(c, r)
		return
	}
	p.SetHeaders(h, r)
	h["Weir-Status"] = []string{strconv.Itoa(p.Status)}
	h["Weir-Problem"] = []string{strings.TrimSpace(string(p.JSON()))}
	if p.Status != http.StatusUnauthorized {
		p.Status = http.StatusForbidden
	}
	c.WriteHeader(p.Status)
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
