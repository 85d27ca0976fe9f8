package weir

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// pauseSuffix names a limiter's table of pauses, and is part of the stored format. A pause is a
// record under its key, of which only the existence and the expiry matter.
const pauseSuffix = "/pauses"

// Pause refuses key's checks that have [Check.UnlessPaused] for the given time, in every process that shares
// the store, as when another service has said to slow down. It never shortens a pause. A time of 0 lifts one.
func (l *Limiter) Pause(ctx context.Context, key string, length time.Duration) error {
	table, err := l.pauses()
	if err != nil {
		return err
	}
	ops := []store.Op{{Limit: table, Key: key, Verb: store.Put}}
	op := &ops[0]
	if length >= time.Microsecond {
		op.Verb, op.Value, op.TTL = store.Swap, rand.Text()[:8], length
	}
	for {
		if _, err := store.Apply(ctx, ops); err != nil || op.Allowed || op.ResetAfter >= length {
			if op.Verb == store.Put {
				l.queue.Wake(key)
			}
			return err
		}
		op.Old = op.Found
	}
}

func (l *Limiter) bindPauses() (*store.Limit, error) {
	return l.limit.Store.Bind(store.Spec{Name: l.name + pauseSuffix, Rule: algo.RecordRule})
}

// planPauses adds a step for each pausable check, which refuses the batch if the record exists.
func (b *batch) planPauses(checks []Check) error {
	for i := range checks {
		if c := &checks[i]; c.pausable && !c.shadow {
			table, err := c.limiter.pauses()
			if err != nil {
				return err
			}
			b.ops = append(b.ops, store.Op{Limit: table, Key: c.key, Verb: store.Swap})
		}
	}
	return nil
}

// applyPauses turns the result of each paused check into a refusal.
func (b *batch) applyPauses(checks []Check) {
	pauses := b.ops[len(checks):]
	for i := 0; len(pauses) > 0; i++ {
		if c, op := &checks[i], &b.ops[i]; c.pausable && !c.shadow {
			if pause := &pauses[0]; !pause.Allowed {
				op.Wait = max(op.RetryAfter(), pause.ResetAfter)
				op.Allowed, op.Remaining, op.ResetAfter = false, 0, max(op.ResetAfter, op.Wait)
			}
			pauses = pauses[1:]
		}
	}
}
