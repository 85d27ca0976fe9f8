package demo

import (
	"crypto/rand"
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
	lastCode string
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

func (a *account) currentCode() (string, error) {
	return totp.GenerateCode(a.key.Secret(), time.Now())
}

// acceptsCode reports whether a code is right and is not the one that was last used.
func (a *account) acceptsCode(code string) bool {
	code = strings.ReplaceAll(code, " ", "")
	a.mu.Lock()
	defer a.mu.Unlock()
	if code == a.lastCode || !totp.Validate(code, a.key.Secret()) {
		return false
	}
	a.lastCode = code
	return true
}
