package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
)

// headers follow a first line. The first plainHeaders of them make a plain message.
var headers = []string{
	"Host: site\r\nContent-Length: 4\r\n\r\nbodyNEXT",
	"host:site \t\r\ncontent-LENGTH:\t04\r\nCookie: a=1\r\nX:\r\ncookie: b=é\t2\r\n\r\nbo",
	"Content-Length: 0\r\nConnection: keep-alive\r\nTrailer: Sum\r\n\r\nNEXT",
	"Content-Length: 1\r\nContent-Length: 1\r\n\r\nab",
	"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
	"Content-Length: +1\r\n\r\nab",
	"Content-Length:\r\n\r\n",
	"Content-Length: 9223372036854775808\r\n\r\n",
	"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
	"Content-Length: 5\r\nTransfer-Encoding : chunked\r\n\r\n0\r\n\r\n",
	"Content-Length: 0\r\nConnection: a, Close\r\n\r\n",
	"Content-Length: 0\r\nPragma: no-cache\r\n\r\n",
	"Content-Length: 0\r\nHost:\r\nHost: site\r\n\r\n",
	"Content-Length: 0\r\nHost: a\r\nHost: b\r\n\r\n",
	"Content-Length: 0\r\nA: folded\r\n B: line\r\n\r\n",
	"Content-Length: 0\r\nA: a long value\rB: 1\r\n\r\n",
	"Content-Length: 0\r\nA: 1\nB: 1\r\n\r\n",
	"Content-Length: 0\r\n: 1\r\n\r\n",
	"Content-Length: 0\r\nA\r\n\r\n",
	"Content-Length: 0\r\n" + strings.Repeat("A: 1\r\n", maxFields) + "\r\n",
	"Content-Length: 0\r\n",
	"\r\nuntil the end",
}

const plainHeaders = 3

func seed(f *testing.F, firstLines ...string) {
	for _, line := range firstLines {
		for _, header := range headers {
			f.Add(line + "\r\n" + header)
		}
	}
}

func reader(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }

// drain takes a message's body from it, and describes that and what follows.
func drain(body *io.ReadCloser, in *bufio.Reader) string {
	text, err := io.ReadAll(*body)
	rest, _ := io.ReadAll(in)
	defer func() { *body = nil }()
	return fmt.Sprintf("%q %v %v, then %q", text, err, *body == http.NoBody, rest)
}

func TestOrdinaryMessagesArePlain(t *testing.T) {
	for _, header := range headers[:plainHeaders] {
		if plainRequest(reader("POST /a?b HTTP/1.1\r\n"+header)) == nil || !new(head).parse([]byte("HTTP/1.1 200 OK\r\n"+header), false) {
			t.Errorf("%q was left to net/http", header)
		}
	}
}

func TestEveryByteIsJudgedInEveryPlace(t *testing.T) {
	for c := range 256 {
		for at := range 17 {
			text := []byte(strings.Repeat("~ ", 9))
			if text[at] = byte(c); isText(string(text)) != httpguts.ValidHeaderFieldValue(string(text)) {
				t.Errorf("%q is misjudged", text)
			}
		}
	}
}

func FuzzReadRequest(f *testing.F) {
	seed(f, "POST /a%2Fb?c HTTP/1.1", "GET //a HTTP/1.1", "CONNECT /a HTTP/1.1", "GET http://a/ HTTP/1.1", "GET / HTTP/1.0", "GET  / HTTP/1.1", "GET /%zz HTTP/1.1", "G(T / HTTP/1.1")
	f.Fuzz(func(t *testing.T, text string) {
		ours, theirs := reader(text), reader(text)
		got := plainRequest(ours)
		if got == nil {
			if rest, _ := io.ReadAll(ours); string(rest) != text {
				t.Fatal("a request that was left to net/http lost some bytes")
			}
			return
		}
		want, err := http.ReadRequest(theirs)
		if err != nil {
			t.Fatalf("net/http refuses it: %v", err)
		}
		if a, b := drain(&got.Body, ours), drain(&want.Body, theirs); a != b || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v with %s, want %+v with %s", got, a, want, b)
		}
	})
}

//nolint:bodyclose // they hold nothing
func FuzzReadResponse(f *testing.F) {
	seed(f, "HTTP/1.1 200 OK", "HTTP/1.1 404", "HTTP/1.1  200 OK", "HTTP/1.1 204 ", "HTTP/1.1 304 ", "HTTP/1.1 103 ", "HTTP/1.0 200 OK", "HTTP/1.1 2000", "HTTP/1.1 +20")
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range []*http.Request{{Method: "GET"}, {Method: "HEAD"}} {
			ours, theirs := reader(text), reader(text)
			got, err := ReadResponse(ours, r)
			want, wantErr := http.ReadResponse(theirs, r)
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("the error is %v, want %v", err, wantErr)
			} else if err != nil {
				return
			}
			if a, b := drain(&got.Body, ours), drain(&want.Body, theirs); a != b || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v with %s, want %+v with %s", got, a, want, b)
			}
		}
	})
}

func FuzzAppendRequest(f *testing.F) {
	for _, method := range []string{"GET", "POST", "DELETE"} {
		for _, host := range []string{"", "site:80", "bücher.example", "[fe80::1%eth0]", "a\r\nB: 1"} {
			for _, name := range []string{"A", "User-Agent", "Content-Length", "Transfer-Encoding", "A: 1\r\nB"} {
				f.Add(method, "a=1", host, name, "1", "")
				f.Add(method, "", host, name, "", "body")
				f.Add(method, "", host, name, "1\r\nB: 1", "body")
				f.Add(method, "\r\n", host, name, "1", "")
			}
		}
	}
	f.Fuzz(func(t *testing.T, method, query, host, name, value, body string) {
		r, err := http.NewRequestWithContext(t.Context(), method, "http://app/a", strings.NewReader(body))
		if err != nil {
			return
		}
		r.Host, r.URL.RawQuery, r.Header["User-Agent"] = host, query, nil
		r.Header[name] = []string{strings.Trim(value, " \t")}
		got, err := AppendRequest(nil, r, []byte(body))
		var want bytes.Buffer
		if wantErr := r.Write(&want); (err == nil) != (wantErr == nil) {
			t.Fatalf("the error is %v, want %v", err, wantErr)
		}
		if err == nil && !slices.Equal(inOrder(string(got)), inOrder(want.String())) {
			t.Fatalf("got %q, want %q", got, &want)
		}
	})
}

// inOrder returns a message's first line, its sorted header, and its body.
func inOrder(message string) []string {
	head, body, _ := strings.Cut(message, "\r\n\r\n")
	lines := strings.Split(head, "\r\n")
	slices.Sort(lines[1:])
	return append(lines, body)
}
