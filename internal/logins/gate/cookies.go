package gate

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/logins/challenge"
)

// answerHeader carries a program's answer to a challenge, on the login request itself.
const answerHeader = "X-Weir-Challenge"

// cookiePrefix begins the name of each of the gate's cookies.
const cookiePrefix = "weir_"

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
	return e.key.Tag("account", e.Guard.Fold(account))
}

// keepProof has the browser bring a solved challenge to its next attempt. The guard
// lets the proof be spent once, however often the cookie is sent.
func (q *loginRequest) keepProof(subject string, proof challenge.Proof) {
	sealed := q.key.SealText(subject, []byte(strconv.FormatInt(proof.Expires.Unix(), 10)+" "+proof.ID))
	q.setCookie(q.proofCookie, sealed, challenge.TTL)
}

// proof returns the id of a solved challenge that the request holds for an account, or "".
// It fails only if a hosted provider cannot say whether an answer is right.
func (q *loginRequest) proof(account string) (id string, err error) {
	if answer := q.r.Header.Get(answerHeader); answer != "" {
		proof, err := q.checkAnswer(q.subject(account), answer)
		if errors.Is(err, challenge.ErrUnavailable) {
			return "", err
		}
		return proof.ID, nil // without one, a new challenge follows
	}
	sealed := q.cookie(q.proofCookie)
	if sealed == "" {
		return "", nil
	}
	text, _, _ := q.key.OpenText(q.subject(account), sealed)
	until, id, _ := strings.Cut(string(text), " ")
	if expires, _ := strconv.ParseInt(until, 10, 64); q.gate.set.Now().Unix() >= expires {
		return "", nil
	}
	return id, nil
}

func (q *loginRequest) checkAnswer(subject, answer string) (challenge.Proof, error) {
	return q.CheckAnswer(q.r.Context(), challenge.Answer{Account: subject, Text: answer, Client: q.request.Addr, Host: q.request.Host})
}

// hasAppCookie reports whether a request holds anything that an app could read as its own cookie.
func hasAppCookie(header http.Header) bool {
	for pair := range strings.SplitSeq(strings.Join(header["Cookie"], ";"), ";") {
		pair = strings.TrimSpace(pair)
		if pair != "" && (!strings.HasPrefix(pair, cookiePrefix) || strings.ContainsFunc(pair, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' })) {
			return true
		}
	}
	return false
}
