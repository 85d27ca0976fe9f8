package algo

// State is what a key has spent. Once Until has come, it means nothing spent.
//
//	sliding  Until is when the newest hit expires; Used is the cost of the hits kept
//	fixed    Until is the window's end; Used is the count
//	bucket   the bucket is full again Used ticks before Until, with Used < TicksPerMicro
type State struct {
	Until, Used int64
}

// Receipt identifies one charge, so that it can be given back. The zero Receipt
// gives nothing back. A receipt may be stored, and handed to another instance
// that shares the store; whoever holds it must see that it is used only once.
type Receipt struct {
	Cost int64
	// At is the time of a sliding hit, or else State.Until after the charge.
	At int64
	// Slack is a bucket's State.Used after the charge.
	Slack int64
	// Made is the time of a bucket's charge. Without it, a refund can be smaller.
	Made int64
	// Generation is the key's generation: a nonzero stamp that its state keeps until it is next
	// empty. A store ignores a receipt of another generation, so a reset voids it.
	Generation uint32
	// Origin is 0, or the instance that counted the charge by itself while Redis was out.
	// Only redisstore sets and reads it.
	Origin uint32
}

// Receipt describes a charge of cost that left the state at after.
func (r *Rule) Receipt(after State, now, cost int64, generation uint32) Receipt {
	receipt := Receipt{Cost: cost, At: after.Until, Generation: generation}
	switch r.Kind {
	case Sliding:
		receipt.At -= r.Window
	case Bucket:
		receipt.Slack, receipt.Made = after.Used, now
	case Fixed, Record:
	}
	return receipt
}

// Remaining returns the largest cost that fits now. The state must not be stale:
// either Until > now, or Used is 0.
func (r *Rule) Remaining(s State, now int64) int64 {
	if r.Kind == Bucket {
		return r.bucketTokens(s, now)
	}
	return max(r.Limit-s.Used, 0)
}

// Spend adds cost to a counter, which is a fixed window or a bucket. If the cost does not
// fit, the wait is how long it is until it would, and the state is in debt. Otherwise
// the wait is zero or less. It can also refuse for a log of one hit, or start an empty one.
func (r *Rule) Spend(s State, now, cost int64) (after State, wait int64) {
	if r.Kind == Bucket {
		after = r.bucketAdd(s, r.RefillTime(cost))
		return after, r.bucketWait(after, now)
	}
	if after = r.fixedAdd(s, now, cost); after.Used > r.Limit {
		wait = after.Until - now
	}
	return after, wait
}

// Fits reports whether cost can be spent now. A cost of 0 fits unless the key is in debt.
func (r *Rule) Fits(s State, now, cost int64) bool {
	if r.Kind == Bucket {
		return r.Wait(s, now, cost) <= 0
	}
	return s.Used+cost <= r.Limit
}

// Wait returns how long it is until need fits a counter, for a need above Remaining and
// at most Capacity. A log has Log.Wait.
func (r *Rule) Wait(s State, now, need int64) int64 {
	_, wait := r.Spend(s, now, need)
	return wait
}

// Credit takes cost off a counter, stopping at zero.
func (r *Rule) Credit(s State, now, cost int64) State {
	if r.Kind == Bucket {
		return r.bucketCredit(s, r.RefillTime(cost), now)
	}
	return fixedCredit(s, now, cost)
}
