package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// AuthMethods is a set of ways to authenticate.
type AuthMethods uint8

// The ways to authenticate.
const (
	AuthAPIKey AuthMethods = 1 << iota
	AuthJWT
)

// Auth says how callers prove who they are, and how the upstream is told.
type Auth struct {
	APIKeys      []APIKey
	APIKeyHeader string // besides Authorization: Bearer
	JWT          *JWT
	// Claims names the claims that the rest of the policy reads. Only these are kept from a token.
	Claims []string

	UserHeader, TierHeader string // in canonical form
}

// APIKeyHashPrefix names the hash, and so the format, of a stored API key.
const APIKeyHashPrefix = "sha256:"

// APIKey is a key's hash, and whose it is.
type APIKey struct {
	Hash       [sha256.Size]byte
	User, Tier string
	Claims     map[string]string // stand in for a token's
}

// JWT says which tokens are good. It has exactly one of Secret, JWKS and JWKSURL.
type JWT struct {
	Secret  string
	JWKS    []byte // a file's contents
	JWKSAt  Position
	JWKSURL string

	Issuer               string
	Audiences            []string // a token must name one of them
	AudienceClaim        string
	Algorithms           []string
	UserClaim, TierClaim string
	Leeway               time.Duration
}

var (
	sharedKeyAlgorithms = []string{"HS256", "HS384", "HS512"}
	publicKeyAlgorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

func (a *Auth) read(n node) {
	taken := names{}
	readKeys := func(list node) { list.each(func(n node) { a.readAPIKey(n, taken) }) }
	n.fields(fields{
		"api_keys": readKeys,
		"api_keys_file": func(n node) {
			if path, data, ok := n.file(); ok {
				n.doc.parse(path, data, readKeys)
			}
		},
		"api_key_header": parsed(&a.APIKeyHeader, parseHeaderName),
		"user_header":    parsed(&a.UserHeader, parseHeaderName),
		"tier_header":    parsed(&a.TierHeader, parseHeaderName),
		"jwt":            func(n node) { a.JWT = readJWT(n) },
	})
}

func (a *Auth) readAPIKey(n node, taken names) {
	var key APIKey
	n.name = "an API key"
	n.fields(fields{
		"hash": parsed(&key.Hash, parseKeyHash),
		"user": parsed(&key.User, ParseIdentity),
		"tier": parsed(&key.Tier, ParseIdentity),
		"claims": func(n node) {
			key.Claims = map[string]string{}
			n.entries(func(name string, _, value node) {
				var text string
				parsed(&text, ParseIdentity)(value)
				key.Claims[name] = text
			})
		},
	}, "hash: and the value that weir api-key new prints", "user: alice")
	if key.Hash != [sha256.Size]byte{} {
		taken.claim(n, "the hash", hex.EncodeToString(key.Hash[:]))
	}
	a.APIKeys = append(a.APIKeys, key)
}

// parseKeyHash does not quote its input, which may be the key itself.
func parseKeyHash(text string) (hash [sha256.Size]byte, err error) {
	digits, prefixed := strings.CutPrefix(text, APIKeyHashPrefix)
	decoded, err := hex.DecodeString(digits)
	if err != nil || !prefixed || len(decoded) != len(hash) {
		return hash, errors.New("this is not a key's hash: use sha256: and 64 hex digits, as weir api-key new prints it")
	}
	return [sha256.Size]byte(decoded), nil
}

// ParseIdentity accepts a user, a tier or a claim that can travel in a header unchanged.
func ParseIdentity(text string) (string, error) {
	if text == "" || len(text) > 512 || !httpguts.ValidHeaderFieldValue(text) || strings.TrimSpace(text) != text {
		return "", fmt.Errorf("%q cannot go in a header: use 1 to 512 printable characters, such as alice", text)
	}
	return text, nil
}

func readJWT(n node) *JWT {
	j := &JWT{AudienceClaim: "aud", UserClaim: "sub", TierClaim: "tier"}
	var algorithms node
	found := n.fields(fields{
		"secret":         secret(&j.Secret, 32),
		"jwks":           j.readJWKS,
		"issuer":         text(&j.Issuer),
		"audience":       someOf(&j.Audiences, parseText),
		"audience_claim": text(&j.AudienceClaim),
		"algorithms":     keep(&algorithms),
		"user_claim":     text(&j.UserClaim),
		"tier_claim":     text(&j.TierClaim),
		"leeway":         span(&j.Leeway),
	}, "issuer: https://id.example.com", "audience: my-api")
	if found["secret"].present() == found["jwks"].present() {
		n.fail("jwt needs either jwks or secret", "write jwks: and a URL or a file, or secret: ${JWT_SECRET}")
	}
	allowed := publicKeyAlgorithms
	if found["secret"].present() {
		allowed = sharedKeyAlgorithms
	}
	if j.Algorithms = allowed; algorithms.present() {
		someOf(&j.Algorithms, func(text string) (string, error) {
			for _, name := range allowed {
				if strings.EqualFold(name, text) {
					return name, nil
				}
			}
			return "", fmt.Errorf("algorithm %q does not go with this kind of key: use one of %s", text, strings.Join(allowed, ", "))
		})(algorithms)
	}
	return j
}

func (j *JWT) readJWKS(n node) {
	source, ok := n.scalar()
	if !ok {
		return
	}
	if !strings.Contains(source, "://") {
		_, data, _ := n.file()
		j.JWKS, j.JWKSAt = []byte(decodeText(data)), n.position()
		return
	}
	u, err := url.Parse(source)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(net.JoinHostPort(u.Hostname(), "0"))) {
		n.fail("keys must come over https, or from this machine", "write a URL such as https://id.example.com/.well-known/jwks.json, or a file's path")
	}
	j.JWKSURL = source
}

// AuthMethods returns every way to authenticate that the policy describes or that a route asks for.
func (s *Settings) AuthMethods() (methods AuthMethods) {
	if len(s.Auth.APIKeys) > 0 {
		methods |= AuthAPIKey
	}
	if s.Auth.JWT != nil {
		methods |= AuthJWT
	}
	for i := range s.Routes {
		methods |= s.Routes[i].Auth
	}
	return methods
}

// readMethods reads a route's auth.
func (a *Auth) readMethods(list node) (methods AuthMethods) {
	if list.empty() {
		list.fail("auth has no value", "use api-key, jwt, [api-key, jwt] or none")
	}
	list.each(func(n node) {
		var name string
		switch oneOf(&name, "api-key", "jwt", "none")(n); name {
		case "api-key":
			methods |= AuthAPIKey
		case "jwt":
			methods |= AuthJWT
			if a.JWT == nil {
				n.fail("no tokens are described", "add auth: {jwt: {jwks: URL, issuer: NAME, audience: NAME}} at the top level")
			}
		case "none":
			if len(list.value.Content) > 1 {
				n.fail("a route either asks for a credential or does not", "use none alone, or leave it out")
			}
		}
	})
	return methods
}
