// Package algo holds the rate-limiting algorithms as integer functions of
// (state, now, cost). Time is whole microseconds since the Unix epoch. Every
// stored number stays below 2^53, so that Lua's doubles hold it exactly.
package algo

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Bounds on settings, and the values at which state saturates.
const (
	MaxCount  = 1_000_000_000_000 // the largest limit, burst or cost
	MinWindow = time.Millisecond
	MaxWindow = 3650 * day // also the longest that an empty bucket may take to fill
	MaxUsed   = 1<<40 - 1
	MaxTime   = 1<<52 - 1 // in the year 2112
)

// Kind names an algorithm.
type Kind uint8

// The algorithms. A Record counts nothing: it is a short value that expires.
const (
	Sliding Kind = iota
	Fixed
	Bucket
	Record
)

func (k Kind) String() string {
	return [...]string{"sliding", "fixed", "token-bucket", "record"}[k]
}

// ParseKind reads an algorithm's name. The empty name is Sliding.
func ParseKind(name string) (Kind, error) {
	switch strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name)) {
	case "", "sliding", "slidingwindow", "slidinglog":
		return Sliding, nil
	case "fixed", "fixedwindow":
		return Fixed, nil
	case "tokenbucket", "bucket":
		return Bucket, nil
	}
	return 0, fmt.Errorf("unknown algorithm %q: use sliding, fixed or token-bucket", name)
}

// Rule is a validated algorithm with its numbers. Rules are comparable.
type Rule struct {
	Kind     Kind
	Monthly  bool  // windows are calendar months
	Zone     *Zone // where a fixed window's days begin; nil for UTC
	Limit    int64 // units per window
	Window   int64 // microseconds; 30 days where Monthly
	Capacity int64 // the most that can be spent at once: the burst, or else Limit

	// A bucket counts time in ticks, chosen so that both of these are whole.
	TicksPerMicro, TicksPerToken int64
	// Token and Full are the times that a bucket takes to gain 1 and Capacity tokens.
	Token, Full State
	// Reciprocal is (2^64-1) / TicksPerToken, or 0 if a full bucket has over 2^62 ticks.
	Reciprocal uint64

	// Cell is the width of time within which a sliding log's hits share an entry.
	Cell int64
}

// RecordRule is the rule of every table of records.
var RecordRule = Rule{Kind: Record}

// NewRule validates the numbers of a limit. A burst of 0 means the rate's count.
func NewRule(kind Kind, rate Rate, burst int64) (Rule, error) {
	if err := rate.validate(); err != nil {
		return Rule{}, fmt.Errorf("rate %s: %w", rate, err)
	}
	switch {
	case rate.Monthly && kind != Fixed:
		return Rule{}, fmt.Errorf("rate %s: calendar months need the fixed algorithm; for %s, use %d/30d", rate, kind, rate.Count)
	case burst != 0 && kind != Bucket:
		return Rule{}, fmt.Errorf("burst %d: only the token-bucket algorithm has a burst, and this limit is %s", burst, kind)
	case burst < 0 || burst > MaxCount:
		return Rule{}, fmt.Errorf("burst %d: use a number from 1 to %d, such as %d", burst, MaxCount, rate.Count)
	}
	r := Rule{Kind: kind, Monthly: rate.Monthly, Limit: rate.Count, Window: rate.Window.Microseconds(), Capacity: rate.Count}
	switch kind {
	case Sliding:
		r.Cell = 1
		if r.Limit > ExactLimit {
			r.Cell = (r.Window + ExactLimit - 1) / ExactLimit
		}
	case Bucket:
		if burst > 0 {
			r.Capacity = burst
		}
		common := gcd(r.Limit, r.Window)
		r.TicksPerMicro, r.TicksPerToken = r.Limit/common, r.Window/common
		r.deriveTimes()
		if r.Full.Until > MaxWindow.Microseconds() {
			return Rule{}, fmt.Errorf("burst %d would take over ten years to refill at %s: use a smaller one, such as %d", burst, rate, rate.Count)
		}
	case Fixed, Record:
	}
	return r, nil
}

// deriveTimes completes a bucket's rule from its ticks and its capacity.
func (r *Rule) deriveTimes() {
	r.Token, r.Full = r.timeOf(1, 0), r.timeOf(r.Capacity, 0)
	if r.Capacity <= 1<<62/r.TicksPerToken {
		r.Reciprocal = math.MaxUint64 / uint64(r.TicksPerToken)
	}
}

// leaseCells bounds a log of leases, so that a release costs little however many are held.
const leaseCells = 16

// NewLeaseRule returns the rule of a number of places in flight. A place is a hit in a
// sliding log, which a refund releases. Unless it is renewed, it is freed after ttl, or
// at most a sixteenth later.
func NewLeaseRule(places int64, ttl time.Duration) (Rule, error) {
	r, err := NewRule(Sliding, Rate{Count: places, Window: ttl}, 0)
	r.Cell = r.Window / leaseCells
	return r, err
}

// ParseRule is NewRule for an algorithm and a rate as people type them.
func ParseRule(algorithm, rate string, burst int64) (Rule, error) {
	kind, err := ParseKind(algorithm)
	if err != nil {
		return Rule{}, err
	}
	parsed, err := ParseRate(rate)
	if err != nil {
		return Rule{}, err
	}
	return NewRule(kind, parsed, burst)
}

// Rate returns the rule's count and window.
func (r Rule) Rate() Rate {
	return Rate{Count: r.Limit, Window: time.Duration(r.Window) * time.Microsecond, Monthly: r.Monthly}
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
