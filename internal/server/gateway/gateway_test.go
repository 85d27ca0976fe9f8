package gateway

import (
	"bufio"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestNamesThatAnAppCouldConfuse(t *testing.T) {
	for name, want := range map[string]bool{
		"X-Weir-User": true, "x_weir_user": true, "X.WEIR~USER": true, "X-Weir-Users": false, "X-Weir-Tier": false, "X0Weir-User": false, "": false,
	} {
		if got := readsAs(name, "X-Weir-User"); got != want {
			t.Errorf("readsAs(%q) is %v", name, got)
		}
	}
}

// The path that the limits judge is the one that net/url finds.
func FuzzPathAsSent(f *testing.F) {
	for _, target := range []string{"/a%2Fb?c/d", "//a//b", "http://site", "http://site?a/b", "HTTP://u:p@site:80//a%41?b", "http:/a", "a:b", "*", "http:///a"} {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: site\r\n\r\n")))
		if err != nil {
			return
		}
		path := pathAsSent(r)
		if decoded, err := url.PathUnescape(path); strings.HasPrefix(path, "/") && (err != nil || decoded != r.URL.Path && r.URL.Path+path != "/") {
			t.Errorf("the path of %q is %q, but net/url has %q", target, path, r.URL.Path)
		}
	})
}
