// Package auth finds out who sent a request, from an API key or a JWT.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/config"
)

// Identity is a verified caller. The zero Identity is nobody.
type Identity struct {
	User, Tier string
	// Claims holds those of config.Auth.Claims that a token has, or an API key's own.
	// Requests share it, so nothing may change it.
	Claims map[string]string
}

// Errors from Authenticate match one of these. Their own text says which check failed.
// It holds no secret and nothing that a client chose, and is for the log, not the client.
var (
	ErrMissing     = errors.New("no credential")
	ErrInvalid     = errors.New("the credential is not valid")
	ErrUnavailable = errors.New("the keys that verify tokens cannot be fetched")
)

// invalidError is an ErrInvalid with its reason.
type invalidError string

func (e invalidError) Error() string { return string(e) }

func (invalidError) Is(target error) bool { return target == ErrInvalid }

// Authenticator checks credentials against one policy. It is safe for concurrent use.
type Authenticator struct {
	settings config.Auth
	keys     map[[sha256.Size]byte]Identity
	tokens   *verifier // nil without jwt
}

// New contacts nobody. It takes over the keys that previous has fetched, if it is not
// nil, so that a reload does not depend on the issuer being up.
func New(settings config.Auth, logger *slog.Logger, previous *Authenticator) (*Authenticator, error) {
	a := &Authenticator{settings: settings, keys: map[[sha256.Size]byte]Identity{}}
	for _, key := range settings.APIKeys {
		a.keys[key.Hash] = Identity{key.User, key.Tier, key.Claims}
	}
	var err error
	if settings.JWT != nil {
		var known *keySource
		if previous != nil && previous.tokens != nil {
			known = previous.tokens.source
		}
		a.tokens, err = newVerifier(settings.JWT, settings.Claims, logger, known)
	}
	return a, err
}

// Authenticate accepts a credential of any one of methods. Repeated credentials are
// invalid, since the upstream might read the other one.
func (a *Authenticator) Authenticate(ctx context.Context, h http.Header, methods config.AuthMethods) (Identity, error) {
	var key, bearer string
	if len(h["Authorization"]) > 1 || len(h[a.settings.APIKeyHeader]) > 1 {
		return Identity{}, invalidError("the request has two credentials in headers of one name")
	}
	if lines := h["Authorization"]; len(lines) == 1 {
		bearer = BearerToken(lines[0])
	}
	if methods&config.AuthAPIKey != 0 {
		if lines := h[a.settings.APIKeyHeader]; len(lines) == 1 {
			key = lines[0]
		}
		// The look-up is by hash, so its timing tells nothing about any key.
		for _, candidate := range [...]string{key, bearer} {
			if candidate == "" {
				continue
			}
			if id, ok := a.keys[hash(candidate)]; ok {
				return id, nil
			}
		}
	}
	switch {
	case bearer != "" && methods&config.AuthJWT != 0:
		return a.tokens.verify(ctx, bearer)
	case key == "" && bearer == "":
		return Identity{}, ErrMissing
	}
	return Identity{}, invalidError("the API key is not in the policy")
}

// BearerToken returns the token in an Authorization header's value, or "".
func BearerToken(authorization string) string {
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func hash(credential string) [sha256.Size]byte {
	return sha256.Sum256(append(make([]byte, 0, 1024), credential...))
}

// NewAPIKey returns a key with 130 random bits, and its hash as a policy holds it.
// So many bits need no slow hash.
func NewAPIKey() (key, stored string) {
	key = "weir_" + rand.Text()
	sum := hash(key)
	return key, config.APIKeyHashPrefix + hex.EncodeToString(sum[:])
}

// Problem returns the answer for an error from Authenticate, and sets its challenge in h.
func Problem(h http.Header, err error) httpreply.Problem {
	switch {
	case errors.Is(err, ErrUnavailable):
		return httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: "Tokens cannot be verified at the moment."}
	case errors.Is(err, ErrMissing):
		h.Set("WWW-Authenticate", "Bearer")
		return httpreply.Problem{Status: http.StatusUnauthorized, Detail: "This needs a credential, sent as Authorization: Bearer."}
	}
	h.Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	return httpreply.Problem{Status: http.StatusUnauthorized, Detail: "The credential is not valid, or has expired."}
}

// Refuse answers a request whose authentication failed.
func Refuse(w http.ResponseWriter, r *http.Request, err error) { Problem(w.Header(), err).Write(w, r) }
