package api_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/api"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/weirtest"
)

const testSecret = "0123456789abcdef0123456789abcdef"

func newClock() *weirtest.Clock {
	return weirtest.NewClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
}

// instance is a Service behind a real listener.
type instance struct {
	t        *testing.T
	url      string
	service  *api.Service
	controls *controls.Set
}

func inMemory(t *testing.T, policy string) (instance, *weirtest.Clock) {
	clock := newClock()
	return newInstance(t, policy, memory.New(memory.Options{Clock: clock}), clock), clock
}

func newInstance(t *testing.T, policy string, st store.Store, fake ...*weirtest.Clock) instance {
	t.Helper()
	clock := newClock()
	if fake != nil {
		clock = fake[0]
	}
	set := must(controls.New(st, controls.Options{Now: clock.Now}))
	settings := must(config.Parse("weir.yaml", []byte(policy)))
	observer := telemetry.New(io.Discard, settings.Log)
	service := must(api.New(api.Options{
		Settings: settings, Store: st, Secret: []byte(testSecret), Observer: observer,
		Logins:  must(registry.New(t.Context(), settings, registry.Options{Store: st, Secret: []byte(testSecret), Observer: observer})),
		Engine:  must(rules.New(settings, st, rules.Options{Meter: observer.Meter, Controls: set, Clock: clock})),
		Auth:    must(auth.New(settings.Auth, observer.Logger, nil)),
		Proxies: forwarded.NewProxies(forwarded.ProxyOptions{Trusted: settings.TrustedProxies, Header: settings.ClientHeader}),
	}))
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	return instance{t, server.URL, service, set}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// send takes a line such as "POST /v1/check", and headers such as "Origin: null".
func (i instance) send(line, body string, headers ...string) result {
	i.t.Helper()
	return send(i.t, i.url, line, body, headers...)
}

// ask posts checks, written without their brackets, to /v1/CALL.
func (i instance) ask(call, checks string, fields ...string) result {
	i.t.Helper()
	return i.send("POST /v1/"+call, "{"+strings.Join(append(fields, `"checks":[`+checks+"]"), ",")+"}")
}

// result is a response that has been read.
type result struct {
	*http.Response
	t          *testing.T
	sent, text string
}

func send(t *testing.T, url, line, body string, headers ...string) result {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(t.Context(), method, url+path, strings.NewReader(body)))
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Host":
			request.Host = value
		case "Transfer-Encoding":
			request.ContentLength = -1
		default:
			request.Header.Add(name, value)
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	sent := line + " " + strings.Join(headers, ", ") + " " + body[:min(len(body), 200)]
	return result{response, t, sent, strings.TrimSpace(string(must(io.ReadAll(response.Body))))}
}

func (r result) expect(status int, part string) result {
	r.t.Helper()
	if r.StatusCode != status || !strings.Contains(r.text, part) {
		r.t.Errorf("%s\n got %d %.400s\nwant %d %s", r.sent, r.StatusCode, r.text, status, part)
	}
	return r
}

func (r result) expectHeaders(headers ...string) {
	r.t.Helper()
	for _, header := range headers {
		name, want, _ := strings.Cut(header, ": ")
		if got := strings.Join(r.Header.Values(name), ", "); got != want {
			r.t.Errorf("%s: %s is %q, want %q", r.sent, name, got, want)
		}
	}
}

// field returns a string of the answer's JSON.
func (r result) field(name string) string {
	r.t.Helper()
	var fields map[string]any
	_ = json.Unmarshal([]byte(r.text), &fields) // a broken answer lacks the field
	value, ok := fields[name].(string)
	if !ok {
		r.t.Fatalf("%s: no %s in %s", r.sent, name, r.text)
	}
	return value
}
