package httplimit_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/httplimit"
	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
)

func TestForAndKeyFuncSpellACallerAsTheMiddlewareDoes(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr, r.Header = "[2001:db8:0:1::7]:1", http.Header{"X-Key": {"a|b"}}
	user, both := httplimit.ByFunc(func(*http.Request) string { return "bob" }), httplimit.Join(httplimit.ByIP(), httplimit.Global(), httplimit.ByHeader("x-key"))
	for want, c := range map[string]struct {
		key    httplimit.Key
		values []string
		option httplimit.Option
	}{
		"2001:db8::/56":     {httplimit.ByIP(), []string{"2001:db8:0:1::7"}, nil},
		"2001:db8:0:1::/64": {httplimit.ByIP(), []string{"2001:db8:0:1::7/64"}, httplimit.WithIPv6Prefix(64)},
		"key:bob":           {user, []string{"bob"}, nil},
		"user:bob":          {user.AsGateway(), []string{"bob"}, nil},
		`ip:2001:db8::/56|global:all|header/X-Key:a\|b`: {both, []string{"2001:db8::1", "a|b"}, nil},
	} {
		if given, found := must(c.key.For(c.values...)), must(must(httplimit.KeyFunc(c.key, c.option))(r)); given != want || found != want {
			t.Errorf("For gives %s and KeyFunc %s, want %s", given, found, want)
		}
	}
	for _, values := range [][]string{{"192.0.2.1"}, {"bob", "a"}, {"192.0.2.1", ""}, {"192.0.2.1", "a", "b"}} {
		if key, err := both.For(values...); err == nil {
			t.Errorf("%q gave %s", values, key)
		}
	}
}

func TestTheMiddlewareSharesACallerWithTheGateway(t *testing.T) {
	t.Parallel()
	redis, upstream := redistest.Start(t), httptest.NewServer(hello)
	defer upstream.Close()
	gateway := binarytest.Serve(t, `
listen: $LISTEN
store: {url: "`+redis.URL()+`", timeout: 30s}
routes: [{path: /, upstream: "`+upstream.URL+`"}]
limits:
  - {name: ip, key: ip, rate: 1/hour}
  - {name: header, key: "header:X-Key", rate: 1/hour}
  - {name: global, key: global, rate: 1/hour}
  - {name: both, key: [ip, "header:X-Key"], rate: 1/hour}`)
	request := must(http.NewRequest(http.MethodGet, gateway.URL, nil))
	request.Header.Set("X-Key", "k")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()

	shared := must(redisstore.Open(t.Context(), redis.URL(), redisstore.WithTimeout(30*time.Second)))
	defer shared.Close()
	ip, header := httplimit.ByIP(), httplimit.ByHeader("X-Key")
	for name, key := range map[string]httplimit.Key{"ip": ip, "header": header, "global": httplimit.Global(), "both": httplimit.Join(ip, header)} {
		expect(t, 429, httplimit.Middleware(perHour(t, name, 1, weir.WithStore(shared)), key.AsGateway())(hello), "127.0.0.1:1", "X-Key: k")
	}
}
