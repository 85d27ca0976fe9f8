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
	"regexp"
	"time"
)

// TTL is how long a challenge may be answered, and its Proof used.
const TTL = 5 * time.Minute

// MaxAnswer is the length of the longest answer that is looked at.
const MaxAnswer = 16 << 10

// Errors from Check.
var (
	// ErrRejected is the client's fault.
	ErrRejected = errors.New("the answer to the challenge is wrong, expired or for another account")
	// ErrUnavailable is not: the provider is down, has failed, or refuses Weir's settings.
	ErrUnavailable = errors.New("the challenge provider could not check the answer")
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
	// Hostnames are the sites on which a hosted provider's widget may have been solved.
	// The default is the one in the Answer.
	Hostnames []string
	// Action is the label that a hosted provider's widget must have been given. By default,
	// DefaultAction passes and so does none, since not every widget takes one.
	Action string
}

// DefaultAction is the label of the widget on Weir's own page.
const DefaultAction = "login"

var (
	actionPattern   = regexp.MustCompile(`^[\w/-]{0,32}$`)
	hostnamePattern = regexp.MustCompile(`^[\w.-]+$`)
)

// Validate says what is wrong with the settings, and never repeats the secret.
func (s Settings) Validate() error {
	if s.Provider == "" || s.Provider == proofOfWork {
		switch {
		case s.SiteKey != "" || s.Secret != "" || s.VerifyURL != "" || s.Hostnames != nil || s.Action != "":
			return errors.New("site_key, secret, verify_url, hostnames and action need a hosted provider, such as provider: turnstile")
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
	case s.Action != "" && s.Provider == "hcaptcha":
		return errors.New("hcaptcha has no actions: leave action out")
	case !actionPattern.MatchString(s.Action):
		return fmt.Errorf("action %q: use up to 32 letters, digits, hyphens and underscores, such as login", s.Action)
	}
	for _, name := range s.Hostnames {
		if !hostnamePattern.MatchString(name) {
			return fmt.Errorf("hostname %q: use a whole name without a scheme or port, such as www.example.com", name)
		}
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
	// Action is the label to give that widget, as its data-action.
	Action string `json:"action,omitempty"`
	// Altcha is the proof of work.
	Altcha *Puzzle `json:"altcha,omitempty"`
}

// Answer is a client's answer to a challenge.
type Answer struct {
	// Account is the one that the challenge was issued for.
	Account string
	Text    string
	// Client is the address that the answer came from, if that is known.
	Client netip.Addr
	// Host is the site that the client is logging in to, with or without a port. If neither
	// it nor Settings.Hostnames is set, any site that the provider allows will do.
	Host string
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
		return Challenge{Provider: c.settings.Provider, SiteKey: c.settings.SiteKey, Action: c.action()}, nil
	}
	return c.issuePuzzle(account)
}

// Check returns the proof for a right answer. Its errors match ErrRejected or ErrUnavailable.
func (c *Challenger) Check(ctx context.Context, answer Answer) (Proof, error) {
	switch {
	case answer.Text == "" || len(answer.Text) > MaxAnswer:
		return Proof{}, ErrRejected
	case c.settings.Provider != proofOfWork:
		return c.askProvider(ctx, answer)
	}
	return c.verifyPuzzle(answer.Account, answer.Text)
}
