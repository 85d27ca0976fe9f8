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

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life / time.Second),
		HttpOnly: true, Secure: v.onHTTPS(), SameSite: http.SameSiteLaxMode,
	})
	v.w.Header().Set("Cache-Control", "no-store") // a shared cache would hand the cookie to others
}

func (v *visit) onHTTPS() bool {
	if v.r.TLS != nil {
		return true
	}
	scheme, _, _ := strings.Cut(v.r.Header.Get("X-Forwarded-Proto"), ",")
	said := strings.EqualFold(scheme, "https") || strings.Contains(strings.ToLower(v.r.Header.Get("Forwarded")), "proto=https")
	return said && v.fromTrustedProxy()
}

// subject stands for an account in a challenge, so that no page holds a name.
func (d *door) subject(account string) string { return d.sealer.tag("account", d.Guard.Fold(account)) }

// keepProof has the browser bring a solved challenge to its next attempt. The guard
// lets the proof be spent once, however often the cookie is sent.
func (v *visit) keepProof(subject string, proof challenge.Proof) {
	sealed := v.sealer.seal(subject, strconv.FormatInt(proof.Expires.Unix(), 10)+" "+proof.ID)
	v.setCookie(v.proofCookie, base64.RawURLEncoding.EncodeToString(sealed), challenge.Life)
}

// proof returns the id of a solved challenge that the request holds for an account, or "".
func (v *visit) proof(account string) string {
	if answer := v.r.Header.Get(answerHeader); answer != "" {
		proof, _ := v.verify(v.subject(account), answer) // without one, a new challenge follows
		return proof.ID
	}
	sealed, err := base64.RawURLEncoding.DecodeString(v.cookie(v.proofCookie))
	if err != nil || len(sealed) == 0 {
		return ""
	}
	text, _ := v.sealer.open(v.subject(account), sealed)
	until, id, _ := strings.Cut(text, " ")
	if expires, err := strconv.ParseInt(until, 10, 64); err != nil || v.gate.set.Now().Unix() >= expires {
		return ""
	}
	return id
}
