// Package loginsim sets guessers on one account behind the real login guard, on a fake
// clock, while the account's owner goes on logging in. A run is fixed by its Attack.
package loginsim

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/login"
	"github.com/weir/weir/weirtest"
)

const (
	day = 24 * time.Hour
	// MaxAddresses is the most that a guesser can have.
	MaxAddresses = 1_000_000

	victim        = "alice"
	rightPassword = "correct horse"
)

// Plan is how a guesser uses what it has.
type Plan string

// The plans. Every guesser reads Retry-After, and comes back at that very moment.
const (
	// Eager guesses whenever it may.
	Eager Plan = ""
	// Hoarding rests until every budget is whole and every delay forgotten, and then
	// is eager for a day.
	Hoarding Plan = "hoarding"
	// Paced pauses at random, to keep its delays short.
	Paced Plan = "paced"
	// Besieging aims at the owner: it rests each address just before that would lose
	// the use of the reserve.
	Besieging Plan = "besieging"
	// Spraying also guesses at other accounts, and at other spellings of this one.
	Spraying Plan = "spraying"
	// LookAlike owns an account whose name folds to the victim's. It logs in there to
	// collect trust and refunds, and fails there to drain what the two share.
	LookAlike Plan = "look-alike"
)

// Attack describes a guesser.
type Attack struct {
	Addresses int
	// Solver solves every challenge at once.
	Solver bool
	// Insider also guesses from the owner's networks, and with any number of stolen tokens.
	Insider bool
	Plan    Plan
	Seed    uint64
}

// Report is what happened.
type Report struct {
	// Guesses has the time of each guess at the account that reached the password
	// check, from the start.
	Guesses []time.Duration
	Owner   struct {
		// Known is the owner on a known device, and New on a new device and network.
		Known, New Access
		// Visits counts the logins on a new device at random times, and Passes those of
		// them that needed a pass.
		Visits, Passes int
	}
}

// Most returns the largest number of guesses in any span of that length, counting both its ends.
func (r *Report) Most(span time.Duration) (most int) {
	first := 0
	for last, at := range r.Guesses {
		for at-r.Guesses[first] > span {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

// Day is Run for one day.
func Day(ctx context.Context, attack Attack) (Report, error) { return Run(ctx, attack, day) }

// Run plays an attack against the default policy.
func Run(ctx context.Context, attack Attack, length time.Duration) (Report, error) {
	if attack.Addresses < 1 || attack.Addresses > MaxAddresses {
		return Report{}, fmt.Errorf("%d addresses: use from 1 to %d, such as 100", attack.Addresses, MaxAddresses)
	}
	start := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	s := &simulation{ctx: ctx, Attack: attack, clock: weirtest.NewClock(start), random: rand.New(rand.NewPCG(attack.Seed, 0))}
	s.guard, s.err = login.New("simulation", login.Options{Store: weir.NewMemoryStore(s.clock), Secret: make([]byte, 32)})
	if s.err != nil {
		return Report{}, s.err
	}
	s.startOwner()
	s.startGuessers()
	for s.err == nil && len(s.events) > 0 && s.events[0].at <= length {
		next := heap.Pop(&s.events).(event)
		s.now = next.at
		s.clock.Set(start.Add(s.now))
		next.act()
		s.err = cmp.Or(s.err, ctx.Err())
	}
	return s.report, s.err
}

// simulation is one run. Its first error ends it.
type simulation struct {
	Attack
	ctx    context.Context
	err    error
	guard  *login.Guard
	clock  *weirtest.Clock
	random *rand.Rand
	now    time.Duration
	events eventQueue
	report Report

	addresses uint32 // handed out so far
	homes     []netip.Addr
	device    string // the token of the owner's known device
}

// try makes one attempt, with a challenge solved ahead or none, and reports the outcome if allowed.
func (s *simulation) try(r login.Request, solved bool, outcome login.Outcome) (d login.Decision, device string) {
	r.Vouched = solved
	attempt, err := s.guard.Begin(s.ctx, r)
	var result login.Result
	if err == nil && attempt.Verdict == login.Allow {
		result, err = attempt.Finish(s.ctx, outcome)
	}
	if err != nil {
		s.err = cmp.Or(s.err, err)
		return login.Decision{}, ""
	}
	return attempt.Decision, result.Device
}

func (s *simulation) newAddress() netip.Addr {
	s.addresses++
	return netip.AddrFrom4([4]byte{10, byte(s.addresses >> 16), byte(s.addresses >> 8), byte(s.addresses)})
}

func (s *simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

// after has act run once wait has passed. Ties are settled by lot.
func (s *simulation) after(wait time.Duration, act func()) {
	heap.Push(&s.events, event{s.now + wait, s.random.Uint64(), act})
}

// lastAfter is like after, but loses every tie, as a person does against a program.
func (s *simulation) lastAfter(wait time.Duration, act func()) {
	heap.Push(&s.events, event{s.now + wait, math.MaxUint64, act})
}

type event struct {
	at       time.Duration
	tieBreak uint64
	act      func()
}

// eventQueue is a heap, soonest first.
type eventQueue []event

func (a eventQueue) Len() int      { return len(a) }
func (a eventQueue) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *eventQueue) Push(x any)   { *a = append(*a, x.(event)) }

func (a eventQueue) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), cmp.Compare(a[i].tieBreak, a[j].tieBreak)) < 0
}

func (a *eventQueue) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
