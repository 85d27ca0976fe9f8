package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

const (
	// maxRaces bounds how often a batch is tried again because another came first.
	maxRaces = 64
	// fullWait is how long a table that was found full is taken to be so.
	fullWait = time.Minute
	// fullMemory is how long after that no password is free.
	fullMemory = time.Hour
)

var errNoAddress = fmt.Errorf("%w: it needs the client's address, such as 192.0.2.1", ErrRequest)

// present is the record that only marks its key.
var present = record()

// Attempt is a decision, and if that is Allow, a reservation. Until it is finished,
// and for good if it never is, it counts as a failure.
type Attempt struct {
	Decision
	guard *Guard

	account string
	keys    keys
	others  string // the device's tokens for other accounts
	kind    kind
	who     Lane
	began   int64
	stamp   int64 // dates the trust that it earns
	// failures is the account's count, with this attempt.
	failures int
	// open means that the store holds the attempt's id, which the one report takes away.
	open                        bool
	hasPassword, basic, relayed bool

	overflow overflow
	claims   []claim
	charges  []charge
	room     struct {
		claims  [2]claim
		charges [4]charge
	}
}

// Account returns the name that the attempt was begun with.
func (a *Attempt) Account() string { return a.account }

// Verified reports whether these Basic credentials succeeded from this network within
// Policy.BasicLife. Such an attempt reserves nothing, and only its Failure has an effect.
func (a *Attempt) Verified() bool { return a.kind == shortcut }

// charge is one reservation on a budget.
type charge struct {
	table   table
	receipt algo.Receipt
}

// Begin decides whether a password may be checked, and if so reserves a failure on
// every budget that applies, all or nothing. A refusal costs nothing and never sleeps.
func (g *Guard) Begin(ctx context.Context, r Request) (*Attempt, error) {
	r.Basic = r.Basic && r.Password != ""
	return g.begin(ctx, &r, false)
}

// BeginCode is Begin for a second-factor code, after a right password. It reads the
// request's Account, Address, Device and Relayed. Its Success completes the login.
func (g *Guard) BeginCode(ctx context.Context, r Request) (*Attempt, error) {
	return g.begin(ctx, &Request{Account: r.Account, Address: r.Address, Device: r.Device, Relayed: r.Relayed}, true)
}

func (g *Guard) begin(ctx context.Context, r *Request, isCode bool) (*Attempt, error) {
	if !r.Address.IsValid() {
		return nil, errNoAddress
	}
	k, held, err := g.identify(r)
	if err != nil {
		return nil, err
	}
	a := &Attempt{
		guard: g, account: r.Account, keys: k, others: held.others,
		hasPassword: r.Password != "", basic: r.Basic, relayed: r.Relayed,
	}
	v := view{batch: g.newBatch(k), policy: &g.policy, request: r}
	defer v.release()

	err = a.admit(ctx, &v, held.trust, isCode)
	if errors.Is(err, store.ErrFull) && a.who == KnownDevice { // another lane may have room
		err = a.admit(ctx, &v, trust{}, isCode)
	}
	switch full, _ := errors.AsType[*store.LimitError](err); {
	case full != nil && errors.Is(err, store.ErrFull):
		a.refuse(cmp.Or(full.Wait, fullWait), TablesFull)
	case err != nil && g.shadow && ctx.Err() == nil:
		a.refuse(0, "")
		a.Degraded = true
	case err != nil:
		return nil, err
	}
	if g.shadow && a.Verdict != Allow {
		a.shadow(ctx, v.batch)
	}
	return a, nil
}

// admit judges what the store holds, and then reserves on condition that this has not
// changed in any way that matters. If it has, it starts again.
func (a *Attempt) admit(ctx context.Context, v *view, token trust, isCode bool) error {
	for range maxRaces {
		if err := v.load(ctx, token, isCode); err != nil {
			return err
		}
		var p plan
		if isCode {
			p = v.judgeCode()
		} else {
			p = v.judgePassword()
		}
		a.Decision, a.kind, a.who, a.began, a.stamp = p.Decision, p.kind, v.who, v.Now, v.history.stamp(v.Now)
		a.Degraded, a.overflow = v.Degraded, v.overflow
		a.basic = a.basic && !v.full.has(strangerFlights)
		if p.Verdict != Allow {
			return nil
		}
		reserved, err := a.reserveSerially(ctx, v, p.challenged)
		if errors.Is(err, store.ErrFull) {
			a.guard.lastFull(a.Lane).Store(a.began)
			if v.noteFull(err) {
				continue
			}
		}
		if reserved || err != nil {
			return err
		}
	}
	a.refuse(time.Second, TooFast)
	return nil
}

// lastFull holds when the strangers' lane, or a trusted one, last met a full table.
// Only this process's tables can fill, so no other instance needs to know.
func (g *Guard) lastFull(lane Lane) *atomic.Int64 { return &g.filled[bit(lane == Stranger)] }

func (g *Guard) wasFull(lane Lane, now int64) bool {
	last := g.lastFull(lane).Load()
	return last != 0 && now < after(last, fullMemory)
}

func (a *Attempt) refuse(wait time.Duration, reason Reason) {
	a.Verdict, a.RetryAfter, a.Reason = Wait, wait, reason
}

// shadow lets a refused attempt through. It reserves nothing, and can still earn trust.
func (a *Attempt) shadow(ctx context.Context, b *batch) {
	a.Verdict, a.Shadowed, a.kind, a.claims = Allow, a.Verdict, shadowed, nil
	if a.began != 0 {
		b.reset()
		b.put(attempts.side(a.who), present, a.guard.policy.AttemptLife)
		a.open = b.apply(ctx) == nil
	}
}
