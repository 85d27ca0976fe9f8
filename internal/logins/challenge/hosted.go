package challenge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Widget is what a page needs in order to show a hosted provider's challenge.
type Widget struct {
	Script  string   // the address of the provider's script
	Class   string   // the class of the element that the script fills
	Field   string   // the form field in which it leaves the answer
	Origins []string // what a Content-Security-Policy must allow
}

var providers = map[string]struct {
	verifyURL string
	widget    Widget
}{
	"turnstile": {"https://challenges.cloudflare.com/turnstile/v0/siteverify", Widget{
		"https://challenges.cloudflare.com/turnstile/v0/api.js", "cf-turnstile", "cf-turnstile-response",
		[]string{"https://challenges.cloudflare.com"},
	}},
	"hcaptcha": {"https://api.hcaptcha.com/siteverify", Widget{
		"https://js.hcaptcha.com/1/api.js", "h-captcha", "h-captcha-response",
		[]string{"https://hcaptcha.com", "https://*.hcaptcha.com"},
	}},
	"recaptcha": {"https://www.google.com/recaptcha/api/siteverify", Widget{
		"https://www.google.com/recaptcha/api.js", "g-recaptcha", "g-recaptcha-response",
		[]string{"https://www.google.com/recaptcha/", "https://www.gstatic.com/recaptcha/", "https://recaptcha.google.com/recaptcha/"},
	}},
}

// Widget returns the hosted provider's widget, or the zero Widget for proof of work.
func (c *Challenger) Widget() Widget { return providers[c.settings.Provider].widget }

const (
	verifyTimeout = 5 * time.Second
	maxVerdict    = 64 << 10
	// minScore is the least that passes where reCAPTCHA rates a visitor from 0 to 1.
	minScore = 0.5
)

// verifyClient follows no redirect, which would carry the secret elsewhere.
var verifyClient = &http.Client{
	Timeout:       verifyTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// askProvider sends the siteverify form that all three providers share.
func (c *Challenger) askProvider(ctx context.Context, answer Answer) (Proof, error) {
	form := url.Values{"secret": {c.settings.Secret}, "response": {answer.Text}, "sitekey": {c.settings.SiteKey}}
	if answer.Client.IsValid() {
		form.Set("remoteip", answer.Client.String())
	}
	address := cmp.Or(c.settings.VerifyURL, providers[c.settings.Provider].verifyURL)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return Proof{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := verifyClient.Do(request)
	if err != nil {
		return Proof{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer response.Body.Close()

	var v verdict
	err = json.NewDecoder(io.LimitReader(response.Body, maxVerdict)).Decode(&v)
	switch status := response.StatusCode; {
	case err != nil || v.Success == nil || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return Proof{}, fmt.Errorf("%w: %s gave no verdict (status %d)", ErrUnavailable, address, status)
	case !*v.Success && slices.ContainsFunc(v.Codes, isProviderError):
		return Proof{}, fmt.Errorf("%w: %s said %.200q", ErrUnavailable, c.settings.Provider, strings.Join(v.Codes, ", "))
	case !*v.Success, c.settings.Provider == "recaptcha" && v.Score != nil && *v.Score < minScore:
		return Proof{}, ErrRejected
	case !c.acceptsHostname(v.Hostname, answer.Host):
		return Proof{}, fmt.Errorf("%w: it was solved on %.100q", ErrOtherSite, v.Hostname)
	case v.Action != c.settings.Action && v.Action != c.action():
		return Proof{}, fmt.Errorf("%w: it was solved for the action %.100q", ErrOtherSite, v.Action)
	}
	id := sha256.Sum256([]byte(answer.Text))
	return Proof{ID: hex.EncodeToString(id[:]), Expires: c.now().Add(TTL)}, nil
}

// ErrOtherSite is the ErrRejected for an answer that the provider accepts, but that was
// solved somewhere else. It is worth a warning, since a wrong setting causes it too.
var ErrOtherSite = fmt.Errorf("%w, site or action", ErrRejected)

// verdict is a provider's reply.
type verdict struct {
	Success  *bool    `json:"success"`
	Score    *float64 `json:"score"`
	Hostname string   `json:"hostname"`
	Action   string   `json:"action"`
	Codes    []string `json:"error-codes"`
}

// isProviderError reports whether an error code blames the provider, or the secret, site
// key or request that Weir sent it. The other codes blame the client's answer.
func isProviderError(code string) bool {
	return strings.Contains(code, "secret") || strings.Contains(code, "sitekey") || strings.Contains(code, "remoteip") ||
		slices.Contains([]string{"internal-error", "bad-request", "invalid-keys", "not-using-dummy-passcode"}, code)
}

// action is the label that a widget is given.
func (c *Challenger) action() string {
	if c.settings.Provider == "hcaptcha" {
		return ""
	}
	return cmp.Or(c.settings.Action, DefaultAction)
}

func (c *Challenger) acceptsHostname(solvedOn, requestHost string) bool {
	if c.settings.Provider == "hcaptcha" && solvedOn == "not-provided" { // it says this under load
		return true
	}
	is := func(name string) bool {
		return strings.EqualFold(strings.TrimSuffix(name, "."), strings.TrimSuffix(solvedOn, "."))
	}
	if len(c.settings.Hostnames) > 0 {
		return slices.ContainsFunc(c.settings.Hostnames, is)
	}
	return solvedOn == "" || requestHost == "" || is((&url.URL{Host: requestHost}).Hostname())
}
