package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/config"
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

// probe tests a Basic password. A public page answers 200 to any password, and so does
// one that took a cookie or a token instead. The request may have done something, so no
// probe has its method, query, body or cookies, and none takes the password to its URL.
type probe struct {
	*loginRequest
	// original is the request before the gateway rewrote its headers.
	original *http.Request
}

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
		if p.demand(page) != nil {
			return p.testPassword(page)
		}
	}
	return unknown
}

// isPlain reports a request that had no way in but its path and its headers.
func (p probe) isPlain() bool {
	r := p.original
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.URL.RawQuery == "" && r.ContentLength == 0 && !hasAppCookie(r.Header)
}

// testOwnPage asks as a browser does before it prompts for the password.
func (p probe) testOwnPage() finding {
	if p.demand(p.request.Path) == nil {
		return unknown
	}
	others := p.original.Header.Clone()
	for _, name := range []string{"Authorization", "Cookie", "Connection", "Upgrade", p.Settings.Basic.CodeHeader} {
		others.Del(name)
	}
	if len(others) > len(p.blankHeader()) && p.ask(p.request.Path, others).Status != http.StatusUnauthorized {
		return unknown // one of them is a key
	}
	return proven
}

// testPages returns the policy's page, or else a made-up one in each of the request's
// folders, from the top: that is where an app's own handlers are least likely to take it.
func (p probe) testPages() (pages []string) {
	if page := p.Settings.Basic.TestPage; page != "" {
		return []string{page}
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

// demand returns the 401 with which a page answers a request without credentials, or nil.
func (p probe) demand(page string) *evidence.Answer {
	header := p.blankHeader() // in the key, so that one client's odd header spoils nobody else's probe
	key := p.key.Tag("page", fmt.Sprintln(p.request.Host, page, p.request.Addr, header))
	return p.failedProbes.run(key, p.gate.set.Now(), p.Settings.Policy.BasicLife, func() (*evidence.Answer, bool) {
		a := p.ask(page, header)
		return a, a.Status == http.StatusUnauthorized
	})
}

func (p probe) testPassword(page string) finding {
	header, basic := p.blankHeader(), p.Settings.Basic
	header["Authorization"] = p.original.Header["Authorization"]
	key := p.key.Tag("password", p.request.Host+" "+header.Get("Authorization"))
	if p.failedProbes.run(key, p.gate.set.Now(), p.Settings.Policy.StaleLife, func() (*evidence.Answer, bool) {
		a := p.ask(page, header)
		if basic.TestPage != "" || basic.Success.ReadsBody() {
			return a, a.Status != 0 && a.Shows(&basic.Success)
		}
		return a, basic.Success.Status.Has(a.Status) || a.Status == http.StatusNotFound
	}) != nil {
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

// ask returns the answer to a GET, whose status is 0 if the app gave none. The page is escaped.
func (p probe) ask(page string, header http.Header) (a *evidence.Answer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.original.Context()), probeTimeout)
	defer cancel()
	r := p.original.WithContext(ctx)
	a = &evidence.Answer{Request: r, Header: http.Header{}}
	target, err := url.ParseRequestURI(page)
	if err != nil {
		return a
	}
	r.Method, r.URL, r.RequestURI, r.Header = http.MethodGet, target, page, header.Clone()
	r.Body, r.ContentLength, r.TransferEncoding, r.Trailer = http.NoBody, 0, nil, nil
	success := &p.Settings.Basic.Success
	if success.ReadsBody() {
		evidence.AcceptReadable(r.Header)
	}
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			panic(cause)
		}
	}()
	if p.upstream.Probe(recorder{a, success}, r) != nil {
		a.Status = 0
	}
	return a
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

// run returns the answer to a test that passed, or nil. It does not repeat a test that is under
// way or has failed within ttl. A failure is not remembered if the app was in trouble.
func (f *failedProbes) run(key string, now time.Time, ttl time.Duration, test func() (a *evidence.Answer, passed bool)) *evidence.Answer {
	result, _, _ := f.running.Do(key, func() (any, error) {
		if until, _ := f.until.Get(key); now.Before(until) {
			return nil, nil
		}
		a, passed := test()
		if passed {
			return a, nil
		}
		if a.Status != 0 && !a.InTrouble() {
			f.until.Add(key, now.Add(ttl))
		}
		return nil, nil
	})
	a, _ := result.(*evidence.Answer)
	return a
}

// recorder keeps a probe's answer. It breaks the body off, unless that may show a success.
type recorder struct {
	answer  *evidence.Answer
	success *config.Evidence
}

var errEnough = errors.New("no more of the answer is wanted")

func (r recorder) Header() http.Header    { return r.answer.Header }
func (r recorder) WriteHeader(status int) { r.answer.Status = status }
func (r recorder) FlushError() error      { return nil }

func (r recorder) Write(body []byte) (int, error) {
	a := r.answer
	if a.Status = cmp.Or(a.Status, http.StatusOK); !a.NeedsBody(r.success) || len(a.Body) > evidence.MaxBody {
		return 0, errEnough
	}
	a.Body = append(a.Body, body...)
	return len(body), nil
}
