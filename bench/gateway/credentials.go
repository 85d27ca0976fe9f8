package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/bench/internal/rig"
)

// callers is how many credentials take turns.
const callers = 200

// withAPIKeys is a Weir whose route asks for an API key.
func withAPIKeys() contestant {
	var keys []string
	policy := "auth:\n  api_keys:\n"
	for i := range callers {
		keys = append(keys, "weir_"+rand.Text())
		policy += fmt.Sprintf("    - {hash: \"sha256:%x\", user: user%d}\n", sha256.Sum256([]byte(keys[i])), i)
	}
	return authenticating("Weir, API keys", "api-key", policy, keys)
}

// withTokens is a Weir whose route asks for a JWT, signed as most issuers sign theirs.
func withTokens(s *rig.Suite) contestant {
	key := rig.Must(rsa.GenerateKey(rand.Reader, 2048))
	jwks := s.File("jwks.json", fmt.Sprintf(`{"keys":[{"kty":"RSA","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes())))
	var tokens []string
	for i := range callers {
		claims := jwt.MapClaims{"iss": "issuer", "aud": "app", "sub": fmt.Sprint("user", i), "exp": time.Now().Add(24 * time.Hour).Unix()}
		tokens = append(tokens, rig.Must(jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)))
	}
	return authenticating("Weir, RS256 JWTs", "jwt", fmt.Sprintf("auth: {jwt: {jwks: %q, issuer: issuer, audience: app}}", jwks), tokens)
}

func authenticating(name, kind, policy string, credentials []string) contestant {
	return contestant{name: name, command: weir(1, kind, policy), bearer: credentials[0], lua: fmt.Sprintf(`
local requests, turn = {}, 0
init = function()
  for i, credential in ipairs({"%s"}) do
    wrk.headers["Authorization"] = "Bearer " .. credential
    requests[i] = wrk.format()
  end
end
request = function()
  turn = turn %% #requests + 1
  return requests[turn]
end`, strings.Join(credentials, `", "`))}
}

