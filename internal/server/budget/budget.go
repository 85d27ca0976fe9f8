// Package budget shares a scarce resource, such as connections or memory, among clients.
// Any client may take all that is free. When nothing is, the client that holds the most
// gives way: its claims are shed, or if it is the one asking, it is refused.
package budget

import (
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// State is what a Holder is doing. A client's claims are shed in this order.
type State uint8

const (
	// Idle is a connection without a request.
	Idle State = iota
	// blocked is a request that waits for its client to send or to read.
	blocked
	// Working is a request in progress.
	Working
	// Shared is a connection whose requests have claims of their own.
	Shared
)

// Holder is a connection or a request, which can have a claim on each of several budgets.
type Holder struct {
	// Shed must make the holder let go of what it holds, and must not block.
	Shed func(*Budget)

	waits atomic.Int32

	mu     sync.Mutex
	client netip.Prefix
	state  State
	since  time.Time
}

// Set says whose the holder is, and what it does from now on. With the zero client, the
// holder counts as a client by itself.
func (h *Holder) Set(client netip.Prefix, state State) {
	now := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.client, h.state, h.since = client, state, now
}

// Block notes that the holder waits for its client, until Unblock. Calls may overlap.
func (h *Holder) Block() { h.waits.Add(1) }

// Unblock ends a Block.
func (h *Holder) Unblock() { h.waits.Add(-1) }

func (h *Holder) look() (client netip.Prefix, state State, since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.state == Working && h.waits.Load() > 0 {
		return h.client, blocked, h.since
	}
	return h.client, h.state, h.since
}

// Budget is a total that claims share. It is safe for concurrent use.
type Budget struct {
	// OnHalfFull, if set before the first claim, is called each time that use passes half the limit.
	OnHalfFull func()

	limit, used atomic.Int64

	mu      sync.Mutex
	claims  []*Claim
	ranking *ranking // nil until the budget runs short
}

// New returns a budget of which nothing is used.
func New(limit int64) *Budget {
	b := &Budget{}
	b.SetLimit(limit)
	return b
}

// SetLimit changes the total. A lower one takes effect when a claim next grows.
func (b *Budget) SetLimit(limit int64) { b.limit.Store(limit) }

// Limit returns the total.
func (b *Budget) Limit() int64 { return b.limit.Load() }

// Used returns the sum of all claims.
func (b *Budget) Used() int64 { return b.used.Load() }

// released is the size of a claim that has been released or shed.
const released = -1

// Claim is what one holder has of one budget. It is safe for concurrent use.
type Claim struct {
	budget *Budget
	holder *Holder
	size   atomic.Int64
	index  int // in the budget's claims
}

// Claim returns an empty claim, which the holder must release.
func (b *Budget) Claim(holder *Holder) *Claim {
	c := &Claim{budget: b, holder: holder}
	b.mu.Lock()
	defer b.mu.Unlock()
	c.index, b.claims = len(b.claims), append(b.claims, c)
	return c
}

// Add changes the claim's size, shedding other claims if need be. It reports false, and
// changes nothing, if this claim is the one that must give way or has been shed.
func (c *Claim) Add(n int64) bool { return c.add(n, c.budget.Limit()) }

// Overdraw is Add for what is in use already, so that refusing it means closing a
// connection. It may pass the limit by a thirty-second, so that gentler refusals come first.
func (c *Claim) Overdraw(n int64) bool {
	limit := c.budget.Limit()
	return c.add(n, limit+limit/32)
}

func (c *Claim) add(n, limit int64) bool {
	used, live := c.change(n)
	if !live || n <= 0 {
		return live
	}
	if half := c.budget.Limit() / 2; used > half && used-n <= half && c.budget.OnHalfFull != nil {
		c.budget.OnHalfFull()
	}
	if used <= limit {
		return true
	}
	victims, fits := c.budget.makeRoom(c, n, limit)
	for _, victim := range victims {
		victim.Shed(c.budget)
	}
	if victims != nil { // they let go only when they next run, and until then the same room is used twice
		runtime.Gosched()
	}
	return fits
}

func (c *Claim) change(n int64) (used int64, live bool) {
	for {
		size := c.size.Load()
		if size == released {
			return 0, false
		}
		if c.size.CompareAndSwap(size, size+n) {
			return c.budget.used.Add(n), true
		}
	}
}

// Release gives back the whole claim. It may be called again.
func (c *Claim) Release() {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.budget.remove(c)
}

func (b *Budget) remove(c *Claim) {
	size := c.size.Swap(released)
	if size == released {
		return
	}
	last := len(b.claims) - 1
	b.claims[c.index], b.claims[last].index = b.claims[last], c.index
	b.claims[last], b.claims = nil, b.claims[:last]
	if b.used.Add(-size) < b.Limit()/2 {
		b.ranking = nil // it would keep closed connections alive
	}
}

// makeRoom removes claims until the budget is within limit, or undoes the growth by n of the one that asks.
func (b *Budget) makeRoom(asking *Claim, n, limit int64) (victims []*Holder, fits bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	fresh := b.ranking == nil || !now.Before(b.ranking.expires)
	if fresh {
		b.ranking = rank(b.claims, b.Limit(), now)
	}
	ranks := b.ranking
	for b.Used() > limit {
		victim, exhausted := ranks.next(asking, now)
		switch {
		case victim != nil:
			b.remove(victim)
			victims = append(victims, victim.holder)
		case exhausted && !fresh:
			ranks, fresh = rank(b.claims, b.Limit(), now), true
			b.ranking = ranks
		default:
			asking.change(-n)
			return victims, false
		}
	}
	ranks.grant(asking, n)
	return victims, asking.size.Load() != released
}
