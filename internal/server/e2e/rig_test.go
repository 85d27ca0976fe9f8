package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// seen is what the echo upstream received.
type seen struct {
	Name, Host, Target, Body string
	Header, Trailer          http.Header
}

func upstream(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// echo starts an upstream that answers with what it has seen.
func echo(t *testing.T, name string) string {
	return upstream(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_ = json.NewEncoder(w).Encode(seen{name, r.Host, r.RequestURI, string(body), r.Header, r.Trailer})
	})
}

// before returns a policy with one route, to url, and then more.
func before(url, more string) string {
	return "listen: $LISTEN\nroutes: [{path: /, upstream: \"" + url + "\"}]\n" + more + "\n"
}

// serveFlags runs weir serve with flags, and returns its URL.
func serveFlags(t *testing.T, flags ...string) string {
	addr := testenv.FreeAddr(t)
	binarytest.Start(t, addr, append([]string{"serve", "--listen", addr}, flags...)...)
	return "http://" + addr
}

// answer is a whole response.
type answer struct {
	status int
	header http.Header
	body   string
}

func read(t *testing.T, response *http.Response, err error) answer {
	t.Helper()
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (a answer) seen(t *testing.T) (s seen) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.body), &s); err != nil || a.status != http.StatusOK {
		t.Fatalf("got %d %s, want the upstream's echo", a.status, a.body)
	}
	return s
}

var client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// send makes a request with headers written as "Name: value".
func send(t *testing.T, method, url, body string, headers ...string) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header[name] = append(request.Header[name], value)
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := client.Do(request)
	return read(t, response, err)
}

func get(t *testing.T, url string, headers ...string) answer {
	t.Helper()
	return send(t, http.MethodGet, url, "", headers...)
}

// passes returns how many of n requests get 200. The others must get 429.
func passes(t *testing.T, n int, url string, headers ...string) (passed int) {
	t.Helper()
	for range n {
		if a := get(t, url, headers...); a.status == http.StatusOK {
			passed++
		} else if a.status != http.StatusTooManyRequests {
			t.Fatalf("got %d %s, want 200 or 429", a.status, a.body)
		}
	}
	return passed
}

// wire is a connection on which a test speaks HTTP itself.
type wire struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

func dial(t *testing.T, addr, text string) wire {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	return speak(t, conn, text)
}

func speak(t *testing.T, conn net.Conn, text string) wire {
	t.Helper()
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := io.WriteString(conn, text)
	must(t, err)
	return wire{conn, t, bufio.NewReader(conn)}
}

func (w wire) answer() answer {
	w.t.Helper()
	response, err := http.ReadResponse(w.in, nil)
	return read(w.t, response, err)
}

func requestFor(target string) string { return "GET " + target + " HTTP/1.1\r\nHost: site\r\n\r\n" }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
