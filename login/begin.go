package login

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

const (
	// maxRaces bounds how often a batch is tried again because another came first.
	maxRaces = 64
	// fullWait is the wait stated when tables are full. Nobody knows the true one.
	fullWait = time.Minute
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

	claims  []claim
	charges []charge
	room    struct {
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

	switch err := a.admit(ctx, &v, held.trust, isCode); {
	case errors.Is(err, store.ErrFull):
		a.refuse(fullWait, TablesFull)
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
		if err := v.look(ctx, token, isCode); err != nil {
			return err
		}
		var p plan
		if isCode {
			p = v.judgeCode()
		} else {
			p = v.judgePassword()
		}
		a.Decision, a.kind, a.who, a.began, a.stamp = p.Decision, p.kind, v.who, v.Now, v.history.stamp(v.Now)
		a.Degraded = v.Degraded
		if p.Verdict != Allow || p.kind == shortcut {
			return nil
		}
		if reserved, err := a.reserve(ctx, v, p.challenged); reserved || err != nil {
			return err
		}
	}
	a.refuse(time.Second, TooFast)
	return nil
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

// reserve is the second round trip. It reports false if it lost a race.
func (a *Attempt) reserve(ctx context.Context, v *view, challenged bool) (bool, error) {
	p, b := v.policy, a.guard.newBatch(a.keys)
	defer b.release()
	a.claims = a.room.claims[:0]
	b.put(attempts.side(a.who), present, p.AttemptLife)
	inFlight := flights.side(a.who)

	switch a.kind {
	case guess:
		a.takeLane(b, v, challenged)
		if challenged && !v.request.Vouched {
			spendChallenge(b, a.who, p.ChallengeLife)
		}
		if a.basic {
			b.swap(inFlight, v.found(inFlight), a.ownFlight().record(), p.AttemptLife)
		}
	case code:
		b.add(store.Take, deviceCodes.side(a.Lane))
	case repeat:
		s := v.own
		s.repeated = v.Now
		a.claim(b, v, sourceTable(a.who), s, s.streak)
	case rider:
		f := readFlight(v.found(inFlight))
		f.ridden = true
		b.swap(inFlight, v.found(inFlight), f.record(), store.Micros(f.until-v.Now))
	}
	switch {
	case a.kind == repeat || a.kind == rider:
		b.read(failures)
	case a.Lane == Stranger:
		b.add(store.Charge, failures)
	default: // strangers may have filled this table, and a Try does without room
		b.add(store.Try, failures)
	}

	if err := b.apply(ctx); err != nil || !b.Admitted {
		return false, err
	}
	a.open, a.Degraded, a.failures = true, a.Degraded || b.Degraded, b.used(failures)
	earlier := a.failures - int(b.on[failures].Receipt.Cost)
	a.AskSecondFactor = a.kind != code && a.Lane == Stranger && earlier >= p.SecondFactorAfter
	a.charges = a.room.charges[:0]
	for t, op := range &b.on {
		if op != nil && op.Receipt.Cost > 0 {
			a.charges = append(a.charges, charge{table(t), op.Receipt})
		}
	}
	return true, nil
}

// takeLane counts a failure against the source and on its lane's budgets.
func (a *Attempt) takeLane(b *batch, v *view, challenged bool) {
	count := func(t table, s source) {
		before := s.streak
		s.streak = v.policy.Backoff.extend(before, v.Now, a.stamp)
		a.claim(b, v, t, s, before)
	}
	count(sourceTable(a.who), v.own)
	if a.who == KnownDevice {
		b.add(store.Take, tokenBudget)
	}
	if a.Lane != Stranger {
		budget := deviceBudget
		if a.Lane == KnownNetwork {
			budget = networkBudget
		}
		if v.wait(budget) == 0 { // else a pass opened the lane
			b.add(store.Take, budget)
		}
		return
	}

	if a.who != Stranger {
		count(strangerSources, v.stranger)
	}
	b.add(store.Take, strangerPace)
	if op := b.add(store.Take, strangerBudget); !challenged || !v.mayUseReserve() {
		op.Limit = a.guard.unreserved
	}
	if v.wait(sourceBudget) == 0 {
		b.add(store.Take, sourceBudget)
	} else {
		b.add(store.Take, sourceCeiling)
	}
}

func (a *Attempt) claim(b *batch, v *view, t table, s source, before streak) {
	next, life := v.policy.sourceRecord(s, v.Now)
	b.swap(t, v.found(t), next, life)
	a.claims = append(a.claims, claim{t, next, before, s.streak})
}

// spendChallenge marks the challenge in the source's own table, if neither table has it.
func spendChallenge(b *batch, who Lane, life time.Duration) {
	for _, t := range [...]table{challenges, strangerChallenges} {
		if t == challenges.side(who) {
			b.swap(t, "", present, life)
		} else {
			b.swap(t, "", "", 0)
		}
	}
}

// ownFlight is the flight that the attempt leads, before anything rides on it.
func (a *Attempt) ownFlight() flight {
	return flight{leader: a.keys.part(byID), until: after(a.began, a.guard.policy.AttemptLife)}
}
