package budget

import (
	"cmp"
	"container/heap"
	"net/netip"
	"slices"
	"time"
)

// A claim counts in full once its holder has been in one state for settleTime, and for
// leastWeight of its size at first. So a browser's burst of quick requests weighs less
// than the few stalled ones of each of a thousand addresses.
const (
	settleTime  = 2 * time.Second
	leastWeight = 1.0 / 16
)

// reusePerClaim is how long a ranking is used for each claim in it. It keeps ranking to
// about a tenth of one processor, however often the budget runs short.
const reusePerClaim = 5 * time.Microsecond

// ranking orders the clients by what they held at one moment. It is a heap, with the heaviest first.
type ranking struct {
	shares   []*share
	byClient map[netip.Prefix]*share
	expires  time.Time
}

// share is what one client holds.
type share struct {
	client  netip.Prefix
	entries []entry // in the order of shedding
	weight  float64
	index   int // in the heap
}

type entry struct {
	claim  *Claim
	size   int64
	weight float64
	state  State
	since  time.Time
}

func rank(claims []*Claim, limit int64, now time.Time) *ranking {
	r := &ranking{byClient: map[netip.Prefix]*share{}, expires: now.Add(time.Duration(len(claims)) * reusePerClaim)}
	for _, c := range claims {
		client, state, since := c.holder.look()
		size, settled := c.size.Load(), float64(now.Sub(since))/float64(settleTime)
		if size == 0 {
			continue
		}
		s := r.byClient[client]
		if s == nil {
			s = &share{client: client, index: len(r.shares)}
			if r.shares = append(r.shares, s); client.IsValid() {
				r.byClient[client] = s
			}
		}
		s.entries = append(s.entries, entry{c, size, float64(size) * min(max(settled, leastWeight), 1), state, since})
	}
	for _, s := range r.shares {
		s.order(limit)
	}
	heap.Init(r)
	return r
}

// order puts the longest wait first, and of requests in progress the newest, which has
// least to lose. A client's one modest request is left out: cutting it off for another
// client's would help nobody.
func (s *share) order(limit int64) {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if a.state < Working {
			return cmp.Or(cmp.Compare(a.state, b.state), a.since.Compare(b.since))
		}
		return cmp.Or(cmp.Compare(a.state, b.state), b.since.Compare(a.since))
	})
	var waiting, requests int
	var inUse int64
	for _, e := range s.entries {
		if e.state < Working {
			waiting++
			continue
		}
		if inUse += e.size; e.state == Working {
			requests++
		}
	}
	if requests <= 1 && inUse <= max(1, limit/1024) {
		s.entries = s.entries[:waiting]
	}
	for _, e := range s.entries {
		s.weight += e.weight
	}
}

// next returns the claim to shed so that another can grow. It returns nil if the
// asking one must give way, or if the ranking has nothing left to shed.
func (r *ranking) next(asking *Claim, now time.Time) (victim *Claim, exhausted bool) {
	client, _, _ := asking.holder.look()
	own := r.byClient[client]
	for len(r.shares) > 0 && len(r.shares[0].entries) > 0 {
		s := r.shares[0]
		if own != nil && len(own.entries) > 0 && own.weight >= s.weight {
			s = own
		}
		e := s.entries[0]
		holder, state, since := e.claim.holder.look()
		held := e.claim.size.Load() != released && holder == s.client
		if held && state > e.state { // it has got busy since
			e.state = state
			s.entries = append(s.entries[1:], e)
			continue
		}
		// A client's new claim displaces only its own stalled ones. That keeps an office
		// or an undeclared proxy working while one of the people behind it hoards.
		stalled := state < Working && now.Sub(since) >= settleTime
		if held && (e.claim == asking || s == own && !stalled) {
			return nil, false
		}
		s.entries, s.weight = s.entries[1:], s.weight-e.weight
		heap.Fix(r, s.index)
		if held {
			return e.claim, false
		}
	}
	return nil, true
}

// grant adds a claim's growth to its client's weight, for as long as the ranking is used.
func (r *ranking) grant(c *Claim, n int64) {
	client, _, _ := c.holder.look()
	if s := r.byClient[client]; s != nil {
		s.weight += float64(n) * leastWeight
		heap.Fix(r, s.index)
	}
}

func (r *ranking) Len() int { return len(r.shares) }

// Less puts last the clients that have nothing left to shed.
func (r *ranking) Less(i, j int) bool {
	a, b := r.shares[i], r.shares[j]
	return len(a.entries) > 0 && (len(b.entries) == 0 || a.weight > b.weight)
}

func (r *ranking) Swap(i, j int) {
	r.shares[i], r.shares[j] = r.shares[j], r.shares[i]
	r.shares[i].index, r.shares[j].index = i, j
}

// Push and Pop complete heap.Interface. No share joins or leaves a ranking.
func (*ranking) Push(any) {}
func (*ranking) Pop() any { return nil }
