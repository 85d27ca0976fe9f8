package redisstore_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/redisstore"
)

// authority signs certificates that are each good for one host.
type authority struct {
	t           *testing.T
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
	file        string
}

func newAuthority(t *testing.T) *authority {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	a := &authority{t: t, key: key, certificate: &x509.Certificate{IsCA: true, BasicConstraintsValid: true}}
	a.file = a.sign(a.certificate, "authority")
	return a
}

// sign writes a certificate, with its key, to one file.
func (a *authority) sign(template *x509.Certificate, name string) string {
	template.Subject.CommonName, template.NotAfter = name, time.Now().Add(time.Hour)
	certificate, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.key.Public(), a.key)
	if err != nil {
		a.t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(a.key)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path := filepath.Join(a.t.TempDir(), "both.pem")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		a.t.Fatal(err)
	}
	return path
}

// server returns a free port, and the arguments of a Redis that serves TLS on it as host.
func (a *authority) server(host string) (port string, args []string) {
	template := &x509.Certificate{DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		template = &x509.Certificate{IPAddresses: []net.IP{ip}}
	}
	port, file := redistest.Port(testenv.FreeAddr(a.t)), a.sign(template, host)
	return port, []string{
		"--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-ca-cert-file", a.file, "--tls-cluster", "yes", "--tls-replication", "yes",
	}
}

// url names a server, with all that a client needs.
func (a *authority) url(addr string) string {
	return fmt.Sprintf("rediss://%s?ca_file=%s&cert_file=%[2]s&key_file=%[2]s", addr, a.file)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	port, args := a.server("127.0.0.1")
	redistest.Start(t, args...).Do("PING")
	addr := "127.0.0.1:" + port
	requireWorks(t, a.url(addr))
	requireFails(t, "rediss://"+addr, "ca_file")
	requireFails(t, a.url("localhost:"+port), "a host that its certificate names")

	certificate, _ := tls.LoadX509KeyPair(a.file, a.file)
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{certificate}}
	config.RootCAs.AddCert(certificate.Leaf)
	requireWorks(t, "rediss://"+addr, redisstore.WithTLS(config), redisstore.WithPrefix("own:"))
}

func TestSchemeThatDisagreesWithThePort(t *testing.T) {
	t.Parallel()
	port, args := newAuthority(t).server("127.0.0.1")
	node := redistest.Start(t, append(args, "--requirepass", "s3cret")...)
	requireFails(t, "redis://:s3cret@127.0.0.1:"+port, "start the URL with rediss://")
	// Redis does not answer the handshake, so this takes the whole timeout.
	requireFails(t, "rediss://:s3cret@"+node.Addr, "only for TLS", redisstore.WithTimeout(5*time.Second))
}

// The nodes announce themselves by address. One's certificate has only the URL's host,
// and the others' only their own address.
func TestClusterOverTLS(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	port, seed := a.server("localhost")
	_, second := a.server("127.0.0.1")
	_, third := a.server("127.0.0.1")
	cluster := redistest.StartCluster(t, seed, second, third)
	s := open(t.Context(), t, a.url("localhost:"+port), patient)
	awaitUp(t, s)
	limit := bind(t, s, "a", "sliding", "1/day")
	for i := range 50 {
		if outcome, _ := apply(t, take(limit, fmt.Sprint(i))); outcome.Degraded {
			t.Fatalf("%+v", s.Health())
		}
	}
	for _, node := range cluster.Nodes {
		if len(node.Keys()) == 0 {
			t.Errorf("%s has no keys", node.Addr)
		}
	}
}

func TestSentinelOverTLS(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	for _, masterHost := range []string{"127.0.0.1", "localhost"} {
		masterPort, args := a.server(masterHost)
		redistest.Start(t, args...).Do("PING")
		port, args := a.server("localhost")
		redistest.StartSentinelOf(t, masterPort, args...).Do("PING")
		requireWorks(t, a.url("localhost:"+port)+"&master_set="+redistest.MasterSet)
	}
}
