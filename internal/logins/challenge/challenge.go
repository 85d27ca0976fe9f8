// Package challenge sets and checks the task that a suspicious login must pass:
// proof of work by ALTCHA's protocol, or a hosted CAPTCHA. It keeps no state. A
// right answer yields a Proof, and the login guard lets each Proof be spent once.
package challenge

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"time"

	altcha "github.com/altcha-org/altcha-lib-go"
)

// Life is how long a challenge may be answered, and its Proof used.
const Life = 5 * time.Minute

// MaxAnswer is the length of the longest answer that is looked at.
const MaxAnswer = 16 << 10

// Errors from Verify.
var (
	ErrRejected    = errors.New("the answer to the challenge is wrong, expired or for another account")
	ErrUnavailable = errors.New("the challenge provider did not answer")
)

// Settings chooses a kind of challenge. The zero value is the built-in proof of work.
type Settings struct {
	// Provider is altcha (the default), turnstile, hcaptcha or recaptcha.
	Provider string
	// Work is the most hashes that a proof of work takes; the mean is half of it.
	Work int64
	// SiteKey and Secret come from a hosted provider.
	SiteKey, Secret string
	// VerifyURL replaces a hosted provider's siteverify address.
	VerifyURL string
}

// Validate says what is wrong with the settings, and never repeats the secret.
func (s Settings) Validate() error {
	if s.Provider == "" || s.Provider == proofOfWork {
		switch {
		case s.SiteKey != "" || s.Secret != "" || s.VerifyURL != "":
			return errors.New("site_key, secret and verify_url need a hosted provider, such as provider: turnstile")
		case s.Work != 0 && (s.Work < minWork || s.Work > maxWork):
			return fmt.Errorf("work %d: use %d to %d hashes; the default is %d", s.Work, minWork, maxWork, defaultWork)
		}
		return nil
	}
	if _, known := providers[s.Provider]; !known {
		return fmt.Errorf("unknown provider %q: use altcha, turnstile, hcaptcha or recaptcha", s.Provider)
	}
	switch {
	case s.SiteKey == "" || s.Secret == "":
		return fmt.Errorf("%s needs a site_key and a secret, such as secret: ${CAPTCHA_SECRET}", s.Provider)
	case s.Work != 0:
		return fmt.Errorf("work is a setting of altcha, not of %s", s.Provider)
	case s.VerifyURL != "" && !isWebAddress(s.VerifyURL):
		return fmt.Errorf("verify_url %q: use an address such as %s", s.VerifyURL, providers[s.Provider].verifyURL)
	}
	return nil
}

func isWebAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// Challenge is what a client needs in order to answer. It is sent as JSON.
type Challenge struct {
	Provider string `json:"provider"`
	// SiteKey is for a hosted provider's widget.
	SiteKey string `json:"site_key,omitempty"`
	// Altcha is the puzzle, in the form that ALTCHA's widget and solvers take.
	Altcha *altcha.Challenge `json:"altcha,omitempty"`
}

// Proof stands for one solved challenge. Every spelling of one answer has one ID.
type Proof struct {
	ID      string
	Expires time.Time
}

// Challenger sets and checks the challenges of one login. It is safe for concurrent use.
type Challenger struct {
	settings Settings
	secret   []byte
	login    string
	now      func() time.Time
}

// New returns the Challenger for the login of that name. Instances that share the
// secret accept each other's challenges.
func New(settings Settings, secret []byte, login string, now func() time.Time) (*Challenger, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	if len(secret) == 0 {
		return nil, errors.New("challenges need a secret")
	}
	if settings.Provider == "" {
		settings.Provider = proofOfWork
	}
	if settings.Work == 0 {
		settings.Work = defaultWork
	}
	return &Challenger{settings, secret, login, now}, nil
}

// Issue returns a new challenge for an attempt on the account.
func (c *Challenger) Issue(account string) (Challenge, error) {
	if c.settings.Provider != proofOfWork {
		return Challenge{Provider: c.settings.Provider, SiteKey: c.settings.SiteKey}, nil
	}
	return c.issuePuzzle(account)
}

// Verify checks an answer that came from a client's address, which may be the zero
// Addr. Its errors match ErrRejected or ErrUnavailable.
func (c *Challenger) Verify(ctx context.Context, account, answer string, from netip.Addr) (Proof, error) {
	switch {
	case answer == "" || len(answer) > MaxAnswer:
		return Proof{}, ErrRejected
	case c.settings.Provider != proofOfWork:
		return c.askProvider(ctx, answer, from)
	}
	return c.verifyPuzzle(account, answer)
}
