package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/bench/internal/rig"
)

// credentials is how many credentials take turns.
const credentials = 200

// withAPIKeys is a Weir whose route asks for an API key.
func withAPIKeys() contestant {
	var keys []string
	policy := "auth:\n  api_keys:\n"
	for i := range credentials {
		keys = append(keys, "weir_"+rand.Text())
		policy += fmt.Sprintf("    - {hash: \"sha256:%x\", user: user%d}\n", sha256.Sum256([]byte(keys[i])), i)
	}
	return contestant{"Weir, API keys", weir(1, "api-key", policy), keys}
}

// withTokens is a Weir whose route asks for a JWT, signed as most issuers sign theirs.
func withTokens(s *rig.Suite) contestant {
	key := rig.Must(rsa.GenerateKey(rand.Reader, 2048))
	jwks := s.File("jwks.json", fmt.Sprintf(`{"keys":[{"kty":"RSA","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes())))
	var tokens []string
	for i := range credentials {
		claims := jwt.MapClaims{"iss": "issuer", "aud": "app", "sub": fmt.Sprint("user", i), "exp": time.Now().Add(24 * time.Hour).Unix()}
		tokens = append(tokens, rig.Must(jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)))
	}
	return contestant{"Weir, RS256 JWTs", weir(1, "jwt", fmt.Sprintf("auth: {jwt: {jwks: %q, issuer: issuer, audience: app}}", jwks)), tokens}
}
