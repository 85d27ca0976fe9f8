package algo

import "math/bits"

// The token bucket stores the exact moment at which it will be full again.
// Spending moves that moment later by the cost's refill time, and is admitted
// while the moment stays at most Full ahead of now. A length of time has the same
// form as a moment: Until microseconds less Used ticks. An empty state is
// State{Until: now}.

// RefillTime returns how long the bucket takes to gain tokens.
func (r *Rule) RefillTime(tokens int64) State {
	if tokens == 1 {
		return r.Token
	}
	return r.timeOf(tokens, 0)
}

// timeOf returns the time of some tokens and some ticks, saturating.
func (r *Rule) timeOf(tokens, ticks int64) State {
	micros, rest := mulAddDiv(tokens, r.TicksPerToken, ticks, r.TicksPerMicro)
	if rest == 0 {
		return State{Until: micros}
	}
	return State{micros + 1, r.TicksPerMicro - rest}
}

// BucketAdd spends the tokens whose refill time is given, whether or not they fit.
func (r *Rule) BucketAdd(s, refill State) State {
	s = State{s.Until + refill.Until, s.Used + refill.Used}
	if s.Used >= r.TicksPerMicro {
		s = State{s.Until - 1, s.Used - r.TicksPerMicro}
	}
	if s.Until >= MaxTime {
		return State{Until: MaxTime}
	}
	return s
}

// BucketWait returns how long it is until the bucket is out of debt. Given the
// result of BucketAdd, a wait of zero or less means that the cost fits.
func (r *Rule) BucketWait(s State, now int64) int64 {
	wait := s.Until - now - r.Full.Until
	if s.Used < r.Full.Used {
		wait++
	}
	return wait
}

// BucketTokens returns the whole tokens held, which in debt is 0.
func (r *Rule) BucketTokens(s State, now int64) int64 {
	level := r.bucketSub(r.Full, State{s.Until - now, s.Used})
	if level.Until <= 0 {
		return 0
	}
	tokens, _ := mulAddDiv(level.Until-1, r.TicksPerMicro, r.TicksPerMicro-level.Used, r.TicksPerToken)
	return tokens
}

// QuickTokens is BucketTokens for a bucket that is not in debt, under a rule that has a
// Reciprocal. It multiplies in place of dividing, which saves a fifth of a decision.
func (r *Rule) QuickTokens(s State, now int64) int64 {
	level := uint64((r.Full.Until-s.Until+now)*r.TicksPerMicro - r.Full.Used + s.Used)
	tokens, _ := bits.Mul64(level, r.Reciprocal) // right, or one too few
	if level-tokens*uint64(r.TicksPerToken) >= uint64(r.TicksPerToken) {
		tokens++
	}
	return int64(tokens)
}

func (r *Rule) bucketSub(a, b State) State {
	a = State{a.Until - b.Until, a.Used - b.Used}
	if a.Used < 0 {
		a = State{a.Until + 1, a.Used + r.TicksPerMicro}
	}
	return a
}

// BucketAdopt restates under r the tokens that a live bucket owes under the rule
// old, rounded up to a tick.
func (r *Rule) BucketAdopt(s State, old *Rule, now int64) State {
	if old.TicksPerMicro == r.TicksPerMicro && old.TicksPerToken == r.TicksPerToken {
		return s
	}
	tokens, oldTicks := mulAddDiv(s.Until-now-1, old.TicksPerMicro, old.TicksPerMicro-s.Used, old.TicksPerToken)
	ticks, _ := mulAddDiv(oldTicks, r.TicksPerToken, old.TicksPerToken-1, old.TicksPerToken)
	return r.BucketAdd(State{Until: now}, r.timeOf(tokens, ticks))
}

// BucketCredit puts back the tokens whose refill time is given, stopping at full.
func (r *Rule) BucketCredit(s, refill State, now int64) State {
	if s = r.bucketSub(s, refill); s.Until <= now {
		return State{Until: now}
	}
	return s
}

// BucketRefund puts back the part of a charge that has not refilled. Charges
// refill in the order in which they were made.
func (r *Rule) BucketRefund(s State, receipt Receipt, now int64) State {
	owed := State{receipt.At - now, min(receipt.Slack, r.TicksPerMicro-1)}
	if owed.Until <= 0 {
		return s
	}
	if whole := r.RefillTime(receipt.Cost); r.bucketSub(owed, whole).Until > 0 {
		owed = whole
	}
	return r.BucketCredit(s, owed, now)
}

// mulAddDiv returns the quotient and remainder of (a*b + c) / d without overflow,
// for operands that are not negative. From MaxTime up it returns (MaxTime, 0).
func mulAddDiv(a, b, c, d int64) (quotient, remainder int64) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	lo, carry := bits.Add64(lo, uint64(c), 0)
	if hi += carry; hi < uint64(d) {
		if q, rest := bits.Div64(hi, lo, uint64(d)); q < MaxTime {
			return int64(q), int64(rest)
		}
	}
	return MaxTime, 0
}
