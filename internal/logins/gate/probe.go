package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/weir/weir/internal/policy/rules"
)

const (
	// probeTimeout bounds how long an answer is held for each request that tests it.
	probeTimeout = 5 * time.Second
	// probeName is a page that no app has, so asking for it does nothing.
	probeName = "weir-probe"
	// maxProbeDepth is how many of a path's folders are searched for one that demands a password.
	maxProbeDepth   = 4
	maxFailedProbes = 4096
)

// finding is what a probe learned of a Basic password.
type finding uint8

const (
	unknown finding = iota // the password was not sent
	doubted                // it was sent, and did not pass
	proven
)

// probe tests a Basic success. A public page answers 200 to any password, and so does
// one that took a cookie or a token instead. The request may have done something, so no
// probe has its method, query, body or cookies, and none takes the password to its URL.
type probe struct {
	*loginRequest
	original *http.Request
}

func (q *loginRequest) newProbe() probe { return probe{q, q.r.Clone(q.r.Context())} }

func (p probe) test() finding {
	switch {
	case !p.basic.Literal(p.request):
		return unknown
	case p.Settings.Basic.TestPage == "" && p.isPlain():
		return p.testOwnPage()
	case p.original.Header[p.Settings.Basic.CodeHeader] != nil: // a code works once
		return unknown
	}
	for _, page := range p.testPages() {
		if p.demandsPassword(page) {
			return p.testPassword(page)
		}
	}
	return unknown
}

// isPlain reports a request that had no way in but its path and its headers.
func (p probe) isPlain() bool {
	r := p.original
	for pair := range strings.SplitSeq(strings.Join(r.Header["Cookie"], ";"), ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if pair != "" && (name != p.deviceCookie && name != p.proofCookie || strings.ContainsAny(value, " ,\t")) {
			return false
		}
	}
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.URL.RawQuery == "" && r.ContentLength == 0
}

// testOwnPage asks as a browser does before it prompts for the password.
func (p probe) testOwnPage() finding {
	if !p.demandsPassword(p.request.Path) {
		return unknown
	}
	others := p.original.Header.Clone()
	for _, name := range []string{"Authorization", "Cookie", "Connection", "Upgrade", p.Settings.Basic.CodeHeader} {
		others.Del(name)
	}
	if len(others) > len(p.blankHeader()) && p.ask(p.request.Path, others) != http.StatusUnauthorized {
		return unknown // one of them is a key
	}
	return proven
}

// testPages returns the policy's page, or else a made-up one in each of the request's
// folders, from the top: that is where an app's own handlers are least likely to take it.
func (p probe) testPages() (pages []string) {
	if page := p.Settings.Basic.TestPage; page != "" {
		return []string{(&url.URL{Path: page}).EscapedPath()}
	}
	path := p.request.Path
	for i := 0; i < len(path) && len(pages) < maxProbeDepth; i++ {
		if path[i] != '/' {
			continue
		}
		page := rules.Request{Method: p.request.Method, Host: p.request.Host, Path: path[:i+1] + probeName, Header: p.original.Header}
		if page.Path != path && p.basic.Literal(&page) {
			pages = append(pages, page.Path)
		}
	}
	return pages
}

func (p probe) demandsPassword(page string) bool {
	header := p.blankHeader() // in the key, so that one client's odd header spoils nobody else's probe
	key := p.sealer.tag("page", fmt.Sprintln(p.request.Host, page, p.request.Addr, header))
	return p.failedProbes.passes(key, p.gate.set.Now(), p.Settings.Policy.BasicLife, func() (bool, int) {
		status := p.ask(page, header)
		return status == http.StatusUnauthorized, status
	})
}

func (p probe) testPassword(page string) finding {
	header, basic := p.blankHeader(), p.Settings.Basic
	header["Authorization"] = p.original.Header["Authorization"]
	key := p.sealer.tag("password", p.request.Host+" "+header.Get("Authorization"))
	if p.failedProbes.passes(key, p.gate.set.Now(), p.Settings.Policy.StaleLife, func() (bool, int) {
		status := p.ask(page, header)
		return basic.Success.Status.Has(status) || status == http.StatusNotFound && basic.TestPage == "", status
	}) {
		return proven
	}
	return doubted
}

// blankHeader says only what kind of client asks, and from where.
func (p probe) blankHeader() http.Header {
	harmless := []string{"Accept", "Accept-Encoding", "Accept-Language", "User-Agent", "Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", p.gate.settings.ClientHeader}
	header := http.Header{}
	for name, values := range p.original.Header {
		if slices.Contains(harmless, name) {
			header[name] = slices.Clone(values)
		}
	}
	return header
}

// ask returns the status of a GET, or 0 if the app gave none. The page is escaped.
func (p probe) ask(page string, header http.Header) (status int) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.original.Context()), probeTimeout)
	defer cancel()
	target, err := url.ParseRequestURI(page)
	if err != nil {
		return 0
	}
	r := p.original.WithContext(ctx)
	r.Method, r.URL, r.RequestURI, r.Header = http.MethodGet, target, page, header
	r.Body, r.ContentLength, r.TransferEncoding, r.Trailer = http.NoBody, 0, nil, nil

	head := &headOnly{header: http.Header{}}
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			panic(cause)
		}
		if !head.unreached {
			status = head.status
		}
	}()
	p.app.ServeHTTP(head, r)
	return
}

// failedProbes remembers the probes that failed, so that the app is not asked for a public
// page with every request, nor sent a wrong password again and again.
type failedProbes struct {
	until   *lru.Cache[string, time.Time]
	running singleflight.Group
}

func newFailedProbes() (*failedProbes, error) {
	until, err := lru.New[string, time.Time](maxFailedProbes)
	return &failedProbes{until: until}, err
}

// passes runs a test, unless that is under way or has failed within its ttl. A failure
// is not remembered if its status says that the app was in trouble.
func (s *failedProbes) passes(key string, now time.Time, ttl time.Duration, test func() (passed bool, status int)) bool {
	passed, _, _ := s.running.Do(key, func() (any, error) {
		if until, _ := s.until.Get(key); now.Before(until) {
			return false, nil
		}
		passed, status := test()
		if !passed && status != 0 && !inTrouble(status) {
			s.until.Add(key, now.Add(ttl))
		}
		return passed, nil
	})
	return passed.(bool)
}

// headOnly keeps an answer's status, and breaks off its body.
type headOnly struct {
	header    http.Header
	status    int
	unreached bool
}

var errEnough = errors.New("only the status is wanted")

func (h *headOnly) Header() http.Header    { return h.header }
func (h *headOnly) WriteHeader(status int) { h.status = status }
func (h *headOnly) FlushError() error      { return errEnough }
func (h *headOnly) UpstreamUnreached()     { h.unreached = true }

func (h *headOnly) Write([]byte) (int, error) {
	if h.status == 0 {
		h.status = http.StatusOK
	}
	return 0, errEnough
}
