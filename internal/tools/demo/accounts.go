package demo

import (
	"crypto/rand"
	"crypto/subtle"
	"strings"
	"sync"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"
	"golang.org/x/crypto/bcrypt"
)

// The sample accounts. Bob also has a second factor.
const (
	alicePassword = "wonderland"
	bobPassword   = "can-we-fix-it"
)

type account struct {
	name string
	hash []byte
	key  *otp.Key // nil without a second factor

	mu       sync.Mutex
	usedUpTo time.Time // the start of the period whose code was last accepted
}

// accounts holds the users by name. The entry for "" has a password that nobody knows.
type accounts map[string]*account

func newAccounts(cost int) (accounts, error) {
	all := accounts{}
	for name, password := range map[string]string{"alice": alicePassword, "bob": bobPassword, "": rand.Text()} {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), cost)
		if err != nil {
			return nil, err
		}
		all[name] = &account{name: name, hash: hash}
	}
	var err error
	all["bob"].key, err = totp.Generate(totp.GenerateOpts{Issuer: "Weir demo", AccountName: "bob"})
	return all, err
}

// check returns the account if the password is right. An unknown name takes as long
// as a known one, so that the time does not tell which names exist.
func (all accounts) check(name, password string) *account {
	found, exists := all[name]
	if !exists {
		found = all[""]
	}
	if bcrypt.CompareHashAndPassword(found.hash, []byte(password)) != nil {
		return nil
	}
	return found
}

// codePeriod is how long one code is shown.
const codePeriod = 30 * time.Second

// codeAt returns the code to show, how long it is still shown, and whether it has been used.
func (a *account) codeAt(now time.Time) (code string, left time.Duration, used bool, err error) {
	start := now.Truncate(codePeriod)
	code, err = totp.GenerateCode(a.key.Secret(), start)
	a.mu.Lock()
	defer a.mu.Unlock()
	return code, start.Add(codePeriod).Sub(now), !start.After(a.usedUpTo), err
}

// acceptsCode takes the code of this period or of one beside it, as clocks differ. Once a
// code has been used, neither it nor an earlier one works again (RFC 6238, section 5.2).
func (a *account) acceptsCode(code string, now time.Time) bool {
	code = strings.ReplaceAll(code, " ", "")
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, offset := range []time.Duration{-codePeriod, 0, codePeriod} {
		start := now.Truncate(codePeriod).Add(offset)
		right, err := totp.GenerateCode(a.key.Secret(), start)
		if err == nil && start.After(a.usedUpTo) && subtle.ConstantTimeCompare([]byte(code), []byte(right)) == 1 {
			a.usedUpTo = start
			return true
		}
	}
	return false
}
