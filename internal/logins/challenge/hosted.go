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
	"net/netip"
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
func (c *Challenger) askProvider(ctx context.Context, answer string, from netip.Addr) (Proof, error) {
	form := url.Values{"secret": {c.settings.Secret}, "response": {answer}, "sitekey": {c.settings.SiteKey}}
	if from.IsValid() {
		form.Set("remoteip", from.String())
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

	var verdict struct {
		Success *bool    `json:"success"`
		Score   *float64 `json:"score"`
		Codes   []string `json:"error-codes"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxVerdict)).Decode(&verdict)
	switch {
	case err != nil || verdict.Success == nil || response.StatusCode >= http.StatusInternalServerError:
		return Proof{}, fmt.Errorf("%w: %s gave no verdict (status %d)", ErrUnavailable, address, response.StatusCode)
	case slices.Contains(verdict.Codes, "invalid-input-secret"):
		return Proof{}, fmt.Errorf("%w: %s does not accept the secret", ErrUnavailable, c.settings.Provider)
	case !*verdict.Success, c.settings.Provider == "recaptcha" && verdict.Score != nil && *verdict.Score < minScore:
		return Proof{}, ErrRejected
	}
	id := sha256.Sum256([]byte(answer))
	return Proof{ID: hex.EncodeToString(id[:]), Expires: c.now().Add(Life)}, nil
}
