package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/internal/policy/config"
)

const sharedKey = "0123456789abcdef0123456789abcdef"

func policyWith(fields string) string {
	return "auth: {jwt: {issuer: idp, audience: shop, " + fields + "}}"
}

// sign makes a good token for alice, with some claims changed. A nil removes one.
func sign(t testing.TB, method jwt.SigningMethod, key any, header map[string]any, changes jwt.MapClaims) string {
	t.Helper()
	claims := jwt.MapClaims{"iss": "idp", "aud": "shop", "sub": "alice", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	maps.Copy(token.Header, header)
	signed, err := token.SignedString(key)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func present(t testing.TB, a *Authenticator, token string) (Identity, error) {
	return a.Authenticate(t.Context(), http.Header{"Authorization": {"Bearer " + token}}, config.AuthJWT)
}

func wantToken(t *testing.T, a *Authenticator, token string, want error) {
	t.Helper()
	if _, err := present(t, a, token); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestClaims(t *testing.T) {
	a := authenticator(t, policyWith("secret: "+sharedKey+", algorithms: HS256, tier_claim: app.plan"), nil)
	with := func(changes jwt.MapClaims) string {
		return sign(t, jwt.SigningMethodHS256, []byte(sharedKey), nil, changes)
	}
	for name, c := range map[string]struct {
		token string
		want  Identity
	}{
		"plain":             {with(nil), Identity{User: "alice"}},
		"nested tier":       {with(jwt.MapClaims{"app": map[string]any{"plan": "pro"}}), Identity{User: "alice", Tier: "pro"}},
		"dotted tier":       {with(jwt.MapClaims{"app.plan": "pro", "aud": []string{"x", "shop"}}), Identity{User: "alice", Tier: "pro"}},
		"a long number":     {with(jwt.MapClaims{"sub": int64(9007199254740993)}), Identity{User: "9007199254740993"}},
		"no user":           {token: with(jwt.MapClaims{"sub": nil})},
		"a line in a user":  {token: with(jwt.MapClaims{"sub": "a\r\nX: y"})},
		"a padded user":     {token: with(jwt.MapClaims{"sub": "admin "})},
		"no expiry":         {token: with(jwt.MapClaims{"exp": nil})},
		"expired":           {token: with(jwt.MapClaims{"exp": time.Now().Unix() - 1})},
		"not yet":           {token: with(jwt.MapClaims{"nbf": time.Now().Unix() + 3000})},
		"another issuer":    {token: with(jwt.MapClaims{"iss": "x"})},
		"no issuer":         {token: with(jwt.MapClaims{"iss": nil})},
		"another audience":  {token: with(jwt.MapClaims{"aud": "x"})},
		"no audience":       {token: with(jwt.MapClaims{"aud": nil})},
		"another key":       {token: sign(t, jwt.SigningMethodHS256, []byte("x"+sharedKey), nil, nil)},
		"another algorithm": {token: sign(t, jwt.SigningMethodHS512, []byte(sharedKey), nil, nil)},
		"unsigned":          {token: sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, nil, nil)},
		"an extension":      {token: sign(t, jwt.SigningMethodHS256, []byte(sharedKey), map[string]any{"crit": []string{"x"}}, nil)},
		"no token at all":   {token: "a.b.c"},
	} {
		for range 2 { // the second time may come from the cache
			if id, err := present(t, a, c.token); !reflect.DeepEqual(id, c.want) || (err == nil) != (id.User != "") {
				t.Errorf("%s: got %v and %v, want %v", name, id, err, c.want)
			}
		}
	}
}

func shared(t testing.TB, changes jwt.MapClaims) string {
	return sign(t, jwt.SigningMethodHS256, []byte(sharedKey), nil, changes)
}

func TestSeveralAudiencesInAnyClaim(t *testing.T) {
	const policy = "auth: {jwt: {issuer: idp, audience: [web, mobile], secret: " + sharedKey
	a := authenticator(t, policy+"}}", nil)
	wantToken(t, a, shared(t, jwt.MapClaims{"aud": "web"}), nil)
	wantToken(t, a, shared(t, jwt.MapClaims{"aud": []string{"other", "mobile"}}), nil)
	wantToken(t, a, shared(t, jwt.MapClaims{"aud": "web, mobile"}), ErrInvalid)
	wantToken(t, a, shared(t, jwt.MapClaims{"aud": nil, "client_id": "web"}), ErrInvalid)

	a = authenticator(t, policy+", audience_claim: client_id}}", nil)
	wantToken(t, a, shared(t, jwt.MapClaims{"aud": nil, "client_id": "mobile"}), nil)
	wantToken(t, a, shared(t, jwt.MapClaims{"aud": "web", "client_id": "other"}), ErrInvalid)
	wantToken(t, a, shared(t, jwt.MapClaims{"aud": "web"}), ErrInvalid)
}

func TestOnlyTheNamedClaimsAreKept(t *testing.T) {
	settings := authenticator(t, policyWith("secret: "+sharedKey), nil).settings
	settings.Claims = []string{"org_id", "team.id", "https://shop.example/app.plan", "roles", "absent"}
	a, err := New(settings, slog.New(slog.DiscardHandler), nil)
	if err != nil {
		t.Fatal(err)
	}
	id, err := present(t, a, shared(t, jwt.MapClaims{
		"org_id": "acme", "team": map[string]any{"id": 7}, "https://shop.example/app": map[string]any{"plan": "pro"}, "roles": []string{"a"}, "email": "a@b",
	}))
	if want := (map[string]string{"org_id": "acme", "team.id": "7", "https://shop.example/app.plan": "pro"}); !maps.Equal(id.Claims, want) {
		t.Errorf("got %v and %v, want %v", id.Claims, err, want)
	}
}

func TestAnErrorSaysWhyAndQuotesNothingForged(t *testing.T) {
	a := authenticator(t, policyWith("secret: "+sharedKey), nil)
	for token, want := range map[string]string{
		shared(t, jwt.MapClaims{"exp": 1}):                        "has expired",
		shared(t, jwt.MapClaims{"nbf": time.Now().Unix() + 3000}): "leeway",
		shared(t, jwt.MapClaims{"iss": "idp/"}):                   `issuer is "idp/", but auth.jwt.issuer is "idp"`,
		shared(t, jwt.MapClaims{"aud": "blog"}):                   `is for "blog"`,
		shared(t, jwt.MapClaims{"aud": nil}):                      "audience_claim",
		shared(t, jwt.MapClaims{"sub": nil}):                      "user_claim",
		shared(t, jwt.MapClaims{"exp": nil}):                      "lacks exp",
		"forged":                                                  "well-formed",
		sign(t, jwt.SigningMethodHS256, []byte("other"), nil, jwt.MapClaims{"iss": "forged"}):    "signature is wrong",
		sign(t, jwt.SigningMethodHS256, []byte(sharedKey), map[string]any{"alg": "forged"}, nil): "algorithm",
	} {
		if _, err := present(t, a, token); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "forged") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Some Auth0 tenants publish a thumbprint's hex digits, in base64.
func TestAKeyIsUsedWhateverItsThumbprint(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	encode, digits := base64.RawURLEncoding.EncodeToString, fmt.Sprintf("%X", sha1.Sum(certificate))
	for _, thumbprint := range []string{encode([]byte(digits)), digits} {
		settings := authenticator(t, policyWith("jwks: https://idp.invalid/keys"), nil).settings
		settings.JWT.JWKSURL, settings.JWT.JWKS = "", fmt.Appendf(nil,
			`{"keys":[{"kty":"RSA","kid":"broken"},{"kty":"RSA","alg":"RS256","use":"sig","kid":"a","e":"AQAB","n":%q,"x5t":%q,"x5c":[%q]}]}`,
			encode(key.N.Bytes()), thumbprint, base64.StdEncoding.EncodeToString(certificate))
		var log strings.Builder
		a, err := New(settings, slog.New(slog.NewTextHandler(&log, nil)), nil)
		if err != nil {
			t.Fatal(err)
		}
		wantToken(t, a, sign(t, jwt.SigningMethodRS256, key, map[string]any{"kid": "a"}, nil), nil)
		if !strings.Contains(log.String(), "kid=broken reason=") {
			t.Errorf("the log does not say why a key was dropped: %s", &log)
		}
	}
}

func TestACachedTokenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := authenticator(t, policyWith("leeway: 10s, secret: "+sharedKey), nil)
		token := sign(t, jwt.SigningMethodHS256, []byte(sharedKey), nil, nil)
		time.Sleep(time.Hour + 9*time.Second)
		wantToken(t, a, token, nil)
		time.Sleep(time.Second)
		wantToken(t, a, token, ErrInvalid)
	})
}

// signer is a key pair that follows from its id.
type signer string

func (s signer) key() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", s)) }

func (s signer) token(t testing.TB) string {
	return sign(t, jwt.SigningMethodEdDSA, s.key(), map[string]any{"kid": s}, nil)
}

// keySetOf also holds keys that are not for signatures.
func keySetOf(s signer) string {
	public := base64.RawURLEncoding.EncodeToString(s.key().Public().(ed25519.PublicKey))
	return fmt.Sprintf(`{"keys":[{"kty":"future"},{"kty":"OKP","crv":"Ed25519","kid":"enc","use":"enc","x":%q},
		{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%[1]q}]}`, public, s)
}

func TestKeysFromAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.json")
	if err := os.WriteFile(path, []byte("\uFEFF"+keySetOf("one")), 0o600); err != nil {
		t.Fatal(err)
	}
	a, one := authenticator(t, policyWith("jwks: '"+path+"'"), nil), signer("one")
	wantToken(t, a, one.token(t), nil)
	wantToken(t, a, sign(t, jwt.SigningMethodEdDSA, one.key(), nil, nil), nil)
	wantToken(t, a, signer("two").token(t), ErrInvalid)
	wantToken(t, a, sign(t, jwt.SigningMethodEdDSA, one.key(), map[string]any{"kid": "enc"}, nil), ErrInvalid)
	wantToken(t, a, sign(t, jwt.SigningMethodHS256, []byte(one.key().Public().(ed25519.PublicKey)), map[string]any{"kid": "one"}, nil), ErrInvalid)

	for _, bad := range []string{"-----BEGIN PUBLIC KEY-----", "{}", `{"keys":[{"kty":"oct","k":"YQ"}]}`} {
		if _, err := New(config.Auth{JWT: &config.JWT{JWKS: []byte(bad)}}, slog.Default(), nil); err == nil || !strings.Contains(err.Error(), "jwks file") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}

// issuer answers in place of the network. With no keys it is down.
type issuer struct {
	keys    string
	fetches int
}

func (i *issuer) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if i.fetches++; i.keys == "" {
		w.WriteHeader(http.StatusBadGateway)
	}
	_, _ = w.WriteString(i.keys)
	return w.Result(), nil
}

func TestKeysFromAnIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, idp := policyWith("jwks: https://idp.invalid/keys"), &issuer{}
		a := authenticator(t, policy, nil)
		a.tokens.source.client.Transport = idp
		one, two := signer("one").token(t), signer("two").token(t)
		wantToken(t, a, one, ErrUnavailable)
		idp.keys = keySetOf("one")
		wantToken(t, a, one, nil)

		for i := range 50 {
			wantToken(t, a, signer(fmt.Sprint(i)).token(t), ErrInvalid)
		}
		if idp.fetches != 3 {
			t.Errorf("invented key ids caused %d fetches in all, want 3", idp.fetches)
		}

		// A new key is fetched when it is first seen, and ends the one that it replaces.
		time.Sleep(5 * time.Second)
		idp.keys = keySetOf("two")
		wantToken(t, a, two, nil)
		wantToken(t, a, one, ErrInvalid)

		// So is one that has no id of its own.
		time.Sleep(10 * time.Second)
		idp.keys = keySetOf("three")
		wantToken(t, a, sign(t, jwt.SigningMethodEdDSA, signer("three").key(), nil, nil), nil)
		idp.keys = keySetOf("two")
		wantToken(t, a, two, nil)

		// Keys outlast the issuer's outage, and a reload during it.
		idp.keys = ""
		time.Sleep(10 * time.Minute)
		a = authenticator(t, policy, a)
		wantToken(t, a, two, nil)
		synctest.Wait()
		wantToken(t, a, two, nil)

		// A withdrawn key ends its tokens, though they are cached and nobody names a new key.
		idp.keys = `{"keys":[]}`
		time.Sleep(time.Minute)
		_, _ = present(t, a, two)
		synctest.Wait()
		wantToken(t, a, two, ErrInvalid)
	})
}

func FuzzToken(f *testing.F) {
	a := authenticator(f, policyWith("secret: "+sharedKey), nil)
	f.Add(sign(f, jwt.SigningMethodHS256, []byte("x"+sharedKey), nil, nil))
	f.Add("e30.bnVsbA.")
	f.Fuzz(func(t *testing.T, token string) {
		if id, err := present(t, a, token); err == nil {
			t.Fatalf("%q passed as %v", token, id)
		}
	})
}

func BenchmarkToken(b *testing.B) {
	a, err := New(config.Auth{JWT: &config.JWT{JWKS: []byte(keySetOf("one")), Algorithms: []string{"EdDSA"}, Issuer: "idp", Audiences: []string{"shop"}, AudienceClaim: "aud", UserClaim: "sub"}}, slog.Default(), nil)
	if err != nil {
		b.Fatal(err)
	}
	token := signer("one").token(b)
	for _, cached := range []bool{false, true} {
		b.Run(fmt.Sprint("cached=", cached), func(b *testing.B) {
			for b.Loop() {
				if !cached {
					a.tokens.verified.Purge()
				}
				if _, err := present(b, a, token); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
