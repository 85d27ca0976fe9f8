package httplimit_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/weir/weir/httplimit"
)

// serve starts a limited server with app, or with a reverse proxy to app.
func serve(t *testing.T, proxied, http2 bool, app http.HandlerFunc) *httptest.Server {
	t.Helper()
	h := http.Handler(app)
	if proxied {
		upstream := httptest.NewServer(app)
		t.Cleanup(upstream.Close)
		h = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream.Listener.Addr().String()})
	}
	server := httptest.NewUnstartedServer(httplimit.Middleware(perHour(t, "api", 5), httplimit.ByIP(), quiet)(h))
	server.EnableHTTP2 = http2
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func everyWay(t *testing.T, app http.HandlerFunc, test func(*testing.T, *httptest.Server)) {
	t.Run("HTTP/1.1", func(t *testing.T) { test(t, serve(t, false, false, app)) })
	t.Run("HTTP/2", func(t *testing.T) { test(t, serve(t, false, true, app)) })
	t.Run("proxied", func(t *testing.T) { test(t, serve(t, true, false, app)) })
}

func checkCounted(t *testing.T, response *http.Response, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if got := response.Header.Values("X-RateLimit-Remaining"); len(got) != 1 || got[0] != "4" || len(response.Header.Values("RateLimit")) != 1 {
		t.Errorf("got %q", response.Header)
	}
}

func TestHeadersReachTheClientHoweverTheHandlerAnswers(t *testing.T) {
	for name, app := range map[string]http.HandlerFunc{
		"nothing": func(http.ResponseWriter, *http.Request) {},
		"status":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) },
		"bytes":   func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("a")) },
		"copy": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.CopyN(w, strings.NewReader("abc"), 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, false, false, app)
			response, err := server.Client().Get(server.URL)
			checkCounted(t, response, err)
			response.Body.Close()
		})
	}
}

func TestEarlyHintsPassAndTheHeadersSurviveThem(t *testing.T) {
	everyWay(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusCreated)
	}, func(t *testing.T, server *httptest.Server) {
		var interim atomic.Int64
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(status int, _ textproto.MIMEHeader) error {
			interim.Store(int64(status))
			return nil
		}})
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		response, err := server.Client().Do(request)
		checkCounted(t, response, err)
		defer response.Body.Close()
		if interim.Load() != http.StatusEarlyHints || response.StatusCode != http.StatusCreated {
			t.Errorf("got %d, then %d", interim.Load(), response.StatusCode)
		}
	})
}

func TestAStreamArrivesBeforeItEnds(t *testing.T) {
	everyWay(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush() // without it, the client's read fails
		<-r.Context().Done()
	}, func(t *testing.T, server *httptest.Server) {
		response, err := server.Client().Get(server.URL)
		checkCounted(t, response, err)
		defer response.Body.Close()
		if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != "first\n" {
			t.Errorf("got %q, %v", line, err)
		}
	})
}

func TestWebSocketsUpgrade(t *testing.T) {
	for _, proxied := range []bool{false, true} {
		server := serve(t, proxied, false, func(w http.ResponseWriter, r *http.Request) {
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte("hello"))
				_ = conn.CloseNow()
			}
		})
		conn, response, err := websocket.Dial(t.Context(), server.URL, &websocket.DialOptions{HTTPClient: server.Client()}) //nolint:bodyclose // conn owns the body
		checkCounted(t, response, err)
		if _, message, err := conn.Read(t.Context()); string(message) != "hello" {
			t.Errorf("got %q, %v", message, err)
		}
		_ = conn.CloseNow()
	}
}

func TestOnlyAWriterThatCanBeHijackedSaysSo(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		server := serve(t, false, http2, func(w http.ResponseWriter, r *http.Request) {
			if _, hijacks := w.(http.Hijacker); hijacks == http2 {
				t.Errorf("%s: Hijacker is %t", r.Proto, hijacks)
			}
		})
		response, err := server.Client().Get(server.URL)
		checkCounted(t, response, err)
		response.Body.Close()
	}
}
