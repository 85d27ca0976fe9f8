package rewrite

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/weir/weir/internal/policy/config"
)

func rewriterFor(prefix, basePath string) *Answers {
	route := &config.Route{Upstreams: []config.Upstream{{Scheme: "http", Host: "10.0.0.1:3000"}, {Scheme: "http", Host: "app.internal"}}, BasePath: basePath, RewriteRedirects: true}
	return &Answers{Route: route, Prefix: prefix, FullPrefix: "/outer" + prefix, Host: "shop.example", ForwardedHost: "www.shop.example"}
}

func TestAnswersAreInTheClientsTerms(t *testing.T) {
	for _, c := range []struct{ prefix, base, line, want string }{
		{"/app", "", "Location: /home?next=/x#y", "/app/home?next=/x#y"},
		{"/app", "", "Location: /", "/app/"},
		{"/app", "", "Location: /apple", "/app/apple"},
		{"/app", "", "Location: /app/home", ""},
		{"/app", "", "Location: /outer/app/home", ""},
		{"/app", "", "Location: home", ""},
		{"/app", "", "Location: ?page=2", ""},
		{"/app", "", "Location: https://id.example/login", ""},
		{"/app", "", "Location: //id.example/login", ""},
		{"/app", "", "Location: mailto:a@shop.example", ""},
		{"/app", "", "Location: https://Shop.example/home", "https://Shop.example/app/home"},
		{"/app", "", "Location: https://www.shop.example?a", "https://www.shop.example/app/?a"},
		{"/app", "", "Location: http://10.0.0.1:3000/a%2Fb", "/app/a%2Fb"},
		{"/app", "", "Content-Location: /items/1", "/app/items/1"},
		{"/app", "", "Refresh: 5; url=/home?a=b", "5; url=/app/home?a=b"},
		{"", "", "Location: http://app.internal:80", "/"},
		{"", "", "Location: https://app.internal/home", "/home"},
		{"", "", "Location: http://10.0.0.1:3001/home", ""},
		{"", "", "Location: https://shop.example", ""},
		{"", "", "Location: http://10.0.0.1:3000//other.example", "/.//other.example"},
		{"/api", "/v2", "Location: /v2/items", "/api/items"},
		{"/api", "/v2", "Location: /v20", ""},
		{"", "/v2", "Location: /v2", "/"},
		{"", "/v2", `Location: /v2/\other.example`, `/./\other.example`},
		{"/app", "", "Set-Cookie: path=/x; path=/home; HttpOnly", "path=/x; path=/app/home; HttpOnly"},
		{"/app", "", "Set-Cookie: __Host-a=1; Path=/; Secure", ""},
		{"/app", "", "Set-Cookie: a=1; Path=/app", ""},
		{"/api", "/v2", "Set-Cookie: a=1;Path=/v2", "a=1;Path=/api"},
		{"", "", "Set-Cookie: a=1; Domain=.App.internal; Secure", "a=1; Secure"},
		{"", "", "Set-Cookie: a=1; Domain=shop.example", ""},
	} {
		name, value, _ := strings.Cut(c.line, ": ")
		header := http.Header{name: {value}}
		if c.want == "" {
			c.want = value
		}
		if rewriterFor(c.prefix, c.base).Rewrite(header); header.Get(name) != c.want {
			t.Errorf("under %q and %q, %s became %q, want %q", c.prefix, c.base, c.line, header.Get(name), c.want)
		}
	}
}

func TestThePrefixIsNotTheClientsSpelling(t *testing.T) {
	route := &config.Route{Match: config.Match{Paths: []string{"/app"}}}
	for _, c := range [][3]string{
		{"/app/x", "/x", "/app"}, {"/app", "/", "/app"}, {"/app/", "/", "/app"}, {"/x", "/x", ""}, {"/", "/", ""},
		{"//other.example/../app/x", "/x", "/app"}, {`/\app/x`, "/x", "/app"}, {"/app;Domain=other.example/x", "/x", "/app"},
		{"/%2fother.example%2f..%2f%61pp/x", "/x", "/app"}, {"/teams/a%20b/x", "/x", "/teams/a%20b"},
	} {
		if got := Prefix(route, c[0], c[1]); got != c[2] {
			t.Errorf("the prefix of %s is %q, want %q", c[0], got, c[2])
		}
	}
}

// Rewriting never turns a redirect within the site into one that leaves it.
func FuzzLocation(f *testing.F) {
	for _, reference := range []string{"/v2//a", "http://app.internal/v2/a", "http://u@app.internal?a", "//app.internal", "///a"} {
		f.Add(reference)
	}
	f.Fuzz(func(t *testing.T, reference string) {
		for _, w := range []*Answers{rewriterFor("", "/v2"), rewriterFor("/app", ""), rewriterFor("", "")} {
			got := w.location(reference)
			if u, err := url.Parse(got); got != reference && err == nil && u.Host != "" && !strings.HasSuffix(strings.ToLower(u.Host), w.Host) {
				t.Errorf("%q became %q", reference, got)
			}
		}
	})
}
