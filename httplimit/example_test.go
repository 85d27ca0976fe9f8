package httplimit_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/httplimit"
)

var app = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })

// send sends a request from 192.0.2.1.
func send(handler http.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

func mustLimit(name string, perMinute int) *weir.Limiter {
	limiter, err := weir.New(name, weir.SlidingWindow(perMinute, time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	return limiter
}

func ExampleMiddleware() {
	limiter, err := weir.New("api", weir.SlidingWindow(2, time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	handler := httplimit.Middleware(limiter, httplimit.ByIP())(app)

	for range 3 {
		w := send(handler, "/")
		fmt.Println(w.Code, w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 1
	// 200 0
	// 429 0
}

func ExampleAnd() {
	account := httplimit.ByFunc(func(r *http.Request) string { return r.FormValue("account") })
	handler := httplimit.Middleware(mustLimit("per-address", 100), httplimit.ByIP(),
		httplimit.And(mustLimit("per-account", 1), account))(app)

	for _, name := range []string{"alice", "alice", "bob"} {
		fmt.Println(name, send(handler, "/?account="+name).Code)
	}
	// Output:
	// alice 200
	// alice 429
	// bob 200
}

func ExampleNew() {
	_, err := httplimit.New(mustLimit("api", 100), httplimit.ByIP(), httplimit.WithIPv6Prefix(256))
	fmt.Println(err)
	// Output: httplimit: WithIPv6Prefix(256): use from 1 to 128 bits, such as 64
}

func ExampleClientIP() {
	clientIP, err := httplimit.ClientIP(httplimit.TrustProxies("10.0.0.0/8"))
	if err != nil {
		log.Fatal(err)
	}
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = "10.0.0.5:41000"
	r.Header.Set("X-Forwarded-For", "203.0.113.66, 198.51.100.7") // the client made up the first
	fmt.Println(clientIP(r))
	// Output: 198.51.100.7
}

func ExampleShadow() {
	handler := httplimit.Middleware(mustLimit("trial", 1), httplimit.ByIP(),
		httplimit.Shadow(func(r *http.Request, refusal httplimit.Refusal) {
			fmt.Println(refusal.Limiter.Name(), "would have refused", r.URL.Path)
		}))(app)

	fmt.Println(send(handler, "/a").Code)
	fmt.Println(send(handler, "/b").Code)
	// Output:
	// 200
	// trial would have refused /b
	// 200
}

func ExampleOnRefusal() {
	handler := httplimit.Middleware(mustLimit("search", 1), httplimit.ByIP(),
		httplimit.OnRefusal(func(w http.ResponseWriter, _ *http.Request, refusal httplimit.Refusal) {
			fmt.Fprintf(w, "One %s a minute, please.", refusal.Limiter.Name())
		}))(app)

	send(handler, "/")
	w := send(handler, "/")
	fmt.Println(w.Code, w.Body)
	// Output: 429 One search a minute, please.
}

func ExampleExempt() {
	handler := httplimit.Middleware(mustLimit("api", 1), httplimit.ByIP(),
		httplimit.Exempt(func(r *http.Request) bool { return r.URL.Path == "/healthz" }))(app)

	fmt.Println(send(handler, "/").Code, send(handler, "/").Code, send(handler, "/healthz").Code)
	// Output: 200 429 200
}

func ExampleWithPolicyFunc() {
	plans := map[string]weir.Policy{"acme": weir.SlidingWindow(500, time.Minute)}
	tenantOf := func(r *http.Request) string { return r.URL.Query().Get("tenant") }
	handler := httplimit.Middleware(mustLimit("api", 10), httplimit.ByFunc(tenantOf),
		httplimit.WithPolicyFunc(func(r *http.Request) weir.Policy { return plans[tenantOf(r)] }))(app)

	fmt.Println(send(handler, "/?tenant=acme").Header().Get("RateLimit-Policy"))
	fmt.Println(send(handler, "/?tenant=other").Header().Get("RateLimit-Policy"))
	// Output:
	// "api";q=500;w=60
	// "api";q=10;w=60
}

func ExampleKey_For() {
	limiter, key := mustLimit("api", 1), httplimit.ByIP()
	handler := httplimit.Middleware(limiter, key)(app)
	fmt.Println(send(handler, "/").Code, send(handler, "/").Code)

	caller, _ := key.For("192.0.2.1")
	_ = limiter.Reset(context.Background(), caller)
	fmt.Println(send(handler, "/").Code)
	// Output:
	// 200 429
	// 200
}
