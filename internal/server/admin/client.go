package admin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store/statedir"
)

// TokenVariable is the environment variable that a Client takes its token from.
const TokenVariable = "WEIR_ADMIN_TOKEN"

// defaultAddress is where a Client looks when nothing names the listener.
const defaultAddress = "127.0.0.1:8082"

// Client calls a running server's admin listener. Whatever is not set is found as the
// server finds it, from the policy and the state folder.
type Client struct {
	Config   string // the policy file
	Address  string // host:port, or a URL
	StateDir string
	Token    string
}

// Do sends in as JSON, unless it is nil, and decodes the answer into out, unless that is nil.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	settings := config.Defaults()
	if c.Config != "" {
		var err error
		if settings, err = config.LoadAdmin(c.Config); err != nil {
			return err
		}
		if settings.Admin.Listen == "" && c.Address == "" {
			return fmt.Errorf("%s opens no admin listener: add admin: {listen: %s} and restart", c.Config, defaultAddress)
		}
	}
	base, dir, err := c.locate(settings)
	if err != nil {
		return err
	}
	token, err := c.token(settings, base, dir)
	if err != nil {
		return err
	}
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")

	// The token goes to no proxy, and follows no redirect.
	client := http.Client{
		Timeout:       30 * time.Second,
		Transport:     &http.Transport{TLSClientConfig: trusting(settings.Admin.TLS), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no answer from the admin listener at %s (%w): start weir serve with one, and name it with --config or --admin", base, failure.Err)
	}
	defer response.Body.Close()
	return readAnswer(response, out)
}

func readAnswer(response *http.Response, out any) error {
	decoder := json.NewDecoder(io.LimitReader(response.Body, 64<<20))
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("the server refused the admin token: use its --config and --state-dir, or set %s", TokenVariable)
	case response.StatusCode >= http.StatusMultipleChoices:
		var problem struct{ Detail string }
		_ = decoder.Decode(&problem) // without a detail, the status says enough
		return errors.New(cmp.Or(problem.Detail, fmt.Sprintf("the admin listener answered with status %d", response.StatusCode)))
	case out == nil:
		return nil
	}
	if err := decoder.Decode(out); err != nil {
		return fmt.Errorf("the answer is not from Weir's admin listener: %w", err)
	}
	return nil
}

func (c *Client) token(settings *config.Settings, base, dir string) (string, error) {
	if token := cmp.Or(c.Token, os.Getenv(TokenVariable), settings.Admin.Token); token != "" {
		return strings.TrimSpace(token), nil
	}
	if dir == "" {
		return "", fmt.Errorf("no admin token is known for %s: start weir serve with an admin listener, use its --config and --state-dir, or set %s", base, TokenVariable)
	}
	token, err := statedir.ReadAdminToken(dir)
	if err != nil {
		return "", fmt.Errorf("no admin token (%w): use the server's --config and --state-dir, or set %s", err, TokenVariable)
	}
	return token, nil
}

// trusting trusts the certificate that the policy gives the server, under its own first name,
// since the listener is usually reached at an address that the certificate does not list.
func trusting(server *tls.Config) *tls.Config {
	if server == nil {
		return nil
	}
	leaf := server.Certificates[0].Leaf
	client := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(leaf)
	if len(leaf.DNSNames) > 0 {
		client.ServerName = strings.Replace(leaf.DNSNames[0], "*", "admin", 1)
	} else if len(leaf.IPAddresses) > 0 {
		client.ServerName = leaf.IPAddresses[0].String()
	}
	return client
}
