package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/weirbin"
)

// certify writes a new certificate and its key to one file, and returns a client that trusts only that.
func certify(t *testing.T, file string) *http.Client {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	must(t, os.WriteFile(file+".new", text, 0o600))
	must(t, os.Rename(file+".new", file))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Timeout: time.Minute, Transport: transport}
}

func serveTLS(t *testing.T, url, more string) (s *weirbin.Server, c *http.Client, file string) {
	file = filepath.Join(t.TempDir(), "site.pem")
	c = certify(t, file)
	s = weirbin.Serve(t, before(url, fmt.Sprintf("tls: {cert: %q, key: %[1]q}\n%s", file, more)))
	s.URL = "https://" + s.Listen
	return s, c, file
}

func TestHTTP2AndARenewedCertificate(t *testing.T) {
	t.Parallel()
	s, first, file := serveTLS(t, echo(t, "app"), "limits: [{name: all, rate: 4/hour}]")
	for want, body := range map[string]io.Reader{"counted": strings.NewReader("counted"), "streamed": io.MultiReader(strings.NewReader("streamed"))} {
		response, err := first.Post(s.URL, "text/plain", body)
		got := read(t, response, err).seen(t)
		equal(t, "the protocol", response.Proto, "HTTP/2.0")
		equal(t, "X-Forwarded-Proto", got.Header.Get("X-Forwarded-Proto"), "https")
		equal(t, "the body", got.Body, want)
	}
	var second *http.Client
	s.AwaitLog(t, "policy reloaded", func() { second = certify(t, file) })
	for i, c := range []*http.Client{first, second, second} { // the first still has its connection
		response, err := c.Get(s.URL)
		equal(t, "the status", read(t, response, err).status, []int{200, 200, 429}[i])
	}
	equal(t, "the status in plain text", dial(t, s.Listen, requestFor("/")).answer().status, http.StatusBadRequest)
}

//nolint:bodyclose // read closes each, or the test's end does
func TestBoundsHoldOverHTTP2(t *testing.T) {
	t.Parallel()
	app, gaveUp := endless(t)
	s, c, _ := serveTLS(t, app, "server: {read_timeout: 500ms, max_connections: 1}")
	var unread *http.Response
	testenv.Eventually(t, "the one connection", func() bool {
		var err error
		if unread, err = c.Get(s.URL + "/endless"); err == nil && unread.StatusCode != http.StatusOK {
			unread.Body.Close()
		}
		return err == nil && unread.StatusCode == http.StatusOK
	})
	defer unread.Body.Close()

	other := &http.Client{Transport: c.Transport.(*http.Transport).Clone()}
	response, err := other.Get(s.URL)
	equal(t, "a second connection's status", read(t, response, err).status, http.StatusServiceUnavailable)

	paused, writer := io.Pipe()
	defer writer.Close()
	response, err = c.Post(s.URL, "text/plain", paused)
	equal(t, "a paused body's status", read(t, response, err).status, http.StatusRequestTimeout)
	<-gaveUp
}
