package gate_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/gate"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store/memory"
)

// fixedAnswer is an app that answers at once, with a new cookie and a body.
type fixedAnswer struct {
	encoding string
	body     []byte
}

func (a fixedAnswer) Forward(w http.ResponseWriter, _ *http.Request) *gate.Failure {
	w.Header()["Set-Cookie"], w.Header()["Content-Encoding"] = []string{"session=new"}, []string{a.encoding}
	_, _ = w.Write(a.body)
	return nil
}

func (fixedAnswer) Probe(http.ResponseWriter, *http.Request) *gate.Failure { return &gate.Failure{} }
func (fixedAnswer) BodyProblem() (httpreply.Problem, bool)                 { return httpreply.Problem{}, false }

// BenchmarkLogin times the gate and the guard together, for a login that succeeds.
func BenchmarkLogin(b *testing.B) {
	large := `{"ok":true,"items":[` + strings.Repeat(`{"id":12345,"name":"an item"},`, 6000) + `{}]}`
	for _, test := range []struct{ name, success, encoding, body string }{
		{"cookie", "{sets_cookie: session}", "", `{"ok":true}`},
		{"json", "{json: {ok: true}}", "", `{"ok":true}`},
		{"json gzip", "{json: {ok: true}}", "gzip", `{"ok":true}`},
		{"json 180kB", "{json: {ok: true}}", "", large},
		{"contains 180kB", "{contains: '{}]'}", "", large},
	} {
		b.Run(test.name, func(b *testing.B) {
			settings, err := config.Parse("weir.yaml", []byte(bodyLogin("success: "+test.success)))
			if err != nil {
				b.Fatal(err)
			}
			options := registry.Options{Store: memory.New(memory.Options{}), Secret: []byte(secret), Observer: telemetry.New(io.Discard, settings.Log)}
			set, err := registry.New(b.Context(), settings, options)
			if err != nil {
				b.Fatal(err)
			}
			g, err := gate.New(set, settings)
			if err != nil {
				b.Fatal(err)
			}
			app, form := fixedAnswer{test.encoding, encode(test.encoding, test.body)}, credentials("alice", right)
			for b.Loop() {
				r, _ := http.NewRequest(http.MethodPost, "/session", strings.NewReader(form))
				r.Header.Set("Content-Type", formType)
				w := &httptest.ResponseRecorder{}
				g.Handle(w, r, &rules.Request{Method: r.Method, Path: r.URL.Path, Header: r.Header, Addr: netip.MustParseAddr("192.0.2.1")}, app)
				if len(w.Header()["Set-Cookie"]) != 2 {
					b.Fatal("the login earned no device cookie")
				}
			}
		})
	}
}
