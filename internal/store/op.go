package store

import (
	"time"

	"github.com/weir/weir/internal/algo"
)

// Verb is what a step does. Take, Need and Swap are gates: if one of them fails,
// no step of the batch takes effect. The steps still report what they found.
type Verb uint8

// Verbs on limits, then verbs on records.
const (
	Take   Verb = iota // gate: Cost must fit; spends it
	Need               // gate: Cost must fit; spends nothing
	Try                // spends Cost if it fits, and refuses nothing: shadow mode
	Peek               // says whether Cost fits, and changes nothing
	Charge             // spends Cost, even into debt
	Refund             // gives back the charge that Receipt names
	Credit             // takes Cost off the latest usage, stopping at zero
	Reset              // forgets the key
	Renew              // sliding only: a Refund and then a Charge, which extends a lease

	Get  // reads a record
	Put  // writes Value for TTL; an empty Value deletes
	Swap // gate: the record must be Old (empty for none); then does a Put
)

// Gates reports whether a step that is not allowed refuses its batch.
func (v Verb) Gates() bool { return v == Take || v == Need || v == Swap }

// Spends reports whether a step can add to a key's usage.
func (v Verb) Spends() bool { return v == Take || v == Try || v == Charge || v == Renew }

// UsesReceipt reports whether a step reads its Receipt.
func (v Verb) UsesReceipt() bool { return v == Refund || v == Renew }

// Asks reports whether a step asks if its cost fits, and so can be told to wait.
func (v Verb) Asks() bool { return v <= Peek }

// Reads reports whether a step never changes anything.
func (v Verb) Reads() bool { return v == Peek || v == Get }

// Bounds on a batch.
const (
	MaxOps      = 256
	MaxValueLen = 256
)

// Op is one step of a batch.
type Op struct {
	Limit *Limit
	Key   string
	Verb  Verb
	Final bool  // no refund will follow, so the store may leave Receipt out
	Cost  int64 // from 0 to algo.MaxCount; 0 fits unless the key is in debt

	// Receipt is read by Refund and Renew. The verbs that spend set it, to the zero Receipt
	// if they spent nothing; so a Take becomes its own refund by a change of Verb.
	Receipt algo.Receipt

	Old, Value string
	TTL        time.Duration

	Result
}

// Amend turns a step that spent into the one step that corrects it to its true cost, and
// reports whether there is anything to correct. A smaller cost refunds the difference, and
// the rest stays counted from when it was spent. A larger one charges the difference now.
func (op *Op) Amend(cost int64) bool {
	difference := cost - op.Receipt.Cost
	if difference > 0 {
		op.Verb, op.Cost = Charge, difference
	} else {
		op.Verb, op.Cost, op.Receipt.Cost = Refund, 0, -difference
	}
	return difference != 0
}

// Result is what a step found and left.
type Result struct {
	// Allowed says whether the cost fitted, a Swap found Old, or a Renew found its lease
	// still held. For Refund, Credit, Reset, Get and Put it is true.
	Allowed bool
	// Remaining is the largest cost that fits after the batch.
	Remaining int64
	// Wait is, for a step that asked and was not allowed, the time until its cost
	// fits (0 if it never can). Otherwise it is the time until Remaining grows.
	Wait time.Duration
	// ResetAfter is the time until the key has its whole allowance, or the record expires.
	ResetAfter time.Duration
	// Found is the record as it was before the batch; empty for none.
	Found string
}

// RetryAfter is Wait for a step that was not allowed, and otherwise 0.
func (r *Result) RetryAfter() time.Duration {
	if r.Allowed {
		return 0
	}
	return r.Wait
}

// Awaited returns the cost that a step's Wait is for, given its Allowed and
// Remaining, and whether there is anything to wait for.
func (op *Op) Awaited() (cost int64, waits bool) {
	cost = op.Remaining + 1
	if !op.Allowed && op.Verb.Asks() {
		cost = op.Cost
	}
	return cost, cost <= op.Limit.Rule.Capacity
}

// Settle derives a limit's Result from the state that the batch left. For a sliding
// log it leaves Wait to the store, which has the hits: see Awaited.
func (op *Op) Settle(allowed bool, after algo.State, now int64) {
	rule := &op.Limit.Rule
	op.Allowed, op.Remaining, op.Wait, op.ResetAfter, op.Found = allowed, rule.Remaining(after, now), 0, Micros(after.Until-now), ""
	if cost, waits := op.Awaited(); waits && rule.Kind != algo.Sliding {
		op.Wait = Micros(rule.Wait(after, now, cost))
	}
}

// Micros converts a store's length of time.
func Micros(n int64) time.Duration { return time.Duration(n) * time.Microsecond }

// Seconds rounds a wait up to whole seconds, as every header and JSON answer does.
func Seconds(wait time.Duration) int64 { return int64((wait + time.Second - 1) / time.Second) }

// Stricter reports whether r rather than other should speak for a batch: a refusal
// before a pass, the longer of two waits, the smaller of two remainders.
func (r *Result) Stricter(other *Result) bool {
	switch {
	case r.Allowed != other.Allowed:
		return !r.Allowed
	case r.Allowed && r.Remaining != other.Remaining:
		return r.Remaining < other.Remaining
	}
	return r.Wait > other.Wait
}

// Decider returns the strictest step on a limit that is not a Try, or nil.
func Decider(ops []Op) *Op {
	var decider *Op
	for i := range ops {
		if op := &ops[i]; op.Verb != Try && op.Verb < Get && (decider == nil || op.Stricter(&decider.Result)) {
			decider = op
		}
	}
	return decider
}
