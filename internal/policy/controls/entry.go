package controls

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/clientip"
)

// Term is when and why an operator made a ban or an override.
type Term struct {
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// Until is zero for no end.
	Until time.Time `json:"until,omitzero"`
}

func (t *Term) inForce(now time.Time) bool { return t.Until.IsZero() || now.Before(t.Until) }

func (t *Term) outlasts(other *Term) bool {
	return !other.Until.IsZero() && (t.Until.IsZero() || t.Until.After(other.Until))
}

// Ban refuses every request from a range of addresses, or from a user.
type Ban struct {
	// Target is as ParseTarget spells it.
	Target string `json:"target"`
	Term
}

const userPrefix = "user:"

// ParseTarget reads an address, a range or user:NAME. It returns the target's one
// spelling, and its range, which for a user is not valid.
func ParseTarget(text string) (target string, network netip.Prefix, err error) {
	text = strings.TrimSpace(text)
	if user, ok := strings.CutPrefix(text, userPrefix); ok {
		if user = strings.TrimSpace(user); user == "" {
			return "", network, errors.New("user: needs a name, as in user:alice")
		}
		return userPrefix + user, network, nil
	}
	if network, err = clientip.ParseRange(strings.TrimPrefix(text, "ip:")); err != nil {
		return "", network, fmt.Errorf("%q is not an address, a range or a user: write one such as 192.0.2.7, 192.0.2.0/24 or user:alice", text)
	}
	if network.IsSingleIP() {
		return network.Addr().String(), network, nil
	}
	return network.String(), network, nil
}

// Override replaces a limit's numbers for one key.
type Override struct {
	Limit string `json:"limit"`
	// Key is for people to read. A key may be a credential, so it is found by its digest,
	// and whoever sets the override masks this text.
	Key string `json:"key"`
	// Rate is as the policy writes one, or "unlimited", or empty to keep the limit's own.
	Rate string `json:"rate,omitempty"`
	// Burst and InFlight are 0 where the override names none.
	Burst    int64 `json:"burst,omitempty"`
	InFlight int64 `json:"in_flight,omitempty"`
	Term

	rate   algo.Rate
	digest string
}

// Unlimited is the Rate of an override that lifts its limit.
const Unlimited = "unlimited"

// ParsedRate returns Rate, or the zero rate if it is empty or Unlimited.
func (o *Override) ParsedRate() algo.Rate { return o.rate }

func (o *Override) parseRate() (err error) {
	if o.Rate != "" && o.Rate != Unlimited {
		o.rate, err = algo.ParseRate(o.Rate)
	}
	return err
}

// entry is what one slot holds: a ban, an override, or after a removal neither.
type entry struct {
	// Change is the number of the change that wrote the slot.
	Change   int64     `json:"change"`
	Ban      *Ban      `json:"ban,omitempty"`
	Override *Override `json:"override,omitempty"`
	Digest   string    `json:"digest,omitempty"` // of the override's stored key
}

// identity tells entries apart. A new entry replaces the one with its identity.
type identity struct{ target, limit, digest string }

func (e *entry) identity() identity {
	switch {
	case e.Ban != nil:
		return identity{target: e.Ban.Target}
	case e.Override != nil:
		return identity{limit: e.Override.Limit, digest: e.Digest}
	}
	return identity{}
}

func (e *entry) term() *Term {
	switch {
	case e.Ban != nil:
		return &e.Ban.Term
	case e.Override != nil:
		return &e.Override.Term
	}
	return nil
}

func (e *entry) inForce(now time.Time) bool { return e.term() != nil && e.term().inForce(now) }

func digestOf(storedKey string) (digest [32]byte) {
	sum := sha256.Sum256([]byte(storedKey))
	hex.Encode(digest[:], sum[:len(digest)/2])
	return digest
}
