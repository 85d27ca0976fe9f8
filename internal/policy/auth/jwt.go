package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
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
	kept     []string // the names of the claims that an Identity holds
	parser   *jwt.Parser
	source   *keySource // nil with a shared key
	verified *lru.Cache[[sha256.Size]byte, verifiedToken]
}

type verifiedToken struct {
	Identity
	expires time.Time
	keys    *keySet // the entry is good only while these are current
}

func newVerifier(settings *config.JWT, kept []string, logger *slog.Logger, known *keySource) (v *verifier, err error) {
	v = &verifier{settings: settings, kept: kept, parser: jwt.NewParser(
		jwt.WithValidMethods(settings.Algorithms),
		jwt.WithIssuer(settings.Issuer),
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
	if err != nil {
		return Identity{}, v.explain(err, claims)
	}
	id, err := v.identify(claims)
	if err != nil {
		return Identity{}, err
	}
	expiry, _ := claims.GetExpirationTime() // a good token has one
	v.verified.Add(sum, verifiedToken{id, expiry.Add(v.settings.Leeway), keys})
	return id, nil
}

// parse checks a token, and reports whether other public keys than these might accept it.
func (v *verifier) parse(token string, keys *keySet) (claims jwt.MapClaims, lacksKey bool, err error) {
	claims = jwt.MapClaims{}
	_, err = v.parser.ParseWithClaims(token, claims, func(t *jwt.Token) (any, error) {
		if _, critical := t.Header["crit"]; critical {
			return nil, invalidError("the token demands an extension (crit), and none is supported")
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

// identify checks the claims that the parser leaves alone, and returns whose the token is.
func (v *verifier) identify(claims jwt.MapClaims) (Identity, error) {
	audiences := texts(findClaim(claims, v.settings.AudienceClaim))
	if len(audiences) == 0 {
		return Identity{}, invalidError(fmt.Sprintf("the token has no %q claim; auth.jwt.audience_claim can name another, such as client_id", v.settings.AudienceClaim))
	}
	if !slices.ContainsFunc(audiences, func(audience string) bool { return slices.Contains(v.settings.Audiences, audience) }) {
		return Identity{}, invalidError(fmt.Sprintf("the token is for %.200q, which auth.jwt.audience does not list", strings.Join(audiences, ", ")))
	}
	id := Identity{User: claimText(claims, v.settings.UserClaim), Tier: claimText(claims, v.settings.TierClaim)}
	if id.User == "" {
		return Identity{}, invalidError(fmt.Sprintf("the token's %q claim is missing or cannot go in a header; auth.jwt.user_claim can name another", v.settings.UserClaim))
	}
	if len(v.kept) > 0 {
		id.Claims = make(map[string]string, len(v.kept))
	}
	for _, name := range v.kept {
		if text := claimText(claims, name); text != "" {
			id.Claims[name] = text
		}
	}
	return id, nil
}

// explain gives the reason for an error from parse. The library's own text can quote a forged token.
func (v *verifier) explain(err error, claims jwt.MapClaims) error {
	if own, ok := errors.AsType[invalidError](err); ok {
		return own
	}
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return invalidError("the credential is neither a well-formed JWT nor a known API key")
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return invalidError("no key in auth.jwt.jwks has the token's key id and algorithm")
	case !errors.Is(err, jwt.ErrTokenInvalidClaims):
		return invalidError("the token's signature is wrong, or its algorithm is not in auth.jwt.algorithms")
	case errors.Is(err, jwt.ErrTokenInvalidIssuer): // the signature is good, so the claims may be quoted
		return invalidError(fmt.Sprintf("the token's issuer is %.200q, but auth.jwt.issuer is %q", claimText(claims, "iss"), v.settings.Issuer))
	case errors.Is(err, jwt.ErrTokenExpired):
		return invalidError("the token has expired")
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return invalidError("the token is not valid yet; auth.jwt.leeway allows for clocks that differ")
	}
	return invalidError("the token lacks exp or iss, or one of exp, nbf and iss has the wrong type")
}

// findClaim returns a claim, or nil. A name with dots is a path into nested claims,
// unless a claim has that very name, as those that are named by a URL do.
func findClaim(claims map[string]any, name string) any {
	if value := claims[name]; value != nil {
		return value
	}
	for dot := range len(name) {
		if name[dot] != '.' {
			continue
		}
		if nested, ok := claims[name[:dot]].(map[string]any); ok {
			return findClaim(nested, name[dot+1:])
		}
	}
	return nil
}

// claimText returns a claim that is a string or a number and can travel in a header, or "".
func claimText(claims map[string]any, name string) string {
	var text string
	switch value := findClaim(claims, name).(type) {
	case string:
		text = value
	case json.Number:
		text = value.String()
	}
	text, _ = config.ParseIdentity(text) // empty if it is unfit
	return text
}

// texts returns the strings in a claim that is one string or a list.
func texts(claim any) (found []string) {
	items, isList := claim.([]any)
	if !isList {
		items = []any{claim}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			found = append(found, text)
		}
	}
	return found
}
