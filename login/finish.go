package login

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/store"
)

// Outcome is what became of an attempt that was allowed.
type Outcome string

// The outcomes.
const (
	// Success is a complete login. It gives the reservation back, and makes the device
	// and the network known.
	Success Outcome = "success"
	// Failure is a password or code that was checked and is wrong, or a name that does
	// not exist.
	Failure Outcome = "failure"
	// SecondFactor is a right password with more proof to come. It gives the
	// reservation back and earns no trust.
	SecondFactor Outcome = "second_factor"
	// Neutral means that the client learned nothing about the password, as when the
	// user database was down. It gives the reservation back and earns no trust.
	Neutral Outcome = "neutral"
	// Unclear is an answer that the caller cannot read. It counts as a failure, but the
	// password is not remembered as wrong.
	Unclear Outcome = "unclear"
)

func (o Outcome) proves() bool { return o == Success || o == SecondFactor }

// Result is what a report changed.
type Result struct {
	// Device follows a Success. Have the client keep it, in an HttpOnly cookie say, in
	// place of the one it sent. It serves the last five accounts used on that device.
	// If it is empty, as for verified Basic credentials, the client keeps what it has.
	Device string
	// RetryAfter follows a Failure: the delay that it started for this source, or for
	// a stranger the account's own wait if that is longer. A challenge may come after it.
	RetryAfter time.Duration
}

// Finish reports the outcome of an attempt. The first report within
// Policy.AttemptLife counts, on whichever instance; any other gets [ErrSpent].
// After an error, the attempt may still count as a failure. A [Attempt.Verified]
// attempt has nothing to give back, so its reports are not counted.
func (a *Attempt) Finish(ctx context.Context, outcome Outcome) (Result, error) {
	switch {
	case !outcome.proves() && outcome != Failure && outcome != Neutral && outcome != Unclear:
		return Result{}, fmt.Errorf("%w: unknown outcome %q: use success, failure, second_factor, neutral or unclear", ErrRequest, outcome)
	case a.Verdict != Allow:
		return Result{}, fmt.Errorf("%w: the attempt was refused, so there is nothing to report", ErrRequest)
	case !a.open && (a.kind != shortcut || outcome != Failure):
		return Result{}, nil
	}
	// A client that hangs up must not turn its success into a failure.
	ctx = context.WithoutCancel(ctx)
	r := report{Attempt: a, outcome: outcome, b: a.guard.newBatch(a.keys), learn: true}
	defer r.b.release()
	r.b.overflow = a.overflow
	if err := r.send(ctx); err != nil {
		return Result{}, err
	}
	return r.result(), nil
}

// report is the third round trip.
type report struct {
	*Attempt
	outcome Outcome
	b       *batch
	// learn is false once a table has had no room for what the attempt would teach.
	learn bool
	// records and flight are what the store is expected to hold.
	records [2]string
	flight  string
}

func (r *report) send(ctx context.Context) error {
	for i := range r.claims {
		r.records[i] = r.claims[i].record
	}
	if r.basic && r.kind == guess {
		r.flight = r.ownInFlight().record()
	}
	for range maxRaces {
		r.b.reset()
		r.write()
		err := r.b.apply(ctx)
		switch {
		case errors.Is(err, store.ErrFull) && r.learn:
			r.learn = false
			continue
		case err != nil || r.b.Admitted:
			return err
		case !r.b.on[attempts.side(r.who)].Allowed:
			return ErrSpent
		}
		for i, c := range r.claims {
			r.records[i] = r.b.found(c.table)
		}
		r.flight = r.b.found(flights.side(r.who))
	}
	return fmt.Errorf("%w: other attempts from this source kept the report out", store.ErrUnavailable)
}

func (r *report) write() {
	b, p := r.b, &r.guard.policy
	if r.open {
		b.swap(attempts.side(r.who), present, "", 0)
	}
	refund := r.outcome.proves() || r.outcome == Neutral
	if r.basic {
		refund = r.settleBasic() && refund
	}
	for i := range r.claims {
		r.settleSource(i, refund)
	}
	if refund {
		for _, c := range r.charges {
			b.add(store.Refund, c.table).Receipt = c.receipt
		}
	} else if r.guard.onAttack != nil && len(r.charges) > 0 && r.failures >= p.AttackAfter {
		b.add(store.Try, alerts)
	}
	if !refund && r.isStrangersGuess() {
		b.read(strangerBudget, strangerPace)
	}
	if r.outcome == Success && r.learn {
		earned := trust{since: r.stamp}.record()
		if !r.relayed {
			b.put(networks, earned, p.NetworkLife)
		}
		if r.basic {
			b.put(verified, earned, p.BasicLife)
		}
	}
}

func (r *report) isStrangersGuess() bool { return r.kind == guess && r.who == Stranger }

// settleBasic ends or extends the shortcuts, and reports whether a refund is safe.
func (r *report) settleBasic() bool {
	b, p, inFlight := r.b, &r.guard.policy, flights.side(r.who)
	if r.outcome == Failure {
		b.put(verified, "", 0)
	}
	switch leads := r.kind == guess; {
	case r.outcome == Failure || leads && r.outcome.proves():
		b.put(inFlight, "", 0)
	case !leads:
	case r.outcome == Neutral && r.flight == r.ownInFlight().record():
		b.swap(inFlight, r.flight, "", 0)
	default:
		// A coalesced attempt may have had the password checked, so the leader's failure stands. In
		// return the password stays charged, and a valid client is not charged again.
		paid := ""
		if r.flight != "" && r.learn {
			paid = inFlightGuess{until: after(r.began, p.StaleLife), shared: true}.record()
		}
		b.swap(inFlight, r.flight, paid, p.StaleLife)
		return false
	}
	return true
}

func (r *report) settleSource(i int, refund bool) {
	c, p, password := &r.claims[i], &r.guard.policy, r.keys.part(byPassword)
	s := p.readSource(r.records[i], r.began)
	if refund {
		s.streak = c.giveBack(s.streak, r.outcome.proves() && c.table != strangerSources)
	}
	switch {
	case r.outcome.proves():
		s.forget(password)
	case r.outcome == Failure && r.hasPassword && i == 0 && r.learn && !r.overflow.tables.has(c.table):
		s.remember(wrongPassword{password, r.stamp}, p.StalePasswords)
	}
	next, ttl := p.sourceRecord(s, r.began)
	r.b.swap(c.table, r.records[i], next, ttl)
}

func (r *report) result() (result Result) {
	g, b := r.guard, r.b
	switch r.outcome {
	case Success:
		result.Device = g.newDevice(r.keys, trust{since: r.stamp}, r.others)
	case Failure, Unclear:
		for _, c := range r.claims {
			result.RetryAfter = max(result.RetryAfter, c.after.wait(b.Now))
		}
		if r.isStrangersGuess() {
			v := view{batch: b, policy: &g.policy, stranger: source{streak: r.claims[0].after}}
			result.RetryAfter = max(result.RetryAfter, v.accountGate().solved.wait)
		}
	}
	if alert := b.on[alerts]; alert != nil && alert.Allowed {
		g.onAttack(Attack{Login: g.name, Account: r.account, Failures: r.failures, Code: r.kind == code, At: time.UnixMicro(b.Now)})
	}
	return result
}
