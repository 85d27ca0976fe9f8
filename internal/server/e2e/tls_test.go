package e2e

import (
	"bytes"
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

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weir/weir/internal/testutil/binarytest"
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

func serveTLS(t *testing.T, url, more string) (s *binarytest.Server, c *http.Client, file string) {
	file = filepath.Join(t.TempDir(), "site.pem")
	c = certify(t, file)
	s = binarytest.Serve(t, before(url, fmt.Sprintf("tls: {cert: %q, key: %[1]q}\n%s", file, more)))
	s.URL = "https://" + s.Listen
	return s, c, file
}

func TestHTTP2AndARenewedCertificate(t *testing.T) {
	t.Parallel()
	s, first, file := serveTLS(t, echo(t, "app"), "admin: {listen: $ADMIN}\nlimits: [{name: all, rate: 4/hour}]")
	for want, body := range map[string]io.Reader{"counted": strings.NewReader("counted"), "streamed": io.MultiReader(strings.NewReader("streamed"))} {
		response, err := first.Post(s.URL, "text/plain", body)
		got := read(t, response, err).seen(t)
		equal(t, "the protocol", response.Proto, "HTTP/2.0")
		equal(t, "X-Forwarded-Proto", got.Header.Get("X-Forwarded-Proto"), "https")
		equal(t, "the body", got.Body, want)
	}
	expiry := metricOf(t, s, `weir_certificate_expiry_timestamp_seconds{listener="gateway"}`)
	equal(t, "the minutes until the certificate expires", time.Until(time.Unix(int64(expiry), 0)).Round(10*time.Minute), time.Hour)
	var second *http.Client
	s.AwaitLog(t, "policy reloaded", func() { second = certify(t, file) })
	for i, c := range []*http.Client{first, second, second} { // the first still has its connection
		response, err := c.Get(s.URL)
		equal(t, "the status", read(t, response, err).status, []int{200, 200, 429}[i])
	}
	equal(t, "the status in plain text", dial(t, s.Listen, requestFor("/")).answer().status, http.StatusBadRequest)
}

// HTTP/2 carries a method or a host that would change the meaning of an HTTP/1 request.
func TestAMalformedMethodOrHostOverHTTP2Gets400(t *testing.T) {
	t.Parallel()
	s, c, _ := serveTLS(t, echo(t, "app"), "")
	for _, request := range [][3]string{{"GET", "site", "200"}, {"GET /private?", "site", "400"}, {"GET", "a b", "400"}} {
		conn, err := tls.Dial("tcp", s.Listen, &tls.Config{RootCAs: c.Transport.(*http.Transport).TLSClientConfig.RootCAs, NextProtos: []string{"h2"}})
		must(t, err)
		w := speak(t, conn, http2.ClientPreface)
		var block bytes.Buffer
		encoder := hpack.NewEncoder(&block)
		for name, value := range map[string]string{":method": request[0], ":authority": request[1], ":scheme": "https", ":path": "/"} {
			must(t, encoder.WriteField(hpack.HeaderField{Name: name, Value: value}))
		}
		framer := http2.NewFramer(w, w.in)
		framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
		must(t, framer.WriteSettings())
		must(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}))
		for answered := false; !answered; {
			frame, err := framer.ReadFrame()
			must(t, err)
			if header, ok := frame.(*http2.MetaHeadersFrame); ok {
				answered = true
				equal(t, fmt.Sprintf("the status for %q", request), header.PseudoValue("status"), request[2])
				equal(t, "whether the gateway refused", strings.Contains(fmt.Sprint(header.Fields), "problem+json"), request[2] != "200")
			}
		}
	}
}

// dialTLS speaks HTTP/1.1 to a server that c trusts.
func dialTLS(t *testing.T, c *http.Client, addr, text string) wire {
	conn, err := tls.Dial("tcp", addr, &tls.Config{RootCAs: c.Transport.(*http.Transport).TLSClientConfig.RootCAs})
	must(t, err)
	return speak(t, conn, text)
}

func TestHTTP1OverTLS(t *testing.T) {
	t.Parallel()
	s, c, _ := serveTLS(t, echo(t, "app"), "server: {header_timeout: 3s}")
	const chunked = "POST /chunked HTTP/1.1\r\nHost: site\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n"
	w := dialTLS(t, c, s.Listen, requestFor("/fast")+chunked+requestFor("http://site/standard")+"GET /late HTTP/1.1\r\n")
	for _, want := range []string{"/fast", "/chunkedbody", "/standard"} {
		got := w.answer().seen(t)
		equal(t, "the request", got.Target+got.Body, want)
		equal(t, "X-Forwarded-Proto", got.Header.Get("X-Forwarded-Proto"), "https")
	}
	late, silent := dialTLS(t, c, s.Listen, "GET /late HTTP/1.1\r\n"), dial(t, s.Listen, "")
	equal(t, "a late header's status", late.answer().status, http.StatusRequestTimeout)
	_, err := silent.in.ReadByte()
	equal(t, "what comes of no handshake", err, io.EOF)

	idle := dialTLS(t, c, s.Listen, requestFor("/"))
	idle.answer()
	s.Stop(t)
	_, err = idle.in.ReadByte()
	equal(t, "what an idle connection hears of a stop", err, io.EOF)
}

func TestBoundsHoldOverHTTP2(t *testing.T) {
	t.Parallel()
	app, gaveUp := endless(t)
	s, c, _ := serveTLS(t, app, "server: {read_timeout: 500ms}")
	unread, err := c.Get(s.URL + "/endless")
	must(t, err)
	defer unread.Body.Close()

	paused, writer := io.Pipe()
	defer writer.Close()
	response, err := c.Post(s.URL, "text/plain", paused)
	equal(t, "a paused body's status", read(t, response, err).status, http.StatusRequestTimeout)
	<-gaveUp
}
