package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"time"
)

// Certificate returns a file with a new certificate for 127.0.0.1 and its key. It panics if it cannot make one.
func (s *Suite) Certificate() string {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate := Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return s.File("site.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(key))})))
}

// Trusting returns a client's settings that trust only the certificate in a file.
func Trusting(file string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(Must(os.ReadFile(file)))
	return &tls.Config{RootCAs: roots}
}

// Must returns value, or panics with err. It is for setting up, where nothing should fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
