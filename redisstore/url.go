package redisstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

var (
	tlsParameters = []string{"ca_file", "cert_file", "key_file", "skip_verify"}
	parameters    = append([]string{"addr", "db", "master_set", "sentinel_username", "sentinel_password", "client_name"}, tlsParameters...)
)

// CheckURL reports whether Open would accept a URL, without connecting.
func CheckURL(rawURL string) error {
	_, err := parseURL(rawURL)
	return err
}

// parseURL quotes nothing of the URL in its errors: in one that is malformed, any
// part may be a piece of the password.
func parseURL(rawURL string) (rueidis.ClientOption, error) {
	option, err := readURL(strings.TrimSpace(rawURL))
	if err != nil {
		return rueidis.ClientOption{}, fmt.Errorf("store URL: %w; a good one is redis://:password@127.0.0.1:6379/0", err)
	}
	return option, nil
}

func readURL(rawURL string) (option rueidis.ClientOption, err error) {
	u, err := url.Parse(rawURL)
	if scheme, _, found := strings.Cut(strings.ToLower(rawURL), "://"); !found || !slices.Contains([]string{"redis", "rediss", "valkey", "valkeys", "unix"}, scheme) {
		return option, errors.New("it must start with redis://, rediss:// (TLS), valkey://, valkeys:// or unix://")
	}
	if err != nil || strings.Contains(rawURL, "#") {
		return option, errors.New("it is malformed: check the port, and percent-encode any of / ? # % in the password")
	}
	if isSocket := u.Scheme == "unix"; isSocket && (u.Host != "" || u.Path == "") {
		return option, errors.New("a socket needs its whole path, as in unix:///run/redis.sock")
	} else if !isSocket && u.Hostname() == "" {
		return option, errors.New("it names no host")
	}
	query, err := url.ParseQuery(u.RawQuery)
	for name := range query {
		if !slices.Contains(parameters, name) {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return option, fmt.Errorf("it has a parameter other than %s", strings.Join(parameters, ", "))
	}
	if option, err = rueidis.ParseURL(rawURL); err != nil || option.SelectDB < 0 {
		return option, errors.New("the database must be a number, and skip_verify true or false")
	}
	if u.Scheme != "unix" && slices.ContainsFunc(option.InitAddress, hasBadPort) {
		return option, errors.New("a port must be from 1 to 65535")
	}
	option.Sentinel.Username, option.Sentinel.Password = query.Get("sentinel_username"), query.Get("sentinel_password")
	if option.TLSConfig != nil {
		return option, loadCertificates(option.TLSConfig, query)
	}
	if slices.ContainsFunc(tlsParameters, query.Has) {
		return option, errors.New("it has TLS parameters, so it must start with rediss://")
	}
	return option, nil
}

func hasBadPort(addr string) bool {
	_, port, _ := net.SplitHostPort(addr)
	n, err := strconv.ParseUint(port, 10, 16)
	return err != nil || n == 0
}

func loadCertificates(config *tls.Config, query url.Values) error {
	if query.Has("ca_file") {
		authorities, err := os.ReadFile(query.Get("ca_file"))
		if err != nil {
			return fmt.Errorf("ca_file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return errors.New("ca_file holds no PEM certificate")
		}
	}
	if query.Has("cert_file") || query.Has("key_file") {
		certificate, err := tls.LoadX509KeyPair(query.Get("cert_file"), cmp.Or(query.Get("key_file"), query.Get("cert_file")))
		if err != nil {
			return fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return nil
}
