package httpserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/testutil/testenv"
)

// site is a running Server.
type site struct {
	*Server
	addr     string
	warnings chan string
}

func start(t testing.TB, lean bool, handler http.HandlerFunc, adjust ...func(*config.Server)) *site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &site{addr: listener.Addr().String(), warnings: make(chan string, 100)}
	options := Options{
		Handler: handler, Lean: lean, Bounds: config.Defaults().Server, MaxConnections: func() int64 { return 1000 },
		Warn: func(message string, args ...any) { s.warnings <- fmt.Sprint(message, args) },
	}
	options.Bounds.HeaderTimeout = time.Minute
	for _, change := range adjust {
		change(&options.Bounds)
	}
	s.Server = New(options)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(func() { s.Shutdown(t.Context()) })
	return s
}

func bothWays(t *testing.T, test func(t *testing.T, lean bool)) {
	t.Parallel()
	t.Run("lean", func(t *testing.T) { test(t, true) })
	t.Run("standard", func(t *testing.T) { test(t, false) })
}

// client speaks HTTP itself.
type client struct {
	*net.TCPConn
	in *bufio.Reader
}

func (s *site) send(t testing.TB, text string) client {
	socket, err := net.Dial("tcp", s.addr)
	if err != nil {
		t.Fatal(err)
	}
	c := client{socket.(*net.TCPConn), bufio.NewReader(socket)}
	t.Cleanup(func() { c.Close() })
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	_ = c.SetLinger(0) // fuzzing would run out of ports
	fmt.Fprint(c, text)
	return c
}

// hear returns all that a client can tell of the next answer, but for its date.
func (c client) hear(method string) string {
	answer, err := http.ReadResponse(c.in, &http.Request{Method: method})
	if err != nil {
		return "no answer"
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	dates := len(answer.Header["Date"])
	delete(answer.Header, "Date")
	return fmt.Sprintf("%d %v dates=%d close=%v %v %v %v %s",
		answer.StatusCode, answer.Header, dates, answer.Close, answer.TransferEncoding, answer.Trailer, err, body)
}

func request(method, target string, lines ...string) string {
	return strings.Join(append([]string{method + " " + target + " HTTP/1.1", "Host: site"}, lines...), "\r\n") + "\r\n\r\n"
}

func TestTheContextEndsWhenTheClientLeaves(t *testing.T) {
	bothWays(t, func(t *testing.T, lean bool) {
		waiting, ended := make(chan bool), make(chan bool)
		s := start(t, lean, func(w http.ResponseWriter, r *http.Request) {
			done := r.Context().Done()
			if r.URL.Path == "/wait" {
				close(waiting)
				<-done
				close(ended)
			}
			fmt.Fprint(w, r.Context().Err())
		})
		c := s.send(t, "")
		for range 3 { // watching leaves the connection usable
			fmt.Fprint(c, request("GET", "/"))
			if heard := c.hear("GET"); !strings.HasSuffix(heard, "<nil>") {
				t.Errorf("heard %s", heard)
			}
		}
		fmt.Fprint(c, request("GET", "/wait"))
		<-waiting
		c.Close()
		<-ended
	})
}

func TestTheIdleTimeoutSparesALongRequest(t *testing.T) {
	bothWays(t, func(t *testing.T, lean bool) {
		const idle = 100 * time.Millisecond
		s := start(t, lean, func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-r.Context().Done():
			case <-time.After(2 * idle): // sockets' deadlines follow no fake clock
				fmt.Fprint(w, "whole")
			}
		}, func(bounds *config.Server) { bounds.IdleTimeout = idle })
		c := s.send(t, request("GET", "/")+request("GET", "/"))
		for range 2 {
			if heard := c.hear("GET"); !strings.HasSuffix(heard, "whole") {
				t.Errorf("heard %s", heard)
			}
		}
		if _, err := c.in.ReadByte(); err != io.EOF {
			t.Errorf("an idle connection gave %v, want its end", err)
		}
	})
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	bothWays(t, func(t *testing.T, lean bool) {
		s := start(t, lean, func(_ http.ResponseWriter, r *http.Request) {
			r.Context().Done() // a watcher outlives the request
			panic("a fault")
		})
		for range 2 {
			if heard, warning := s.send(t, request("GET", "/")).hear("GET"), <-s.warnings; heard != "no answer" || !strings.Contains(warning, "a fault") {
				t.Errorf("heard %q, and the warning was %q", heard, warning)
			}
		}
	})
}

func TestShutdownClosesIdleConnectionsAndWaitsForOthers(t *testing.T) {
	bothWays(t, func(t *testing.T, lean bool) {
		asked, finish := make(chan bool), make(chan bool)
		s := start(t, lean, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/busy" {
				close(asked)
				<-finish
			}
			fmt.Fprint(w, r.Context().Err())
		})
		idle, busy := s.send(t, request("GET", "/")), s.send(t, request("GET", "/busy"))
		idle.hear("GET")
		<-asked
		stopped := make(chan bool)
		go func() {
			s.Shutdown(context.Background())
			close(stopped)
		}()
		if _, err := idle.in.ReadByte(); err != io.EOF {
			t.Errorf("an idle connection gave %v, want its end", err)
		}
		testenv.Eventually(t, "the listener to close", func() bool {
			socket, err := net.Dial("tcp", s.addr)
			return err != nil || socket.Close() != nil
		})
		close(finish)
		if heard := busy.hear("GET"); !strings.Contains(heard, "close=true") || !strings.HasSuffix(heard, "<nil>") {
			t.Errorf("heard %s", heard)
		}
		<-stopped
	})
}
