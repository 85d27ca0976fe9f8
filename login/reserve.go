package login

import (
	"context"
	"time"

	"github.com/weir/weir/internal/store"
)

// reserveSerially lets one attempt at a time in this process reserve for a Basic password.
// On a cluster, the losers of that race would each hold budget for a moment, and valid
// requests that looked just then would be refused.
func (a *Attempt) reserveSerially(ctx context.Context, v *view, challenged bool) (bool, error) {
	if a.basic && a.kind == guess {
		lock := &a.guard.leaderLocks[a.keys[passwordAt]]
		waited := !lock.TryLock()
		if waited {
			lock.Lock()
		}
		defer lock.Unlock()
		if waited {
			return false, nil
		}
	}
	return a.reserve(ctx, v, challenged)
}

// reserve is the second round trip. It reports false if it lost a race.
func (a *Attempt) reserve(ctx context.Context, v *view, challenged bool) (bool, error) {
	p, b := v.policy, a.guard.newBatch(a.keys)
	defer b.release()
	b.overflow = a.overflow
	if a.kind == shortcut {
		a.queue(b, v)
		err := b.apply(ctx)
		return b.Admitted, err
	}
	a.claims = a.room.claims[:0]
	b.put(attempts.side(a.who), present, p.AttemptLife)
	if challenged && !v.request.Vouched {
		spendChallenge(b, a.who, p.ChallengeLife)
	}
	inFlight := flights.side(a.who)

	switch a.kind {
	case guess:
		a.takeLane(b, v, challenged)
		if a.basic {
			b.swap(inFlight, v.found(inFlight), a.ownInFlight().record(), p.AttemptLife)
		}
	case code:
		b.add(store.Take, deviceCodes.side(a.Lane))
	case repeat:
		s := v.own
		s.repeated = v.Now
		a.claim(b, v, sourceTable(a.who), s, s.streak)
	case coalesced:
		a.queue(b, v)
		f := readInFlight(v.found(inFlight))
		f.shared = true
		b.swap(inFlight, v.found(inFlight), f.record(), store.Micros(f.until-v.Now))
	}
	switch {
	case a.kind == repeat || a.kind == coalesced:
		b.read(failures)
	case a.Lane == Stranger && !a.overflow.tables.has(failures):
		b.add(store.Charge, failures)
	default: // strangers may have filled this table, and a Try does without room
		b.add(store.Try, failures)
	}
	b.keepChoice(v, a.Lane)

	if err := b.apply(ctx); err != nil || !b.Admitted {
		return false, err
	}
	a.open, a.Degraded, a.failures = true, a.Degraded || b.Degraded, used(b.on[failures])+v.otherFailures
	earlier := a.failures - int(b.on[failures].Receipt.Cost)
	a.AskSecondFactor = a.kind != code && p.suspects(a.Decision, earlier)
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
	a.eachSource(v, func(t table, s source) {
		before := s.streak
		s.streak = v.policy.Backoff.extend(before, v.Now, a.stamp)
		a.claim(b, v, t, s, before)
	})
	a.askBudgets(b, v, store.Take, challenged)
}

// queue passes the gates that takeLane would, and spends nothing. Without it, the right
// password in a burst of guesses would get in while all the others lost the race.
func (a *Attempt) queue(b *batch, v *view) {
	a.eachSource(v, func(t table, _ source) {
		b.swap(t, v.found(t), v.found(t), max(v.on[t].ResetAfter, time.Millisecond))
	})
	a.askBudgets(b, v, store.Need, false)
}

// eachSource visits the records that count a failure in the attempt's lane, its own first.
func (a *Attempt) eachSource(v *view, do func(table, source)) {
	do(sourceTable(a.who), v.own)
	if a.Lane == Stranger && a.who != Stranger {
		do(strangerSources, v.stranger)
	}
}

func (a *Attempt) askBudgets(b *batch, v *view, verb store.Verb, challenged bool) {
	if a.who == KnownDevice {
		b.add(verb, tokenBudget)
	}
	if a.Lane != Stranger {
		budget := deviceBudget
		if a.Lane == KnownNetwork {
			budget = networkBudget
		}
		if v.wait(budget) == 0 { // else a pass opened the lane
			b.add(verb, budget)
		}
		return
	}

	b.add(verb, strangerPace)
	if op := b.add(verb, strangerBudget); !challenged || !v.mayUseReserve() {
		op.Limit = a.guard.unreserved[bit(a.overflow.tables.has(strangerBudget))]
	}
	if v.wait(sourceBudget) == 0 {
		b.add(verb, sourceBudget)
	} else {
		b.add(verb, sourceCeiling)
	}
}

func (a *Attempt) claim(b *batch, v *view, t table, s source, before streak) {
	next, ttl := v.policy.sourceRecord(s, v.Now)
	b.swap(t, v.found(t), next, ttl)
	a.claims = append(a.claims, claim{t, next, before, s.streak})
}

// spendChallenge marks the challenge in the source's own table, if neither table has it.
func spendChallenge(b *batch, who Lane, ttl time.Duration) {
	for _, t := range [...]table{challenges, strangerChallenges} {
		if t == challenges.side(who) {
			b.swap(t, "", present, ttl)
		} else {
			b.swap(t, "", "", 0)
		}
	}
}

// ownInFlight is the record that the attempt leads, before any other shares it.
func (a *Attempt) ownInFlight() inFlightGuess {
	return inFlightGuess{leader: a.keys.part(byID), until: after(a.began, a.guard.policy.AttemptLife)}
}
