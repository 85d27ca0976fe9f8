package adapter_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/adapter"
)

// A middleware by address, in a few lines.
func Example() {
	limiter, _ := weir.New("api", weir.SlidingWindow(1, time.Minute))
	clientIP, headers := adapter.Proxies{}.ClientIP(), adapter.Headers{}

	handler := func(w http.ResponseWriter, r *http.Request) {
		key, results := adapter.MiddlewareSpelling.AppendAddress(nil, clientIP(r), 0, true), make([]weir.Result, 1)
		switch d, err := weir.AllowAll(r.Context(), limiter.Check(string(key)).Report(&results[0])); {
		case err != nil:
			adapter.Failure(err).Write(w, r)
		case !d.Allowed:
			headers.Refuse(w, r, results, nil)
		default:
			headers.Add(w.Header(), r, results)
		}
	}
	for range 2 {
		w := httptest.NewRecorder()
		handler(w, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Println(w.Code, w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 0
	// 429 0
}
