package redisstore

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

const (
	// A refusal is repeated for at most refusalTTL from when Redis was asked, which bounds how
	// long another instance's reset or refund goes unseen. After refreshAfter, one caller asks
	// Redis again while the others are still answered here.
	refusalTTL, refreshAfter = 240 * time.Millisecond, 200 * time.Millisecond
	// These bound the cache's memory, to about 4 MB for decisions on one limit and 16 MB at worst.
	refusalSlots, maxCachedOps, versionSlots = 1 << 14, 8, 1 << 15
)

// refusalCache answers repeats of a decision that Redis has just refused, so that a flood from
// a blocked key never reaches Redis. It admits nothing. It is safe for concurrent use.
type refusalCache struct {
	seed  maphash.Seed
	epoch time.Time
	slots [refusalSlots]atomic.Pointer[refusal]
	// versions count this store's changes to keys, by hash. A change voids the key's refusals.
	versions [versionSlots]atomic.Uint32
}

// refusal is Redis's answer to one batch. Its times are since the cache's epoch.
type refusal struct {
	fingerprint              uint64
	steps                    []refusedStep
	now                      int64 // Redis's
	asked, answered, expires time.Duration
	refreshing               atomic.Bool
}

type refusedStep struct {
	limit   *store.Limit
	result  store.Result
	watched bool // a change to its key voids the refusal
	version uint32
}

// query is a batch as the cache sees it, just before Redis is asked.
type query struct {
	cacheable   bool
	fingerprint uint64
	asked       time.Duration
	slots       [maxCachedOps]uint16 // in versions
	versions    [maxCachedOps]uint32
}

func newRefusalCache() *refusalCache {
	return &refusalCache{seed: maphash.MakeSeed(), epoch: time.Now()}
}

// keyHash is the same for all the limits that share a key in Redis.
func (c *refusalCache) keyHash(op *store.Op) uint64 {
	return maphash.String(c.seed, op.Key) ^ maphash.String(c.seed, op.Limit.Handle.(*handle).id)
}

// requiresAbsence reports whether an op is a gate that only wants there to be no record, such as a ban.
func requiresAbsence(op *store.Op) bool {
	return op.Verb == store.Swap && op.Old == "" && op.Value == ""
}

// describe fills in a query. A batch is cacheable if it only asks for room in limits, and for
// records to be absent.
func (c *refusalCache) describe(q *query, ops []store.Op) {
	if len(ops) > maxCachedOps {
		return
	}
	for i := range ops {
		op := &ops[i]
		if !op.Verb.Asks() && !requiresAbsence(op) {
			return
		}
		hash, rule := c.keyHash(op), &op.Limit.Rule
		q.slots[i] = uint16(hash % versionSlots)
		q.versions[i] = c.versions[q.slots[i]].Load()
		q.fingerprint = maphash.Comparable(c.seed, [...]uint64{q.fingerprint, hash, uint64(op.Cost)<<8 | uint64(op.Verb), uint64(rule.Limit)})
	}
	q.cacheable, q.asked = true, time.Since(c.epoch)
}

// find returns the refusal that is held for a query, or else nil and the slot to put one in.
// Each query has two slots, and takes the one whose refusal ends first.
func (c *refusalCache) find(q *query) (*refusal, *atomic.Pointer[refusal]) {
	first, second := &c.slots[q.fingerprint%refusalSlots], &c.slots[q.fingerprint>>32%refusalSlots]
	a, b := first.Load(), second.Load()
	switch {
	case a != nil && a.fingerprint == q.fingerprint:
		return a, first
	case b != nil && b.fingerprint == q.fingerprint:
		return b, second
	case a == nil || b != nil && a.expires <= b.expires:
		return nil, first
	}
	return nil, second
}

// answer fills in a batch's results from a refusal that still holds, if there is one.
func (c *refusalCache) answer(q *query, ops []store.Op) (outcome store.Outcome, found bool) {
	if !q.cacheable {
		return outcome, false
	}
	r, _ := c.find(q)
	if r == nil || !r.holds(q, ops) || q.asked-r.asked > refreshAfter && r.refreshing.CompareAndSwap(false, true) {
		return outcome, false
	}
	// Redis decided before it answered, so a wait that is counted from the answer is never short.
	elapsed := max(0, q.asked-r.answered).Truncate(time.Microsecond)
	for i := range ops {
		op := &ops[i]
		op.Result, op.Receipt = r.steps[i].result, algo.Receipt{}
		op.Wait, op.ResetAfter = max(0, op.Wait-elapsed), max(0, op.ResetAfter-elapsed)
	}
	return store.Outcome{Now: r.now + elapsed.Microseconds()}, true
}

// holds ignores changes to the limits that had room. One of them may be shared by all callers.
func (r *refusal) holds(q *query, ops []store.Op) bool {
	if q.asked >= r.expires || len(r.steps) != len(ops) {
		return false
	}
	for i := range r.steps {
		step, limit := &r.steps[i], ops[i].Limit
		if step.watched && step.version != q.versions[i] || step.limit != limit && step.limit.Rule != limit.Rule {
			return false
		}
	}
	return true
}

// keep holds a refusal until the first of its failed gates would pass, or for refusalTTL.
func (c *refusalCache) keep(q *query, ops []store.Op, now int64) {
	if !q.cacheable {
		return
	}
	r := &refusal{
		fingerprint: q.fingerprint, steps: make([]refusedStep, len(ops)), now: now,
		asked: q.asked, answered: time.Since(c.epoch), expires: q.asked + refusalTTL,
	}
	for i := range ops {
		op := &ops[i]
		failed := op.Verb.Gates() && !op.Allowed
		r.steps[i] = refusedStep{op.Limit, op.Result, failed || requiresAbsence(op), q.versions[i]}
		switch {
		case !failed:
		case requiresAbsence(op):
			r.expires = min(r.expires, q.asked+op.ResetAfter)
		case countsLeases(&op.Limit.Rule):
			return
		default:
			r.expires = min(r.expires, q.asked+op.Wait)
		}
	}
	_, slot := c.find(q)
	slot.Store(r)
}

// countsLeases reports whether a rule caps requests in flight. Other instances release those
// all the time, so a refusal says nothing about the next moment.
func countsLeases(rule *algo.Rule) bool {
	leases, err := algo.NewLeaseRule(rule.Limit, store.Micros(rule.Window))
	return err == nil && leases == *rule
}

// invalidate voids the refusals of the keys that a batch may have changed, including those
// that are still on their way from Redis.
func (c *refusalCache) invalidate(ops []store.Op) {
	for i := range ops {
		if op := &ops[i]; !op.Verb.Reads() && op.Verb != store.Need && !requiresAbsence(op) {
			c.versions[c.keyHash(op)%versionSlots].Add(1)
		}
	}
}
