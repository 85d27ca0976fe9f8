package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// tcpBalancer starts HAProxy in front of addr, and returns its own address.
func tcpBalancer(t *testing.T, addr, options string) string {
	program := testenv.Program(t, "haproxy", "apt install haproxy")
	front, file := testenv.FreeAddr(t), filepath.Join(t.TempDir(), "haproxy.cfg")
	must(t, os.WriteFile(file, fmt.Appendf(nil, `global
  maxconn 100
listen weir
  mode tcp
  timeout connect 1m
  timeout client 1m
  timeout server 1m
  bind %s
  server one %s %s
`, front, addr, options), 0o600))
	testenv.Start(t, exec.Command(program, "-db", "-f", file)).WaitListening(t, front)
	return front
}

func TestClientsBehindHAProxyKeepTheirAddresses(t *testing.T) {
	t.Parallel()
	const more = "proxy_protocol: [127.0.0.1]\nlimits: [{name: all, rate: 2/hour}]"
	const forged = "GET / HTTP/1.1\r\nHost: site\r\nX-Forwarded-For: 192.0.2.%d\r\n\r\n"
	plain := binarytest.Serve(t, before(echo(t, "app"), more))
	secure, trusting, _ := serveTLS(t, echo(t, "app"), more)
	for i, version := range []string{"send-proxy", "send-proxy-v2 check"} {
		host := byte(2 + i)
		for _, s := range []*binarytest.Server{plain, secure} {
			front := tcpBalancer(t, s.Listen, version)
			ask := func(n int) answer {
				c := dialAs(t, host, front, "").Conn
				if s == secure {
					c = tls.Client(c, &tls.Config{ServerName: "127.0.0.1", RootCAs: trusting.Transport.(*http.Transport).TLSClientConfig.RootCAs})
				}
				return speak(t, c, fmt.Sprintf(forged, n)).answer()
			}
			for n := range 2 {
				equal(t, "X-Forwarded-For", ask(n).seen(t).Header.Get("X-Forwarded-For"), fmt.Sprint("127.0.0.", host))
			}
			equal(t, "the third status", ask(2).status, http.StatusTooManyRequests)
		}
	}
}

func TestOnlyListedPeersSendAProxyHeaderAndTheyMust(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, before(echo(t, "app"), "proxy_protocol: [127.0.0.2]"))
	const header = "PROXY TCP6 2001:db8::7 2001:db8::1 4711 80\r\n"
	for text, want := range map[string]string{header: "2001:db8::7", "PROXY UNKNOWN\r\n": "127.0.0.2"} {
		equal(t, "the client", dialAs(t, 2, s.Listen, text+requestFor("/")).answer().seen(t).Header.Get("X-Real-Ip"), want)
	}
	equal(t, "a second header's status", dialAs(t, 2, s.Listen, header+header+requestFor("/")).answer().status, http.StatusBadRequest)
	s.AwaitLog(t, "without a sound PROXY header", func() {
		got, _ := io.ReadAll(dialAs(t, 2, s.Listen, requestFor("/")))
		equal(t, "the answer without a header", string(got), "")
	})
	s.AwaitLog(t, "add it to proxy_protocol", func() {
		equal(t, "another peer's status", dial(t, s.Listen, header+requestFor("/")).answer().status, http.StatusBadRequest)
	})
	dial(t, s.Listen, requestFor("/")).answer().seen(t)
}

func TestTrafficIsServedThroughTheShutdownDelay(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, before(echo(t, "app"), "admin: {listen: $ADMIN}\nserver: {shutdown_delay: 1h}"))
	kept := dial(t, s.Listen, requestFor("/"))
	kept.answer()
	s.AwaitLog(t, "stopping", func() { s.Signal(t, syscall.SIGTERM) })
	equal(t, "the health check's status", get(t, "http://"+s.Admin+"/healthz").status, http.StatusServiceUnavailable)
	fmt.Fprint(kept, requestFor("/"))
	for _, c := range []wire{kept, dial(t, s.Listen, requestFor("/"))} {
		c.answer().seen(t)
		_, err := c.in.ReadByte()
		equal(t, "what follows an answer", err, io.EOF)
	}
}

func TestPlainTextHTTP2AndASilentGRPCClient(t *testing.T) {
	t.Parallel()
	const timeout = 500 * time.Millisecond
	h2c := new(http.Protocols)
	h2c.SetUnencryptedHTTP2(true)
	app := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	app.Config.Protocols = h2c
	app.Start()
	t.Cleanup(app.Close)
	policy := before("h2c://"+app.Listener.Addr().String(), "server:\n  read_timeout: "+timeout.String())
	s := binarytest.Serve(t, policy)
	c := &http.Client{Transport: &http.Transport{Protocols: h2c, DisableKeepAlives: true}}
	afterSilence := func(kind string) answer {
		body, writer := io.Pipe()
		time.AfterFunc(3*timeout, func() { // sockets' deadlines follow no fake clock
			fmt.Fprint(writer, "at last")
			writer.Close()
		})
		response, err := c.Post(s.URL, kind, body)
		return read(t, response, err)
	}
	equal(t, "a gRPC stream's answer", afterSilence("application/grpc").body, "at last")
	equal(t, "another body's status", afterSilence("text/plain").status, http.StatusRequestTimeout)

	s.Reload(t, policy+"  h2c: false")
	equal(t, "a preface's status", dial(t, s.Listen, http2.ClientPreface).answer().status, http.StatusHTTPVersionNotSupported)
}
