package redisstore

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

var (
	tlsParameters = []string{"ca_file", "cert_file", "key_file", "skip_verify"}
	parameters    = append([]string{"addr", "db", "master_set", "sentinel_username", "sentinel_password", "client_name", "prefix"}, tlsParameters...)

	hostName = regexp.MustCompile(`^[\w.-]+$`)
)

// target is what a URL says.
type target struct {
	rueidis.ClientOption
	options []Option
}

// CheckURL reports whether Open would accept a URL, without connecting.
func CheckURL(rawURL string) error {
	to, err := parseURL(rawURL)
	if err == nil {
		_, err = newSettings(to.options)
	}
	return err
}

// parseURL quotes nothing of the URL in its errors: in one that is malformed, any
// part may be a piece of the password.
func parseURL(rawURL string) (target, error) {
	to, err := readURL(strings.TrimSpace(rawURL))
	if err != nil {
		return target{}, fmt.Errorf("store URL: %w; a good one is redis://:password@127.0.0.1:6379/0", err)
	}
	return to, nil
}

func readURL(rawURL string) (to target, err error) {
	u, err := url.Parse(rawURL)
	if scheme, _, found := strings.Cut(strings.ToLower(rawURL), "://"); !found || !slices.Contains([]string{"redis", "rediss", "valkey", "valkeys", "unix"}, scheme) {
		return to, errors.New("it must start with redis://, rediss:// (TLS), valkey://, valkeys:// or unix://")
	}
	if err != nil || strings.Contains(rawURL, "#") {
		return to, errors.New("it is malformed: give one host and port, and percent-encode the password's punctuation, as in %2F for /")
	}
	if isSocket := u.Scheme == "unix"; isSocket && (u.Host != "" || u.Path == "") {
		return to, errors.New("a socket needs its whole path, as in unix:///run/redis.sock")
	} else if !isSocket && u.Hostname() == "" {
		return to, errors.New("it names no host")
	}
	query, err := url.ParseQuery(u.RawQuery)
	for name := range query {
		if !slices.Contains(parameters, name) {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return to, fmt.Errorf("it has a parameter other than %s", strings.Join(parameters, ", "))
	}
	if to.ClientOption, err = rueidis.ParseURL(rawURL); err != nil || to.SelectDB < 0 {
		return to, errors.New("the database must be a number, and skip_verify true or false")
	}
	if u.Scheme != "unix" && slices.ContainsFunc(to.InitAddress, isBadAddress) {
		return to, errors.New("an address must be one host, with a port from 1 to 65535 or none; name each other node as in ?addr=host:6379")
	}
	if query.Has("prefix") {
		to.options = append(to.options, WithPrefix(query.Get("prefix")))
	}
	to.Sentinel.Username, to.Sentinel.Password = query.Get("sentinel_username"), query.Get("sentinel_password")
	if to.TLSConfig != nil {
		return to, loadCertificates(to.TLSConfig, query)
	}
	if slices.ContainsFunc(tlsParameters, query.Has) {
		return to, errors.New("it has TLS parameters, so it must start with rediss://")
	}
	return to, nil
}

// isBadAddress keeps anything but a host out of the addresses, which logs name.
func isBadAddress(addr string) bool {
	host, port, _ := net.SplitHostPort(addr)
	_, notIP := netip.ParseAddr(host)
	n, err := strconv.ParseUint(port, 10, 16)
	return err != nil || n == 0 || notIP != nil && !hostName.MatchString(host)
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
