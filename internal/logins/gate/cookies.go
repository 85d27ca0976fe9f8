package gate

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/logins/challenge"
)

// answerHeader carries a program's answer to a challenge, on the login request itself.
const answerHeader = "X-Weir-Challenge"

func (q *loginRequest) cookie(name string) string {
	if cookie, err := q.r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (q *loginRequest) setCookie(name, value string, ttl time.Duration) {
	http.SetCookie(q.w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(ttl / time.Second),
		HttpOnly: true, Secure: q.onHTTPS(), SameSite: http.SameSiteLaxMode,
	})
	q.w.Header().Set("Cache-Control", "no-store") // a shared cache would hand the cookie to others
}

func (q *loginRequest) onHTTPS() bool {
	if q.r.TLS != nil {
		return true
	}
	scheme, _, _ := strings.Cut(q.r.Header.Get("X-Forwarded-Proto"), ",")
	said := strings.EqualFold(scheme, "https") || strings.Contains(strings.ToLower(q.r.Header.Get("Forwarded")), "proto=https")
	return said && q.fromTrustedProxy()
}

// subject stands for an account in a challenge, so that no page holds a name.
func (e *loginEndpoint) subject(account string) string {
	return e.sealer.tag("account", e.Guard.Fold(account))
}

// keepProof has the browser bring a solved challenge to its next attempt. The guard
// lets the proof be spent once, however often the cookie is sent.
func (q *loginRequest) keepProof(subject string, proof challenge.Proof) {
	sealed := q.sealer.seal(subject, strconv.FormatInt(proof.Expires.Unix(), 10)+" "+proof.ID)
	q.setCookie(q.proofCookie, base64.RawURLEncoding.EncodeToString(sealed), challenge.Life)
}

// proof returns the id of a solved challenge that the request holds for an account, or "".
func (q *loginRequest) proof(account string) string {
	if answer := q.r.Header.Get(answerHeader); answer != "" {
		proof, _ := q.verify(q.subject(account), answer) // without one, a new challenge follows
		return proof.ID
	}
	sealed, err := base64.RawURLEncoding.DecodeString(q.cookie(q.proofCookie))
	if err != nil || len(sealed) == 0 {
		return ""
	}
	text, _ := q.sealer.open(q.subject(account), sealed)
	until, id, _ := strings.Cut(text, " ")
	if expires, err := strconv.ParseInt(until, 10, 64); err != nil || q.gate.set.Now().Unix() >= expires {
		return ""
	}
	return id
}
