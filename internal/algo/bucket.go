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

// bucketAdd spends the tokens whose refill time is given, whether or not they fit.
func (r *Rule) bucketAdd(s, refill State) State {
	s = State{s.Until + refill.Until, s.Used + refill.Used}
	if s.Used >= r.TicksPerMicro {
		s = State{s.Until - 1, s.Used - r.TicksPerMicro}
	}
	if s.Until >= MaxTime {
		return State{Until: MaxTime}
	}
	return s
}

// bucketWait returns how long it is until the bucket is out of debt. Given the
// result of bucketAdd, a wait of zero or less means that the cost fits.
func (r *Rule) bucketWait(s State, now int64) int64 {
	wait := s.Until - now - r.Full.Until
	if s.Used < r.Full.Used {
		wait++
	}
	return wait
}

// bucketTokens returns the whole tokens held, which in debt is 0.
func (r *Rule) bucketTokens(s State, now int64) int64 {
	if r.bucketWait(s, now) > 0 {
		return 0
	}
	if r.Reciprocal == 0 {
		level := r.bucketSub(r.Full, State{s.Until - now, s.Used})
		if level.Until <= 0 {
			return 0
		}
		tokens, _ := mulAddDiv(level.Until-1, r.TicksPerMicro, r.TicksPerMicro-level.Used, r.TicksPerToken)
		return tokens
	}
	// Multiplying in place of dividing saves a fifth of a decision.
	level := uint64((r.Full.Until-s.Until+now)*r.TicksPerMicro - r.Full.Used + s.Used)
	tokens, _ := bits.Mul64(level, r.Reciprocal) // right, or one too few
	if level-tokens*uint64(r.TicksPerToken) >= uint64(r.TicksPerToken) {
		tokens++
	}
	return int64(tokens)
}

// After reports whether one of a bucket's times is later than another.
func (s State) After(other State) bool {
	return s.Until > other.Until || s.Until == other.Until && s.Used < other.Used
}

func (r *Rule) bucketSub(a, b State) State {
	a = State{a.Until - b.Until, a.Used - b.Used}
	if a.Used < 0 {
		a = State{a.Until + 1, a.Used + r.TicksPerMicro}
	}
	return a
}

// bucketAdopt restates under r the tokens that a live bucket owes at another rate,
// rounded up to a tick.
func (r *Rule) bucketAdopt(s State, old Scale, now int64) State {
	perMicro, perToken := old.A, old.B
	tokens, oldTicks := mulAddDiv(s.Until-now-1, perMicro, perMicro-s.Used, perToken)
	ticks, _ := mulAddDiv(oldTicks, r.TicksPerToken, perToken-1, perToken)
	return r.bucketAdd(State{Until: now}, r.timeOf(tokens, ticks))
}

// bucketCredit puts back the tokens whose refill time is given, stopping at full.
func (r *Rule) bucketCredit(s, refill State, now int64) State {
	if s = r.bucketSub(s, refill); s.Until <= now {
		return State{Until: now}
	}
	return s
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
