package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"golang.org/x/sync/singleflight"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/policy/config"
)

const (
	keysFreshFor = 5 * time.Minute
	fetchTimeout = 5 * time.Second
	maxKeySet    = 1 << 20
)

// keySet is one version of an issuer's public keys.
type keySet struct {
	keyfunc.Keyfunc
	raw []byte
}

// publicKey is the part of a JSON Web Key that verifying needs. Certificates and their
// thumbprints add nothing to that, and some issuers encode them wrongly.
type publicKey struct {
	Type      string `json:"kty"`
	ID        string `json:"kid,omitempty"`
	Use       string `json:"use,omitempty"`
	Algorithm string `json:"alg,omitempty"`
	Curve     string `json:"crv,omitempty"`
	X         string `json:"x,omitempty"`
	Y         string `json:"y,omitempty"`
	N         string `json:"n,omitempty"`
	E         string `json:"e,omitempty"`
}

// parseKey's error says why a key cannot verify signatures.
func parseKey(raw json.RawMessage) (key publicKey, err error) {
	if err := json.Unmarshal(raw, &key); err != nil {
		return key, err
	}
	switch {
	case key.Type == "oct":
		return key, errors.New("it is a shared key, which belongs in auth.jwt.secret")
	case key.Use == "enc":
		return key, errors.New("it is for encryption")
	}
	raw, _ = json.Marshal(key) // strings always marshal
	_, err = keyfunc.NewJWKJSON(raw)
	return key, err
}

// parseKeySet leaves out the keys that cannot verify a signature, as issuers also publish others.
func parseKeySet(raw []byte, logger *slog.Logger) (*keySet, error) {
	var all struct{ Keys []json.RawMessage }
	if json.Unmarshal(raw, &all) != nil {
		return nil, errors.New(`it is not a JSON Web Key Set, which looks like {"keys": [...]}`)
	}
	var usable []publicKey
	for _, entry := range all.Keys {
		if key, err := parseKey(entry); err != nil {
			logger.Info("a key in auth.jwt.jwks is not used", "kid", key.ID, "reason", err)
		} else {
			usable = append(usable, key)
		}
	}
	if len(usable) == 0 && (all.Keys == nil || len(all.Keys) > 0) {
		return nil, errors.New("it holds no RSA, EC or Ed25519 key for signatures")
	}
	filtered, _ := json.Marshal(map[string]any{"keys": usable}) // strings always marshal
	keys, err := keyfunc.NewJWKSetJSON(filtered)
	return &keySet{keys, raw}, err
}

// keySource holds the keys of a file, or follows those at a URL. It fetches when they are
// stale or none of them fits a token, and keeps the last good set while fetches fail.
type keySource struct {
	url    string
	logger *slog.Logger
	client *http.Client

	keys    atomic.Pointer[keySet]
	staleAt atomic.Pointer[time.Time]
	pace    *weir.Limiter // so that forged tokens cannot flood the issuer
	fetches singleflight.Group
}

func newKeySource(settings *config.JWT, logger *slog.Logger) (s *keySource, err error) {
	s = &keySource{url: settings.JWKSURL, logger: logger}
	if s.url == "" {
		keys, err := parseKeySet(settings.JWKS, logger)
		if err != nil {
			return nil, config.Mistake{Position: settings.JWKSAt, Problem: "the jwks file cannot be used", Hint: err.Error()}
		}
		s.keys.Store(keys)
		return s, nil
	}
	s.client = &http.Client{Timeout: fetchTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 5 || next.URL.Scheme != "https" && next.URL.Host != via[0].URL.Host {
			return errors.New("a redirect leads away from https, or never ends")
		}
		return nil
	}}
	s.pace, err = weir.New("jwks", weir.TokenBucket(1, 5*time.Second, 3))
	return s, err
}

// current returns the keys, or nil before the first fetch. Stale keys are renewed in the background.
func (s *keySource) current() *keySet {
	if stale := s.staleAt.Load(); stale != nil && time.Now().After(*stale) && s.staleAt.CompareAndSwap(stale, new(time.Now().Add(keysFreshFor/10))) {
		s.refresh()
	}
	return s.keys.Load()
}

// renewed waits for a fetch, if one is allowed, and returns the keys after it.
func (s *keySource) renewed(ctx context.Context) *keySet {
	if s.url != "" {
		select {
		case <-s.refresh():
		case <-ctx.Done():
		}
	}
	return s.keys.Load()
}

func (s *keySource) refresh() <-chan singleflight.Result {
	return s.fetches.DoChan("", func() (any, error) {
		if turn, err := s.pace.Allow(context.Background(), ""); err != nil || !turn.Allowed {
			return nil, err
		}
		err := s.fetch()
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the URL may hold a credential
		}
		if err != nil {
			s.logger.Warn("cannot fetch auth.jwt.jwks; any keys from before stay in use", "error", err)
		}
		return nil, err
	})
}

func (s *keySource) fetch() error {
	response, err := s.client.Get(s.url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the answer has status %d", response.StatusCode)
	}
	raw, err := io.ReadAll(io.LimitReader(response.Body, maxKeySet))
	if err != nil {
		return err
	}
	if old := s.keys.Load(); old == nil || !bytes.Equal(old.raw, raw) {
		keys, err := parseKeySet(raw, s.logger)
		if err != nil {
			return err
		}
		s.keys.Store(keys)
	}
	s.staleAt.Store(new(time.Now().Add(keysFreshFor)))
	return nil
}
