package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestUpstreamsAndOriginsAsPeopleWriteThem(t *testing.T) {
	s, err := Parse("weir.yaml", []byte(`
routes:
  - {path: /a, upstream: [app:3000, "unix:///run/app.sock", "unix:/run/b.sock", "H2C://app:50051", "unix:80"], health: /up?full=1}
  - {path: /b, upstream: ["https://a/v2/", "https://b/v2"], cors: {origins: ["HTTPS://App.example:443/", "http://localhost:*", "capacitor://localhost"]}}
`))
	if err != nil {
		t.Fatal(err)
	}
	a, b := s.Routes[0], s.Routes[1]
	for got, want := range map[string]string{
		fmt.Sprint(a.Upstreams):    "[http://app:3000 unix:///run/app.sock unix:///run/b.sock h2c://app:50051 http://unix:80]",
		fmt.Sprint(a.Health):       "{/up?full=1  1s 3s}",
		b.BasePath:                 "/v2",
		fmt.Sprint(b.CORS.Origins): "[https://app.example http://localhost:* capacitor://localhost]",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMistakesInARoute(t *testing.T) {
	for route, want := range map[string]string{
		`upstream: []`:                                         "upstream has no value",
		`upstream: [a:1, "http://a:1"]`:                        "twice",
		`upstream: ["http://a/v1", "http://b/v2"]`:             "same path",
		`upstream: "unix://app.sock"`:                          "full path",
		`upstream: "ftp://a"`:                                  "h2c or unix",
		`upstream: a:1, health: healthz`:                       "such as /healthz",
		`upstream: a:1, health: {interval: 1s}`:                "path is missing",
		`upstream: a:1, cors: {}`:                              "origins is missing",
		`upstream: a:1, cors: {origins: app.example}`:          "not an origin",
		`upstream: a:1, cors: {origins: "https://a/path"}`:     "not an origin",
		`upstream: a:1, cors: {origins: "https://*example"}`:   "not an origin",
		`upstream: a:1, cors: {origins: "*", credentials: on}`: "every site",
		`upstream: a:1, set_headers: {Content-Length: 1}`:      "the gateway's to set",
		`upstream: a:1, set_headers: {A: "s3cret\nB: c"}`:      "line break",
		`upstream: a:1, set_headers: {X-Key:s3cret}`:           "space after the colon",
		`upstream: a:1, set_headers: {a: 1, A: 2}`:             "already on line",
	} {
		if _, err := Parse("weir.yaml", []byte("routes: [{"+route+"}]")); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %s", route, err, want)
		}
	}
}
