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

	"go.uber.org/goleak"

	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/server/budget"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testServer is a running Server.
type testServer struct {
	*Server
	addr     string
	warnings chan string
}

// noMeter counts nothing.
type noMeter struct{}

func (noMeter) Served(string)    {}
func (noMeter) LeftFastPath()    {}
func (noMeter) Shed(_, _ string) {}

// start serves handler until the test ends, and then checks that every claim is given back.
func start(t testing.TB, fast bool, handler http.HandlerFunc, adjust ...func(*Options)) *testServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &testServer{addr: listener.Addr().String(), warnings: make(chan string, 100)}
	settings := &Settings{FastPath: fast, H2C: true, MinBodyRate: 256, Proxies: forwarded.NewProxies(forwarded.ProxyOptions{})}
	options := Options{
		MaxHeaderSize: 32 << 10, HeaderTimeout: time.Minute, ReadTimeout: time.Minute, IdleTimeout: time.Minute,
		Settings:    func() *Settings { return settings },
		Connections: budget.New(1000), Memory: budget.New(128 << 20), Meter: noMeter{},
		Warn: func(message string, args ...any) {
			select {
			case s.warnings <- fmt.Sprint(message, args):
			default:
			}
		},
	}
	for _, change := range adjust {
		change(&options)
	}
	s.Server = New(handler, options)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(func() {
		s.Shutdown(t.Context())
		testenv.Eventually(t, "the budgets to be whole", func() bool { return options.Connections.Used() == 0 && options.Memory.Used() == 0 })
	})
	return s
}

func onBothPaths(t *testing.T, test func(t *testing.T, fast bool)) {
	t.Parallel()
	t.Run("fast", func(t *testing.T) { test(t, true) })
	t.Run("standard", func(t *testing.T) { test(t, false) })
}

// client speaks HTTP itself.
type client struct {
	*net.TCPConn
	in *bufio.Reader
}

func (s *testServer) send(t testing.TB, text string) client { return s.sendFrom(t, 1, text) }

// sendFrom connects from 127.0.0.host.
func (s *testServer) sendFrom(t testing.TB, host byte, text string) client {
	socket, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IP{127, 0, 0, host}}}).Dial("tcp", s.addr)
	if err != nil && host != 1 {
		t.Skipf("127.0.0.%d is not a loopback address here: %v", host, err)
	}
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

// receive returns all that a client can tell of the next answer, but for its date.
func (c client) receive(method string) string {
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
	onBothPaths(t, func(t *testing.T, fast bool) {
		waiting, ended := make(chan bool), make(chan bool)
		s := start(t, fast, func(w http.ResponseWriter, r *http.Request) {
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
			if got := c.receive("GET"); !strings.HasSuffix(got, "<nil>") {
				t.Errorf("got %s", got)
			}
		}
		fmt.Fprint(c, request("GET", "/wait"))
		<-waiting
		c.Close()
		<-ended
	})
}

func TestTheIdleTimeoutSparesALongRequest(t *testing.T) {
	onBothPaths(t, func(t *testing.T, fast bool) {
		const idle = 100 * time.Millisecond
		s := start(t, fast, func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-r.Context().Done():
			case <-time.After(2 * idle): // sockets' deadlines follow no fake clock
				fmt.Fprint(w, "whole")
			}
		}, func(o *Options) { o.IdleTimeout = idle })
		c := s.send(t, request("GET", "/")+request("GET", "/"))
		for range 2 {
			if got := c.receive("GET"); !strings.HasSuffix(got, "whole") {
				t.Errorf("got %s", got)
			}
		}
		if _, err := c.in.ReadByte(); err != io.EOF {
			t.Errorf("an idle connection gave %v, want its end", err)
		}
	})
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	onBothPaths(t, func(t *testing.T, fast bool) {
		s := start(t, fast, func(_ http.ResponseWriter, r *http.Request) {
			r.Context().Done() // a watcher outlives the request
			panic("a fault")
		})
		for range 2 {
			if got, warning := s.send(t, request("GET", "/")).receive("GET"), <-s.warnings; got != "no answer" || !strings.Contains(warning, "a fault") {
				t.Errorf("got %q, and the warning was %q", got, warning)
			}
		}
	})
}

func TestShutdownClosesIdleConnectionsAndWaitsForOthers(t *testing.T) {
	onBothPaths(t, func(t *testing.T, fast bool) {
		asked, finish := make(chan bool), make(chan bool)
		s := start(t, fast, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/busy" {
				close(asked)
				<-finish
			}
			fmt.Fprint(w, r.Context().Err())
		})
		idle, busy := s.send(t, request("GET", "/")), s.send(t, request("GET", "/busy"))
		idle.receive("GET")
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
		if got := busy.receive("GET"); !strings.Contains(got, "close=true") || !strings.HasSuffix(got, "<nil>") {
			t.Errorf("got %s", got)
		}
		<-stopped
	})
}
