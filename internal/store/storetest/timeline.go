package storetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// A timeline is a seeded run of random batches on a few keys, with costs, refunds,
// changing numbers, and steps in time that end on and just before each stated wait.
type timeline struct {
	*rand.Rand
	rules [3][]algo.Rule // the sets of numbers of each limit; the first is in force
	// extreme also uses the largest numbers, and refunds across any other step.
	extreme  bool
	receipts []receipt
	lastWait time.Duration
}

// move is a step of a timeline, for any store.
type move struct {
	target
	rule   algo.Rule
	verb   store.Verb
	cost   int64
	refund *receipt
}

type target struct {
	limit int
	key   string
}

// receipt is one charge, as each party to the timeline knows it.
type receipt struct {
	target
	ofStore []algo.Receipt
	ofModel *charge
}

func newTimeline(seed uint64, extreme bool) *timeline {
	l := &timeline{Rand: rand.New(rand.NewPCG(seed, 1)), extreme: extreme}
	for i := range l.rules {
		kind := pick(l, algo.Sliding, algo.Fixed, algo.Bucket)
		for len(l.rules[i]) < 3 {
			if rule, err := l.randomRule(kind); err == nil {
				l.rules[i] = append(l.rules[i], rule)
			}
		}
	}
	return l
}

func pick[T any](l *timeline, among ...T) T { return among[l.IntN(len(among))] }

func (l *timeline) randomRule(kind algo.Kind) (algo.Rule, error) {
	rate := algo.Rate{
		Count:  pick[int64](l, 1, 2, 3, 3, 5, 7, 12, 40, 1000, 1001, 1_000_003),
		Window: pick(l, time.Second, time.Second, 1500*time.Millisecond, 7*time.Second, time.Minute),
	}
	if l.extreme && l.IntN(3) == 0 {
		rate.Count = pick(l, rate.Count, 999_999_999_989, algo.MaxCount)
		rate.Window = pick(l, rate.Window, algo.MinWindow, 24*time.Hour, algo.MaxWindow-time.Microsecond)
	}
	if kind == algo.Fixed && l.IntN(6) == 0 {
		rate = algo.PerMonth(rate.Count)
	}
	var burst int64
	if kind == algo.Bucket {
		burst = pick[int64](l, 0, 0, 1, 4, 25)
	}
	rule, err := algo.NewRule(kind, rate, burst)
	if err == nil && l.extreme && kind == algo.Fixed && rate.Window >= 24*time.Hour {
		return rule.In(pick(l, "", "Europe/Berlin", "America/Havana"))
	}
	return rule, err
}

// pause returns how long to let pass before the next batch.
func (l *timeline) pause() time.Duration {
	window := store.Micros(l.rules[l.IntN(len(l.rules))][0].Window)
	pause := pick(l, 0, 0, 0, time.Microsecond, 700*time.Microsecond, store.Micros(l.Int64N(300_000)), store.Micros(l.Int64N(300_000)))
	if l.IntN(6) == 0 {
		pause = pick(l, l.lastWait, max(l.lastWait-time.Microsecond, 0), (window / 3).Truncate(time.Microsecond))
	}
	return min(pause, 40*24*time.Hour)
}

func (l *timeline) changeNumbers() {
	limit := l.IntN(len(l.rules))
	rules := l.rules[limit]
	other := l.IntN(len(rules))
	rules[0], rules[other] = rules[other], rules[0]
	l.void(func(r receipt) bool {
		return r.limit == limit && (rules[0].Kind == algo.Bucket || max(rules[0].Cell, rules[other].Cell) > 1 || scaleOf(rules[0]) != scaleOf(rules[other]))
	})
}

func (l *timeline) batch() (moves []move) {
	if l.IntN(15) == 0 {
		l.changeNumbers()
	}
	for range pick(l, 1, 1, 1, 2, 3) {
		m := move{target: target{l.IntN(len(l.rules)), pick(l, "a", "a", "b")}}
		m.verb = store.Take
		if l.IntN(2) == 0 {
			m.verb = pick(l, store.Need, store.Try, store.Try, store.Peek, store.Charge, store.Refund, store.Refund, store.Refund, store.Refund, store.Credit, store.Reset)
		}
		if m.verb == store.Refund {
			if len(l.receipts) == 0 {
				continue
			}
			i := max(len(l.receipts)-1-l.IntN(5), 0)
			taken := l.receipts[i]
			l.receipts, m.refund, m.target = slices.Delete(l.receipts, i, i+1), &taken, taken.target
			if l.rules[m.limit][0].Kind == algo.Sliding && l.IntN(3) == 0 {
				m.verb = store.Renew
			}
		}
		if !slices.ContainsFunc(moves, func(other move) bool { return other.limit == m.limit && other.key == m.key }) {
			moves = append(moves, m)
		}
	}
	for i := range moves {
		l.complete(&moves[i])
	}
	return moves
}

func (l *timeline) complete(m *move) {
	m.rule = l.rules[m.limit][0]
	if m.verb == store.Peek {
		m.rule = pick(l, l.rules[m.limit]...)
	}
	m.cost = min(pick(l, 1, 1, 1, 1, 0, 2, 3, 1+l.Int64N(m.rule.Capacity)), m.rule.Capacity)
	if (m.verb == store.Charge || m.verb == store.Try) && l.IntN(4) == 0 {
		m.cost = min(m.rule.Capacity+2, algo.MaxCount)
	}
	if m.verb == store.Charge && l.extreme && l.IntN(8) == 0 {
		m.cost = algo.MaxCount
	}
	if m.verb == store.Credit || m.verb == store.Refund && m.rule.Kind == algo.Bucket {
		l.void(func(r receipt) bool { return r.target == m.target })
	}
}

// void drops receipts whose refund the model cannot attribute to one charge.
func (l *timeline) void(matches func(receipt) bool) {
	if !l.extreme {
		l.receipts = slices.DeleteFunc(l.receipts, matches)
	}
}

// play runs the moves on the world of one party.
func play(w *World, party int, moves []move) ([]store.Op, store.Outcome) {
	ops := make([]store.Op, len(moves))
	for i, m := range moves {
		ops[i] = store.Op{Limit: w.BindRule(fmt.Sprint("limit-", m.limit), m.rule), Key: m.key, Verb: m.verb, Cost: m.cost}
		if m.refund != nil {
			ops[i].Receipt = m.refund.ofStore[party]
		}
	}
	return ops, w.Apply(ops)
}

const timelineLength = 250

// AgreeWithModel holds a store against the model in exact fractions.
func AgreeWithModel(t *testing.T, open Opener, seeds uint64) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { followModel(NewWorld(t, open), newTimeline(seed, false)) })
	}
}

func followModel(w *World, l *timeline) {
	models := map[target]*keyModel{}
	var history strings.Builder
	for range timelineLength {
		w.Clock.Advance(l.pause())
		moves := l.batch()
		ops, outcome := play(w, 0, moves)
		want, charges, admitted := playModel(models, moves, ops, w.Clock.Now().UnixMicro())
		for i, m := range moves {
			describe(&history, w, m, ops[i])
			if ops[i].Result != want[i] || outcome.Admitted != admitted {
				w.T.Fatalf("%sadmitted %v; the model has %+v, admitted %v", &history, outcome.Admitted, want[i], admitted)
			}
			tied := m.rule.Kind == algo.Bucket && models[m.target].cutAt == outcome.Now
			if charges[i] != nil && ops[i].Receipt.Cost > 0 && !tied {
				l.receipts = append(l.receipts, receipt{m.target, []algo.Receipt{ops[i].Receipt}, charges[i]})
			}
			l.lastWait = want[i].Wait
		}
	}
}

func playModel(models map[target]*keyModel, moves []move, ops []store.Op, now int64) (results []store.Result, charges []*charge, admitted bool) {
	admitted = true
	keys, fits := make([]*keyModel, len(moves)), make([]bool, len(moves))
	for i, m := range moves {
		if models[m.target] == nil {
			models[m.target] = &keyModel{model: &model{rule: m.rule}}
		}
		if keys[i] = models[m.target]; m.verb == store.Peek {
			keys[i] = keys[i].clone()
		}
		keys[i].advance(m.rule, now)
		fits[i] = m.verb > store.Charge || keys[i].spare(now) >= m.cost
		admitted = admitted && (fits[i] || m.verb != store.Take && m.verb != store.Need)
	}
	charges = make([]*charge, len(moves))
	for i, m := range moves {
		switch {
		case !admitted:
		case m.cost > 0 && (m.verb == store.Charge || fits[i] && (m.verb == store.Take || m.verb == store.Try)):
			charges[i] = keys[i].spend(m.cost, now)
		case m.verb == store.Refund:
			keys[i].refund(m.refund.ofModel, now)
			keys[i].cutAt = now
		case m.verb == store.Renew:
			if fits[i] = keys[i].refund(m.refund.ofModel, now); m.cost > 0 {
				charges[i] = keys[i].spend(m.cost, now)
			}
		case m.verb == store.Credit:
			keys[i].credit(m.cost)
		case m.verb == store.Reset:
			keys[i].reset()
		}
		results = append(results, keys[i].result(&ops[i], fits[i], now))
	}
	return results, charges, admitted
}

// Agree holds two stores against each other, up to the largest numbers allowed.
func Agree(t *testing.T, openA, openB Opener) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			a, b, l := NewWorld(t, openA), NewWorld(t, openB), newTimeline(seed, true)
			var history strings.Builder
			for range timelineLength {
				pause := l.pause()
				a.Clock.Advance(pause)
				b.Clock.Advance(pause)
				moves := l.batch()
				opsA, outcomeA := play(a, 0, moves)
				opsB, outcomeB := play(b, 1, moves)
				for i, m := range moves {
					describe(&history, a, m, opsA[i])
					if opsA[i].Result != opsB[i].Result || outcomeA != outcomeB {
						t.Fatalf("%s%+v; the second store has %+v, %+v", &history, outcomeA, opsB[i].Result, outcomeB)
					}
					if m.verb.Spends() && min(opsA[i].Receipt.Cost, opsB[i].Receipt.Cost) > 0 {
						l.receipts = append(l.receipts, receipt{target: m.target, ofStore: []algo.Receipt{opsA[i].Receipt, opsB[i].Receipt}})
					}
					l.lastWait = opsA[i].Wait
				}
			}
		})
	}
}

func describe(history *strings.Builder, w *World, m move, op store.Op) {
	verb := [...]string{"take", "need", "try", "peek", "charge", "refund", "credit", "reset", "renew"}[m.verb]
	fmt.Fprintf(history, "%v %v %s %s/%d %s %d: %+v\n", w.Clock.Now().Sub(Start), m.target, m.rule.Kind, m.rule.Rate(), m.rule.Capacity, verb, m.cost, op.Result)
}
