package login

import (
	"time"

	"github.com/weir/weir/internal/store"
)

// hold is a wait and the rule behind it. With no wait, it holds nothing up.
type hold struct {
	wait   time.Duration
	reason Reason
}

func longer(a, b hold) hold {
	if b.wait > a.wait {
		return b
	}
	return a
}

// gate says when an attempt may pass: with a solved challenge, and without one.
type gate struct {
	solved, plain hold
}

// and is the gate that is open when both are.
func (g gate) and(other gate) gate {
	return gate{longer(g.solved, other.solved), longer(g.plain, other.plain)}
}

// closedFor is a gate that no challenge opens.
func closedFor(wait time.Duration, reason Reason) gate {
	return gate{hold{wait, reason}, hold{wait, reason}}
}

// choice is the best way in so far, among lanes that are offered in order.
type choice struct {
	gate
	solvedLane, plainLane Lane
}

func (c *choice) offer(lane Lane, g gate) {
	if c.solvedLane == "" || g.solved.wait < c.solved.wait {
		c.solvedLane, c.solved = lane, g.solved
	}
	if c.plainLane == "" || g.plain.wait < c.plain.wait {
		c.plainLane, c.plain = lane, g.plain
	}
}

// decide also reports whether the attempt relies on its challenge.
func (c *choice) decide(solved bool) (d Decision, challenged bool) {
	switch {
	case c.plain.wait == 0:
		return Decision{Verdict: Allow, Lane: c.plainLane}, false
	case c.solved.wait > 0:
		d = Decision{Verdict: Wait, RetryAfter: c.solved.wait, Lane: c.solvedLane, Reason: c.solved.reason}
		if c.plain.wait > c.solved.wait {
			d.ChallengeFor = c.plain.wait
		}
		return d, false
	case solved:
		return Decision{Verdict: Allow, Lane: c.solvedLane}, true
	}
	return Decision{Verdict: Challenge, RetryAfter: c.plain.wait, Lane: c.solvedLane, Reason: c.plain.reason}, false
}

// kind is the way in which an attempt is admitted.
type kind uint8

const (
	guess     kind = iota // reserves on its lane's budgets
	code                  // reserves on a budget for codes
	repeat                // a password that this source has had reported wrong
	coalesced             // Basic credentials in flight
	shortcut              // Basic credentials just verified from this network
	shadowed              // refused, but for shadow mode
)

// plan is a decision, and how to carry it out.
type plan struct {
	Decision
	kind       kind
	challenged bool
}

// judgePassword is the policy for passwords.
func (v *view) judgePassword() (p plan) {
	var c choice
	if v.device.since != 0 {
		c.offer(KnownDevice, v.trustedGate(v.device, deviceBudget))
	}
	if !v.deviceHasRoom() {
		if v.network.since != 0 {
			c.offer(KnownNetwork, v.trustedGate(v.network, networkBudget))
		}
		c.offer(Stranger, v.strangerGate())
	}
	c.gate = c.and(v.sourceGate(v.own.streak))
	p.Decision, p.challenged = c.decide(v.solved())

	// A password is free only where any other would be let through too. Else it would
	// stand out, and each refusal would be a guess that cost nothing.
	if v.request.Password == "" || v.guard.wasFull(p.Lane, v.Now) {
		return p
	}
	if v.request.Basic && p.Verdict == Allow && !p.challenged {
		if readTrust(v.found(verified)).holds(v.history, v.Now, v.policy.BasicLife) {
			p.kind = shortcut
			return p
		}
		if readInFlight(v.found(flights.side(v.who))).until > v.Now {
			p.kind = coalesced
			return p
		}
	}
	// The one exception is the short delay that the stale passwords themselves earned.
	ownDelay := p.Verdict == Wait && p.RetryAfter <= v.own.wait(v.Now) && v.own.count <= int64(len(v.own.wrong))
	if (p.Verdict == Allow || ownDelay) && v.own.knowsWrong(v.keys.part(byPassword)) {
		if wait := store.Micros(after(v.own.repeated, v.policy.StaleEvery) - v.Now); wait > 0 {
			return plan{Decision: Decision{Verdict: Wait, RetryAfter: wait, Lane: v.who, Reason: StalePassword}}
		}
		return plan{Decision{Verdict: Allow, Lane: v.who}, repeat, p.challenged}
	}
	return p
}

// judgeCode is the policy for second-factor codes.
func (v *view) judgeCode() plan {
	var c choice
	if v.device.since != 0 {
		c.offer(KnownDevice, closedFor(v.wait(deviceCodes), AccountSpent))
	}
	c.offer(Stranger, closedFor(v.wait(strangerCodes), AccountSpent))
	d, _ := c.decide(false)
	return plan{Decision: d, kind: code}
}

// sourceGate is the doubling delay, and the longer one for a source that solves no challenge.
func (v *view) sourceGate(s streak) gate {
	g := closedFor(s.wait(v.Now), SourceDelayed)
	p := v.policy
	unsolved := Backoff{After: p.ChallengeAfter, First: p.ChallengeWait, Max: max(p.ChallengeWait, p.Backoff.Max)}
	if wait := min(unsolved.Wait(int(s.count)), p.Backoff.Forget); wait > 0 {
		g.plain.wait = max(g.plain.wait, store.Micros(s.last-v.Now)+wait)
	}
	return g
}

// trustedGate is a trusted lane's budget. A fresh pass gets by an empty one, which is
// when passes are needed most.
func (v *view) trustedGate(t trust, budget table) gate {
	if t.byPass && v.Now < after(t.since, v.policy.PassLife) && v.own.count < int64(v.policy.PassFailures) {
		return gate{}
	}
	return closedFor(v.wait(budget), AccountSpent)
}

func (v *view) strangerGate() gate {
	return v.sourceGate(v.stranger.streak).and(v.accountGate()).and(v.addressGate()).and(v.overflowGate())
}

// addressGate is a stranger's budget across all accounts.
func (v *view) addressGate() gate {
	return gate{
		hold{min(v.wait(sourceBudget), v.wait(sourceCeiling)), SourceSpent},
		hold{v.wait(sourceBudget), SourceSpent},
	}
}

// accountGate is the account's budget for strangers, with its reserve, and their pace.
func (v *view) accountGate() gate {
	p := v.policy
	// A budget is one try short of spent when it is Burst-1 refills from full.
	unreserved := max(v.on[strangerBudget].ResetAfter-time.Duration(p.Strangers.Burst-p.Reserve-1)*p.Strangers.Every, 0)
	reserved := v.wait(strangerBudget)
	if !v.mayUseReserve() {
		reserved = min(unreserved, max(reserved, p.Backoff.forgottenIn(v.stranger.streak, v.Now)))
	}
	return gate{hold{reserved, AccountSpent}, hold{unreserved, AccountSpent}}.and(closedFor(v.wait(strangerPace), TooFast))
}

func (v *view) mayUseReserve() bool { return v.stranger.count < int64(v.policy.ReserveCutoff) }

// suspects reports whether a right password calls for more proof. In an outage that
// goes for known devices too, since this instance may have missed a revocation.
func (p *Policy) suspects(d Decision, failures int) bool {
	return (d.Lane == Stranger || d.Degraded) && failures >= p.SecondFactorAfter
}
