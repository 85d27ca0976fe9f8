package httpserver

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"time"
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
	request("POST", "/", "Transfer-Encoding: chunked", "Connection: close") + "4\r\nbody\r\n0\r\n\r\n",
	request("POST", "/", "Transfer-Encoding: chunked", "Content-Length: 3") + "0\r\n\r\n",
	request("POST", "/", "Transfer-Encoding : chunked", "Content-Length: 5") + "0\r\n\r\n",
	request("POST", "/", "Transfer-Encoding: gzip"),
	request("POST", "/", "Content-Length: 1", "Content-Length: 2") + "ab",
	request("POST", "/", "Content-Length: +2") + "ab",
	request("GET", "/", "Expect: much"),
	request("GET", "/", "Host: another"),
	request("GET", "/", "A: \x00"),
	request("GET", "/", "A: folded", " line"),
	request("GET", "/", "A: "+strings.Repeat("x", 9999)),
	request("GET", "/", "A: "+strings.Repeat("x", 40<<10)),
	request("POST", "/", "Expect: 100-continue", "Content-Length: 4") + "body",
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
		c := &fastConn{server: standard.Server, socket: endedSocket{}, pending: bytes.Clone(text), buffer: make([]byte, len(text)+1)}
		if c.fill() != nil {
			return
		}
		text = text[len(text)-len(c.pending):]
		head, _ := c.readHead()
		if head == nil {
			return
		}
		space := workspaces.New().(*workspace)
		r := c.parse(head, space)
		if r == nil {
			if !bytes.Equal(c.pending, text) {
				t.Fatal("a request that was left to the Server lost some bytes")
			}
			return
		}
		space.source.conn = c
		got, err := httputil.DumpRequest(r, true)
		if err != nil {
			return
		}
		standard.send(t, string(text[:len(text)-len(c.pending)-space.parser.Buffered()]))
		select {
		case want := <-seen:
			if !bytes.Equal(got, want) {
				t.Fatalf("net/http reads %q, not %q", want, got)
			}
		case <-time.After(time.Minute):
			t.Fatalf("net/http does not accept %q", got)
		}
	})
}

// endedSocket has nothing more to read.
type endedSocket struct{ net.Conn }

func (endedSocket) Read([]byte) (int, error)        { return 0, io.EOF }
func (endedSocket) SetReadDeadline(time.Time) error { return nil }

// echoPath answers with whether the request took the fast path, and with its body.
func echoPath(w http.ResponseWriter, r *http.Request) {
	_, fast := w.(*response)
	body, _ := io.ReadAll(r.Body)
	r.Context().Done() // a watcher must not take what belongs to the next request
	fmt.Fprint(w, fast, " ", string(body))
}

func TestSplitAndLargeRequestsStayOnTheFastPath(t *testing.T) {
	t.Parallel()
	s := start(t, true, echoPath)
	c, large := s.send(t, ""), strings.Repeat("x", 20<<10)
	for _, post := range []string{
		request("POST", "/", "Content-Length: 4") + "body",
		request("POST", "/", "Transfer-Encoding: chunked") + "2\r\nbo\r\n2\r\ndy\r\n0\r\nSum: 1\r\n\r\n",
		request("POST", "/", "Cookie: "+large, "Content-Length: 4") + "body",
	} {
		for cut := 0; cut < len(post); cut += 1 + len(post)/100 {
			fmt.Fprint(c, post+post[:cut])
			first := c.receive("POST")
			fmt.Fprint(c, post[cut:])
			if second := c.receive("POST"); !strings.HasSuffix(first, "true body") || !strings.HasSuffix(second, "true body") {
				t.Fatalf("with %.80q cut at %d, got %q and %q", post, cut, first, second)
			}
		}
	}
	for _, size := range []int{firstBufferSize, maxWholeBody, 1 << 20} {
		body := strings.Repeat("b", size)
		c := s.send(t, request("POST", "/", fmt.Sprint("Content-Length: ", size))+body+request("GET", "/"))
		if !strings.HasSuffix(c.receive("POST"), "true "+body) || !strings.HasSuffix(c.receive("GET"), "true ") {
			t.Errorf("a body of %d bytes was not served on the fast path", size)
		}
	}
}

func TestAConnectionThatLeftTheFastPathIsRetired(t *testing.T) {
	t.Parallel()
	c := start(t, true, echoPath).send(t, request("GET", "http://site/"))
	for i := 1; i <= maxStandardRequests; i++ {
		if got := c.receive("GET"); !strings.HasSuffix(got, "false ") || strings.Contains(got, "close=true") != (i == maxStandardRequests) {
			t.Fatalf("request %d got %s", i, got)
		}
		fmt.Fprint(c, request("GET", "/"))
	}
}

func TestAmbiguousFramingClosesTheConnection(t *testing.T) {
	onBothPaths(t, func(t *testing.T, fast bool) {
		s := start(t, fast, echoPath)
		for _, before := range []string{request("GET", "/"), request("GET", "http://site/")} {
			for _, text := range []string{
				request("POST", "/", "Content-Length: 5", "Transfer-Encoding: chunked") + "0\r\n\r\n",
				request("POST", "/", "Transfer-Encoding: chunked", "CONTENT-LENGTH: 0") + "0\r\n\r\n",
				request("OPTIONS", "*", "Content-Length: 5", "Transfer-Encoding: chunked") + "0\r\n\r\n",
				"POST / HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n",
			} {
				c := s.send(t, before+text+request("GET", "/smuggled"))
				c.receive("GET")
				if got, next := c.receive("POST"), c.receive("GET"); !strings.Contains(got, "close=true") || next != "no answer" {
					t.Errorf("%q got %s, and then %s", text, got, next)
				}
			}
		}
	})
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	t.Parallel()
	s := start(t, true, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	c := s.send(t, request("POST", "/", "Content-Length: 4")+"bo")
	first := c.receive("POST")
	fmt.Fprint(c, "dy"+request("GET", "/"))
	if second := c.receive("GET"); !strings.HasPrefix(first, "429") || !strings.HasPrefix(second, "429") {
		t.Errorf("a short body got %s, and the next request %s", first, second)
	}
	for _, lines := range [][]string{{"Content-Length: 999999"}, {"Transfer-Encoding: chunked"}, {"Content-Length: 4", "Expect: 100-continue"}} {
		if got := s.send(t, request("POST", "/", lines...)).receive("POST"); !strings.HasPrefix(got, "429") || !strings.Contains(got, "close=true") {
			t.Errorf("%q got %s", lines, got)
		}
	}
}
