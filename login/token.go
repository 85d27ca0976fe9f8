package login

import "github.com/weir/weir/internal/algo"

// Token returns an allowed attempt as sealed text, for [Guard.Resume]. Whoever holds it
// can report the outcome, so never show it to the client. A refusal has no token.
func (a *Attempt) Token() string {
	if a.Verdict != Allow {
		return ""
	}
	// What was added after the first release follows the keys, where that release ignores it.
	keysAndMore := writer(a.keys).ints(int64(a.overflow.tables), a.overflow.slots)
	for _, c := range a.charges {
		keysAndMore = keysAndMore.ints(c.receipt.Made, int64(c.receipt.Origin))
	}
	w := make(writer, 0, 512).text(string(keysAndMore)).text(a.account).text(a.others).text(string(a.who)).text(string(a.Lane)).
		ints(int64(a.kind), a.began, a.stamp, int64(a.failures)).
		ints(bit(a.open), bit(a.hasPassword), bit(a.basic), bit(a.relayed), bit(a.AskSecondFactor), int64(len(a.claims)))
	for _, c := range a.claims {
		w = c.after.write(c.before.write(w.ints(int64(c.table)).text(c.record)))
	}
	for _, c := range a.charges {
		w = w.ints(int64(c.table), c.receipt.Cost, c.receipt.At, c.receipt.Slack, int64(c.receipt.Generation))
	}
	if a.overflow.tables != 0 {
		return a.guard.key.SealText(forOverflowAttempt, w)
	}
	return a.guard.key.SealText(forAttempt, w)
}

// Resume returns the attempt that a token stands for, so that it can be finished on
// any instance with the same name, store and secret. Its error is [ErrToken].
func (g *Guard) Resume(token string) (*Attempt, error) {
	r, err := g.open(forAttempt, token)
	if err != nil {
		r, err = g.open(forOverflowAttempt, token)
	}
	if err != nil {
		return nil, err
	}
	keysAndMore := r.text()
	more := reader(keysAndMore[keysSize:])
	a := &Attempt{guard: g, keys: keys(keysAndMore[:keysSize]), overflow: overflow{tableSet(more.int()), more.int()}, account: r.text(), others: r.text(), who: Lane(r.text())}
	a.Verdict, a.Lane = Allow, Lane(r.text())
	a.kind, a.began, a.stamp, a.failures = kind(r.int()), r.int(), r.int(), int(r.int())
	a.open, a.hasPassword, a.basic, a.relayed, a.AskSecondFactor = r.bool(), r.bool(), r.bool(), r.bool(), r.bool()
	for range r.int() {
		a.claims = append(a.claims, claim{table(r.int()), r.text(), readStreak(&r), readStreak(&r)})
	}
	for r != "" {
		a.charges = append(a.charges, charge{table(r.int()), algo.Receipt{
			Cost: r.int(), At: r.int(), Slack: r.int(), Generation: uint32(r.int()),
			Made: more.int(), Origin: uint32(more.int()),
		}})
	}
	return a, nil
}
