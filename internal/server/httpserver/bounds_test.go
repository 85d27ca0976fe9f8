package httpserver

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/testutil/testenv"
)

// readBody answers with what came of reading the body.
func readBody(w http.ResponseWriter, r *http.Request) {
	if body, ok := r.Body.(*Body); ok && r.URL.Path == "/streamed" {
		body.Stream()
	}
	_, err := io.Copy(io.Discard, r.Body)
	if problem, ok := BodyProblem(err); ok {
		problem.Write(w, r)
	}
}

func TestABodyHasALeastRate(t *testing.T) {
	onBothPaths(t, func(t *testing.T, fast bool) {
		const timeout = 400 * time.Millisecond
		s := start(t, fast, readBody, func(o *Options) { o.ReadTimeout = timeout })
		for piece, want := range map[string]string{"x": "408", strings.Repeat("x", 1000): "200"} {
			c := s.send(t, request("POST", "/", fmt.Sprint("Content-Length: ", 20*len(piece))))
			go func() {
				for range 20 {
					time.Sleep(timeout / 10) // sockets' deadlines follow no fake clock
					fmt.Fprint(c, piece)
				}
			}()
			if got := c.receive("POST"); !strings.HasPrefix(got, want) {
				t.Errorf("pieces of %d bytes got %s", len(piece), got)
			}
		}
	})
}

func TestOnlyAKeptBodyIsCharged(t *testing.T) {
	onBothPaths(t, func(t *testing.T, fast bool) {
		s := start(t, fast, readBody, func(o *Options) { o.Memory.SetLimit(1 << 20) })
		for path, want := range map[string]string{"/kept": "503", "/streamed": "200"} {
			c := s.send(t, request("POST", path, "Content-Length: 600000")+strings.Repeat("x", 600000))
			if got := c.receive("POST"); !strings.HasPrefix(got, want) {
				t.Errorf("%s got %s", path, got)
			}
		}
	})
}

func TestBehindATrustedProxyItsClientsAreToldApart(t *testing.T) {
	onBothPaths(t, func(t *testing.T, fast bool) {
		waiting, ended := make(chan bool), make(chan string, 10)
		s := start(t, fast, func(_ http.ResponseWriter, r *http.Request) {
			waiting <- true
			<-r.Context().Done()
			ended <- r.Header.Get("X-Forwarded-For")
		}, func(o *Options) {
			o.Connections.SetLimit(4)
			proxy, _ := clientip.ParseRange("127.0.0.1")
			o.Settings().Proxies = forwarded.NewProxies(forwarded.ProxyOptions{Trusted: clientip.Ranges{proxy}})
		})
		for _, client := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3", "192.0.2.1", "192.0.2.2"} {
			s.send(t, request("GET", "/", "X-Forwarded-For: "+client))
			<-waiting
		}
		if got := <-ended; got != "2001:db8::3" {
			t.Errorf("the request of %s was shed, not the newest of the network with three", got)
		}
	})
}

// sendWithoutWindow opens an HTTP/2 stream for each list of fields, and leaves no room for any answer's body.
func (s *testServer) sendWithoutWindow(t *testing.T, host byte, streams ...[]string) *http2.Framer {
	c := s.sendFrom(t, host, http2.ClientPreface)
	framer := http2.NewFramer(c, c.in)
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}) // reading reports a broken connection
	for i, fields := range streams {
		var block bytes.Buffer
		for field := range slices.Chunk(append([]string{":method", "GET", ":scheme", "http"}, fields...), 2) {
			_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: field[0], Value: field[1], Sensitive: true})
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: uint32(2*i + 1), BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
	}
	return framer
}

func TestEveryHTTP2WriteHasADeadline(t *testing.T) {
	t.Parallel()
	const timeout = 200 * time.Millisecond
	s := start(t, true, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/late":
			time.Sleep(timeout) // sockets' deadlines follow no fake clock
		case "/large":
			_, _ = w.Write(make([]byte, 1<<20))
		}
		fmt.Fprint(w, "left for the last flush")
	}, func(o *Options) { o.ReadTimeout = timeout })
	streams := [][]string{{":path", "/short"}, {":path", "/late"}, {":path", "/large"}, {":path", "/", "connection", "refused by net/http"}}
	framer := s.sendWithoutWindow(t, 1, streams...)
	for resets := 0; resets < len(streams); {
		frame, err := framer.ReadFrame()
		if err != nil {
			t.Fatalf("after %d resets: %v", resets, err)
		}
		if frame.Header().Type == http2.FrameRSTStream {
			resets++
		}
	}
	testenv.Eventually(t, "only the connection to be charged", func() bool { return s.options.Memory.Used() == connCost+http2Cost })
}

func TestStreamsThatOutliveTheirHandlersAreCharged(t *testing.T) {
	t.Parallel()
	s := start(t, true, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "short") }, func(o *Options) { o.Memory.SetLimit(2 << 20) })
	framer := s.sendWithoutWindow(t, 2, slices.Repeat([][]string{{":path", "/", "connection", "refused by net/http"}}, 200)...)
	for {
		if _, err := framer.ReadFrame(); os.IsTimeout(err) {
			t.Fatal("the connection was kept")
		} else if err != nil {
			break
		}
	}
	if warning := <-s.warnings; !strings.Contains(warning, "max_client_memory") {
		t.Errorf("the warning was %q", warning)
	}
}

func TestFramesAreFoundHoweverTheyAreCut(t *testing.T) {
	var text bytes.Buffer
	framer := http2.NewFramer(&text, nil)
	want := []uint32{0, 1, 300, 0, 9}
	for _, length := range want {
		_ = framer.WriteData(7, false, make([]byte, length)) // a buffer takes anything
	}
	for size := 1; size <= text.Len(); size++ {
		var scanner frameScanner
		var got []uint32
		for piece := range slices.Chunk(text.Bytes(), size) {
			scanner.scan(piece, func(frame http2.FrameHeader) { got = append(got, frame.Length) })
		}
		if !slices.Equal(got, want) {
			t.Fatalf("in pieces of %d bytes, found the lengths %v", size, got)
		}
	}
}

func TestAShedConnectionOpensNoMoreStreams(t *testing.T) {
	t.Parallel()
	options := start(t, true, nil).options
	socket, _ := net.Pipe()
	raw := newConn(socket, &options)
	c := &servedConn{Conn: raw, raw: raw, unread: []byte(http2.ClientPreface), streams: newStreamTable(raw, 1, streamCost)}
	raw.shed(options.Memory)
	if n, err := c.Read(make([]byte, 9)); n > 0 || err == nil {
		t.Errorf("a read gave %d bytes and %v", n, err)
	}
}
