package login

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/seal"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// Errors that callers tell apart with errors.Is. A store's own, such as
// weir.ErrUnavailable, are passed on.
var (
	// ErrRequest means that a request has no address, or too long a name.
	ErrRequest = errors.New("bad login request")
	// ErrToken means that an attempt's token or a pass is not one that this guard issued.
	ErrToken = errors.New("the token is damaged, or belongs to another login or secret")
	// ErrSpent means that an attempt was finished already, or a pass redeemed or
	// revoked, or that either has expired. Nothing changed.
	ErrSpent = errors.New("the token has been used or has expired")
)

// MaxAccountLength is the longest account name, in bytes.
const MaxAccountLength = 1024

// Options configures a [Guard]. With the zero value it lives in this process alone,
// and forgets its devices when the process ends.
type Options struct {
	// Store holds the guard's state. Guards with one name, store and secret act as one.
	Store weir.Store
	// Secret keys every hash and token: at least 16 random bytes. A Store needs one.
	Secret []byte
	// Policy replaces DefaultPolicy.
	Policy Policy
	// Shadow allows every attempt, and still learns devices and networks.
	Shadow bool
	// Fold maps the spellings that the app takes for one account to one name. The
	// guard's own folding of case, width, spaces and invisible characters follows it.
	Fold func(account string) string
	// OnAttack is called, from Finish, when an account is under attack.
	OnAttack func(Attack)
	// MemoryCap bounds each of the guard's tables in this process; 0 means 128 MiB.
	MemoryCap int64
}

// Attack says that an account has had Policy.AttackAfter recent failures.
type Attack struct {
	Login    string // the guard's name
	Account  string // as the client spelled it; it may not exist
	Failures int    // within Policy.FailureWindow
	Code     bool   // the last was a second-factor code, so the password is known
	At       time.Time
}

// Guard protects one login. It is safe for concurrent use, and needs no closing.
type Guard struct {
	name     string
	policy   Policy
	shadow   bool
	fold     func(string) string
	onAttack func(Attack)
	key      *seal.Key
	inMemory bool
	limits   [tableCount]*store.Limit
	// overflowLimits has the overflow tables, and slots their size; see overflow.go.
	overflowLimits [tableCount]*store.Limit
	slots          int64
	// unreserved is the strangers' budget without its reserve: the same usage, under
	// a smaller burst. The second is that of the overflow table.
	unreserved  [2]*store.Limit
	leaderLocks [256]sync.Mutex // by the first byte of a password's hash
	filled      [2]atomic.Int64 // see lastFull
}

// New returns the guard of that name. State and tokens belong to the name.
func New(name string, options Options) (*Guard, error) {
	g := &Guard{
		name:     name,
		policy:   cmp.Or(options.Policy, DefaultPolicy()),
		shadow:   options.Shadow,
		fold:     options.Fold,
		onAttack: options.OnAttack,
	}
	if options.Store == nil {
		options.Store = weir.NewMemoryStore(nil)
		if options.Secret == nil {
			options.Secret = []byte(rand.Text())
		}
	}
	_, g.inMemory = options.Store.(*memory.Store)
	if name == "" {
		return nil, errors.New(`a login needs a name, such as "app"`)
	}
	err := cmp.Or(g.policy.Validate(), checkSecret(options.Secret))
	if err == nil {
		g.key, err = seal.ForGuard(options.Secret, name)
	}
	if err == nil {
		err = g.bind(options.Store, options.MemoryCap)
	}
	if err != nil {
		return nil, fmt.Errorf("login %q: %w", name, err)
	}
	return g, nil
}

// Name returns the name that the guard was given.
func (g *Guard) Name() string { return g.name }

// Policy returns the numbers in force.
func (g *Guard) Policy() Policy { return g.policy }

// Request describes an attempt. Only Account and Address are needed.
type Request struct {
	// Account is the name as the client sent it, whether or not it exists.
	Account string
	// Address is the client's, after any trusted proxies.
	Address netip.Addr
	// Device is the last Result.Device that this client was given. A damaged or dead
	// one is ignored.
	Device string
	// Password lets the guard tell a repeated mistake from a new guess. Only a keyed
	// hash of it is kept.
	Password string

	// Challenge is the id of a challenge that the caller has verified as solved. The
	// guard sees to it that one id admits one attempt.
	Challenge string
	// Vouched says that the caller has verified a challenge, and that it was unused.
	Vouched bool

	// Basic marks a client that sends its password with every request. Credentials
	// that are in flight or were just verified then need no new reservation.
	Basic bool
	// Relayed marks an Address that may be an undeclared proxy's, shared by everyone.
	// A success does not make it a known network.
	Relayed bool
}

// Verdict is what to do with an attempt.
type Verdict string

// The verdicts. Check the password only after Allow.
const (
	Allow     Verdict = "allow"
	Wait      Verdict = "wait"      // nothing will do before RetryAfter
	Challenge Verdict = "challenge" // a solved challenge will do now; after RetryAfter, none is needed
)

// Lane is the budget that an attempt draws on.
type Lane string

// The lanes, in the order in which they are tried.
const (
	KnownDevice  Lane = "device"
	KnownNetwork Lane = "network"
	Stranger     Lane = "stranger"
)

// Reason names the rule behind a refusal.
type Reason string

// The reasons.
const (
	SourceDelayed Reason = "delay"   // this source's failures on this account
	AccountSpent  Reason = "account" // the account's budget, or the part that needs no challenge
	TooFast       Reason = "pace"    // Policy.StrangerPace, or parallel attempts from one source
	SourceSpent   Reason = "source"  // this source's failures on all accounts
	StalePassword Reason = "stale"   // a password already found wrong, repeated too soon
	TablesCrowded Reason = "crowded" // a flood has filled the strangers' tables, so they need a challenge
	TablesFull    Reason = "full"    // the guard has no room to count the attempt, even coarsely
)

// Decision is the guard's answer. Tell the client only the verdict and the waits: the
// rest is for logs and operators.
type Decision struct {
	Verdict    Verdict
	RetryAfter time.Duration
	// ChallengeFor is set on a Wait that a challenge will follow. It is the whole wait
	// of a client that solves none.
	ChallengeFor time.Duration
	Lane         Lane
	Reason       Reason
	// Shadowed is the refusal that shadow mode turned into Allow, or empty.
	Shadowed Verdict
	// Degraded means that a shared store was out, and this instance counted alone.
	Degraded bool
	// AskSecondFactor marks a stranger, or if Degraded anyone, at an account with many recent
	// failures. If the password is right, ask for more proof, and report SecondFactor.
	AskSecondFactor bool
}
