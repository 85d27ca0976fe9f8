package httpserver

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
)

// dump answers with the request.
func dump(w http.ResponseWriter, r *http.Request) {
	text, err := httputil.DumpRequest(r, true)
	w.Header().Set("Content-Type", "text/plain")
	fmt.Fprint(w, string(text), err)
}

var answers = map[string]func(w http.ResponseWriter){
	"nothing": func(http.ResponseWriter) {},
	"short":   func(w http.ResponseWriter) { fmt.Fprint(w, "one"); fmt.Fprint(w, "two") },
	"long":    func(w http.ResponseWriter) { fmt.Fprint(w, "one"); fmt.Fprint(w, strings.Repeat("x", 99999)) },
	"counted": func(w http.ResponseWriter) { w.Header().Set("Content-Length", "3"); fmt.Fprint(w, "one") },
	"too-few": func(w http.ResponseWriter) { w.Header().Set("Content-Length", "9"); fmt.Fprint(w, "one") },
	"too-many": func(w http.ResponseWriter) {
		w.Header().Set("Content-Length", "3")
		fmt.Fprint(w, "HTTP/1.1 200 OK\r\n\r\n")
	},
	"flushed": func(w http.ResponseWriter) { flush(w); _, _ = w.Write(nil); fmt.Fprint(w, "one") },
	"trailer": func(w http.ResponseWriter) { flush(w); w.Header().Set(http.TrailerPrefix+"Sum", "7") },
	"broken":  func(w http.ResponseWriter) { fmt.Fprint(w, "one"); flush(w); panic(http.ErrAbortHandler) },
	"last":    func(w http.ResponseWriter) { w.Header().Set("Connection", "close"); fmt.Fprint(w, "one") },
	"dated":   func(w http.ResponseWriter) { w.Header().Set("Date", "today"); w.Header()["Two"] = []string{"a", "b"} },
	"odd":     func(w http.ResponseWriter) { w.WriteHeader(499); w.Header().Set("Late", "1") },
	"hinted":  func(w http.ResponseWriter) { w.WriteHeader(http.StatusEarlyHints); fmt.Fprint(w, "one") },
	"204":     func(w http.ResponseWriter) { w.WriteHeader(http.StatusNoContent); fmt.Fprint(w, "one") },
	"304": func(w http.ResponseWriter) {
		w.Header()["Content-Type"], w.Header()["Content-Length"] = nil, []string{"3"}
		w.WriteHeader(http.StatusNotModified)
	},
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func TestBothPathsAnswerAlike(t *testing.T) {
	t.Parallel()
	handler := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		answers[r.URL.Path[1:]](w)
	}
	fast, standard := start(t, true, handler), start(t, false, handler)
	asked := map[string]string{request("HEAD", "/counted"): "HEAD", request("HEAD", "/long"): "HEAD", request("GET", "/short", "Connection: close"): "GET"}
	for name := range answers {
		asked[request("GET", "/"+name)] = "GET"
	}
	for text, method := range asked {
		receive := func(s *testServer) string { // the next answer shows that the connection is in step, or closed
			c := s.send(t, text+request("GET", "/short", "Connection: close"))
			return fmt.Sprintf("%s\n%s\n%s", c.receive(method), c.receive("GET"), c.receive("GET"))
		}
		if got, want := receive(fast), receive(standard); got != want {
			t.Errorf("for %q the fast path gave\n%.400s\nand net/http\n%.400s", text, got, want)
		}
	}
}

func TestAHeaderCannotSplitAnAnswer(t *testing.T) {
	onBothPaths(t, func(t *testing.T, fast bool) {
		s := start(t, fast, func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["A"], w.Header()["B: 1\r\nInjected"] = []string{"1\r\nInjected: 1", "1\nInjected: 1"}, []string{"1"}
		})
		if got := s.send(t, request("GET", "/")).receive("GET"); !strings.HasPrefix(got, "200") || strings.Contains(got, "Injected:[") {
			t.Errorf("got %s", got)
		}
	})
}

var requests = []string{
	request("GET", "/a?b", "Cookie: a=1", "Cookie: b=2"),
	request("POST", "/", "Content-Length: 4") + "body",
	request("POST", "/", "Content-Length: 9999") + strings.Repeat("x", 9999),
	request("POST", "/", "Transfer-Encoding: chunked") + "4\r\nbody\r\n0\r\n\r\n",
	request("POST", "/", "Transfer-Encoding: chunked", "Content-Length: 3") + "0\r\n\r\n",
	request("POST", "/", "Transfer-Encoding : chunked", "Content-Length: 5") + "0\r\n\r\n",
	request("POST", "/", "Transfer-Encoding: gzip"),
	request("POST", "/", "Content-Length: 1", "Content-Length: 2") + "ab",
	request("POST", "/", "Content-Length: +2") + "ab",
	request("GET", "/", "Expect: much"),
	request("GET", "/", "Host: another"),
	request("GET", "/", "A: \x00"),
	request("GET", "/", "A: folded", " line"),
	request("GET", "/", "A: "+strings.Repeat("x", maxFastRequest)),
	request("GET", "http://other/"),
	request("OPTIONS", "*"),
	"GET / HTTP/1.1\nHost: site\n\n",
	"GET / HTTP/1.1\r\nHost: a b\r\n\r\n",
	"GET / HTTP/1.1\r\n\r\n",
	"GET / HTTP/1.0\r\n\r\n",
	"GET / HTTP/3.0\r\nHost: site\r\n\r\n",
}

func TestBothPathsReadAlike(t *testing.T) {
	t.Parallel()
	fast, standard := start(t, true, dump), start(t, false, dump)
	for _, text := range requests {
		receive := func(s *testServer) string {
			c := s.send(t, request("GET", "/first")+text)
			got := c.receive("GET") + c.receive("GET")
			fmt.Fprint(c, request("GET", "/last"))
			return got + c.receive("GET")
		}
		if got, want := receive(fast), receive(standard); got != want {
			t.Errorf("for %.100q the fast path gave\n%.900s\nand net/http\n%.900s", text, got, want)
		}
	}
}

// Whatever the fast path takes for one request, net/http's Server takes for the same one.
func FuzzParse(f *testing.F) {
	for _, text := range requests {
		f.Add([]byte(text + "GET"))
	}
	seen := make(chan []byte, 1)
	standard := start(f, false, func(_ http.ResponseWriter, r *http.Request) {
		text, _ := httputil.DumpRequest(r, true)
		seen <- text
	})
	f.Fuzz(func(t *testing.T, text []byte) {
		c := &fastConn{pending: text[:min(len(text), maxFastRequest)], parser: bufio.NewReader(nil)}
		read := len(c.pending)
		r := c.parse()
		if r == nil {
			if len(c.pending) != read {
				t.Fatal("a request that was left to the Server lost some bytes")
			}
			return
		}
		if got := standard.send(t, string(text[:read-len(c.pending)])).receive(r.Method); !strings.HasPrefix(got, "200") {
			t.Fatalf("net/http answers %s", got)
		}
		if got, _ := httputil.DumpRequest(r, true); string(got) != string(<-seen) {
			t.Fatalf("net/http does not read %q", got)
		}
	})
}

func TestOnlyWholePlainRequestsTakeTheFastPath(t *testing.T) {
	t.Parallel()
	s := start(t, true, func(w http.ResponseWriter, r *http.Request) {
		_, fast := w.(*response)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, fast, " ", string(body))
	})
	post := request("POST", "/", "Content-Length: 4") + "body"
	for cut := range len(post) {
		c := s.send(t, post+post[:cut])
		first := c.receive("POST")
		fmt.Fprint(c, post[cut:])
		if second := c.receive("POST"); !strings.HasSuffix(first, "true body") || !strings.HasSuffix(second, fmt.Sprint(cut == 0, " body")) {
			t.Errorf("with the second request cut at %d, got %q and %q", cut, first, second)
		}
	}
}
