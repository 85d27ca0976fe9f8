package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Listener is one of the four addresses that Weir can serve.
type Listener struct {
	Listen string // empty: the listener stays closed
	Token  string
	// TLS is nil for plain text. It holds the certificate as it was at load, and
	// demands client certificates where the file names their authority.
	TLS *tls.Config
	// ProxyProtocol holds the peers that must send a PROXY header. Only the gateway has any.
	ProxyProtocol []netip.Prefix

	at Position
}

// Envoy is the listener for Envoy's rate limit service.
type Envoy struct {
	Listener
	Descriptors   string // a file or a folder
	DescriptorsAt Position
}

func (s *Settings) readAPI(n node) {
	s.API.read(n, fields{})
	s.API.requireCredential(n)
}

func (e *Envoy) read(n node) {
	e.Listener.read(n, fields{"descriptors": func(n node) {
		text(&e.Descriptors)(n)
		e.Descriptors, e.DescriptorsAt = n.doc.resolve(e.Descriptors), n.position()
	}}, "descriptors: ./descriptors")
	e.requireCredential(n)
}

func (s *Settings) readAdmin(n node) {
	if s.Admin.read(n, fields{}); s.Admin.TLS != nil && s.Admin.TLS.ClientCAs != nil {
		n.fail("the admin listener takes no client certificates", "remove client_ca; the admin token guards it")
	}
}

// OnlyEnvoy reports whether Envoy's service is the only listener that decides.
func (s *Settings) OnlyEnvoy() bool {
	return s.Envoy.Listen != "" && s.Gateway.Listen+s.API.Listen == ""
}

// MainAddress is the address that the default state folder is named after.
func (s *Settings) MainAddress() string {
	return cmp.Or(s.Gateway.Listen, s.API.Listen, s.Envoy.Listen, s.Admin.Listen, DefaultListen)
}

func (l *Listener) read(n node, own fields, required ...string) {
	own["listen"], own["token"], own["tls"] = l.readAddress, secret(&l.Token, 8), l.readTLS
	n.fields(own, append(required, "listen: 127.0.0.1:8081")...)
}

func (l *Listener) readAddress(n node) {
	parsed(&l.Listen, ParseListen)(n)
	l.at = n.position()
}

func (s *Settings) readGateway(listen, secure node) {
	if listen.present() {
		s.Gateway.readAddress(listen)
	}
	if secure.present() {
		s.Gateway.readTLS(secure)
	}
}

func (l *Listener) requireCredential(n node) {
	if l.Listen == "" || isLoopback(l.Listen) || l.Token != "" || l.TLS != nil && l.TLS.ClientCAs != nil {
		return
	}
	n.fail(fmt.Sprintf("%s listens on %s, beyond this machine, with no credential", n.name, l.Listen),
		"add token: ${WEIR_TOKEN}, or client certificates with tls: {cert, key, client_ca}, or listen on 127.0.0.1")
}

func (l *Listener) readTLS(n node) {
	l.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	var cert, key []byte
	var haveCert, haveKey bool
	n.fields(fields{
		"cert": func(n node) { _, cert, haveCert = n.file() },
		"key":  func(n node) { _, key, haveKey = n.file() },
		"client_ca": func(n node) {
			l.TLS.ClientAuth, l.TLS.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
			if _, data, ok := n.file(); ok && !l.TLS.ClientCAs.AppendCertsFromPEM([]byte(decodeText(data))) {
				n.fail("client_ca holds no certificate", "name a PEM file that starts with -----BEGIN CERTIFICATE-----")
			}
		},
	}, "cert: cert.pem", "key: key.pem")
	if !haveCert || !haveKey {
		return
	}
	pair, err := tls.X509KeyPair([]byte(decodeText(cert)), []byte(decodeText(key)))
	if err != nil {
		n.fail(err.Error(), "cert is a PEM certificate chain, and key is its unencrypted PEM private key")
	}
	l.TLS.Certificates = []tls.Certificate{pair}
}

// checkListeners refuses two listeners on one address.
func (s *Settings) checkListeners(root node) {
	taken := map[string]Position{}
	for _, l := range []*Listener{&s.Gateway, &s.API, &s.Admin, &s.Envoy.Listener} {
		if first, ok := taken[l.Listen]; ok && l.Listen != "" && !strings.HasSuffix(l.Listen, ":0") {
			problem := fmt.Sprintf("%s is also the address on line %d", l.Listen, first.Line)
			root.doc.failAt(l.at, problem, "give each listener its own port")
		}
		taken[l.Listen] = l.at
	}
}

// ParseListen reads an address to listen on. A port alone is on loopback.
func ParseListen(text string) (string, error) {
	address := text
	if !strings.Contains(text, ":") {
		address = "127.0.0.1:" + text
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(host, "/ ") {
		return "", fmt.Errorf("%q is not an address to listen on: write one such as 127.0.0.1:8080, or :8080 for every interface", text)
	}
	return address, nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
