package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/internal/policy/config"
)

// cachedTokens bounds the memory of good tokens, which saves each later request a signature check.
const cachedTokens = 16384

type verifier struct {
	settings *config.JWT
	parser   *jwt.Parser
	source   *keySource // nil with a shared key
	verified *lru.Cache[[sha256.Size]byte, verifiedToken]
}

type verifiedToken struct {
	Identity
	expires time.Time
	keys    *keySet // the entry is good only while these are current
}

func newVerifier(settings *config.JWT, logger *slog.Logger, known *keySource) (v *verifier, err error) {
	v = &verifier{settings: settings, parser: jwt.NewParser(
		jwt.WithValidMethods(settings.Algorithms),
		jwt.WithIssuer(settings.Issuer),
		jwt.WithAudience(settings.Audience),
		jwt.WithExpirationRequired(),
		jwt.WithLeeway(settings.Leeway),
		jwt.WithJSONNumber(),
	)}
	if v.verified, err = lru.New[[sha256.Size]byte, verifiedToken](cachedTokens); err != nil {
		return nil, err
	}
	switch {
	case settings.Secret != "":
	case known != nil && known.url != "" && known.url == settings.JWKSURL:
		v.source = known
	default:
		v.source, err = newKeySource(settings, logger)
	}
	return v, err
}

func (v *verifier) verify(ctx context.Context, token string) (Identity, error) {
	var keys *keySet
	if v.source != nil {
		keys = v.source.current()
	}
	sum := hash(token)
	if seen, ok := v.verified.Get(sum); ok && seen.keys == keys && time.Now().Before(seen.expires) {
		return seen.Identity, nil
	}
	claims, lacksKey, err := v.parse(token, keys)
	if lacksKey { // the issuer may have a new one, perhaps under the same id or none
		renewed := v.source.renewed(ctx)
		if renewed == nil {
			return Identity{}, ErrUnavailable
		}
		if renewed != keys {
			keys = renewed
			claims, _, err = v.parse(token, keys)
		}
	}
	id := Identity{User: claim(claims, v.settings.UserClaim), Tier: claim(claims, v.settings.TierClaim)}
	expiry, _ := claims.GetExpirationTime() // a good token has one
	if err != nil || id.User == "" {
		return Identity{}, ErrInvalid
	}
	v.verified.Add(sum, verifiedToken{id, expiry.Add(v.settings.Leeway), keys})
	return id, nil
}

// parse checks a token, and reports whether other public keys than these might accept it.
func (v *verifier) parse(token string, keys *keySet) (claims jwt.MapClaims, lacksKey bool, err error) {
	claims = jwt.MapClaims{}
	_, err = v.parser.ParseWithClaims(token, claims, func(t *jwt.Token) (any, error) {
		if _, critical := t.Header["crit"]; critical { // no extension is understood here
			return nil, ErrInvalid
		}
		if v.source == nil {
			return []byte(v.settings.Secret), nil
		}
		if lacksKey = true; keys == nil {
			return nil, ErrUnavailable
		}
		return keys.Keyfunc.Keyfunc(t)
	})
	// Claims are looked at only once the signature is good.
	return claims, lacksKey && err != nil && !errors.Is(err, jwt.ErrTokenInvalidClaims), err
}

// claim returns a string or a number that can travel in a header, or "". A name with dots
// is a path into nested claims, unless a claim has that very name.
func claim(claims map[string]any, name string) string {
	var text string
	switch value := claims[name].(type) {
	case string:
		text = value
	case json.Number:
		text = value.String()
	case nil:
		outer, inner, _ := strings.Cut(name, ".")
		if nested, ok := claims[outer].(map[string]any); ok {
			return claim(nested, inner)
		}
	}
	text, _ = config.ParseIdentity(text) // empty if it is unfit
	return text
}
