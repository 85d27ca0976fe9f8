package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
)

// saveCertificate writes NAME.pem and NAME.key, as Notepad would.
func saveCertificate(t *testing.T, dir, name string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	for suffix, block := range map[string]*pem.Block{".pem": {Type: "CERTIFICATE", Bytes: cert}, ".key": {Type: "PRIVATE KEY", Bytes: key}} {
		saved(t, dir, name+suffix, "\uFEFF"+strings.ReplaceAll(string(pem.EncodeToMemory(block)), "\n", "\r\n"))
	}
}

func TestOnlyClientCertificatesMakeTLSACredential(t *testing.T) {
	dir := t.TempDir()
	saveCertificate(t, dir, "a")
	saveCertificate(t, dir, "b")
	load := func(listener, files string) (*Settings, error) {
		return Load(saved(t, dir, "weir.yaml", listener+": {listen: ':1', tls: {cert: a.pem, "+files+"}}"))
	}
	s, err := load("api", "key: a.key, client_ca: b.pem")
	if err != nil || s.API.TLS.ClientAuth != tls.RequireAndVerifyClientCert || len(s.Files) != 4 {
		t.Fatalf("got %+v, %v", s, err)
	}
	for _, c := range []struct{ listener, files, want string }{
		{"api", "key: a.key", "with no credential"},
		{"api", "key: a.key, client_ca: b.key", "holds no certificate"},
		{"admin", "key: b.key", "does not match"},
		{"admin", "key: a.key, client_ca: b.pem", "takes no client certificates"},
	} {
		if _, err := load(c.listener, c.files); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: got %v, want %s", c.listener, c.files, err, c.want)
		}
	}
}
