package rules

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/usage"
	"github.com/weir/weir/internal/store"
)

// answer follows the body of an answer, for the costs that it states and the places that its end frees.
type answer struct {
	left   int64 // of its Content-Length, or negative if it has none
	meters []sourceMeter
}

// sourceMeter reads the answer for all limits with one source. Its Meter is nil once they are settled.
type sourceMeter struct {
	source *usage.Source
	*usage.Meter
}

// Settle corrects what an admitted request reserved, now that its answer's header is known. A
// status that a limit does not count is given back, and a cost in a header replaces the
// reservation. Ops then hold what remains. It works once, even if the client has gone, and
// does nothing for most requests. The header may be nil.
func (t *Ticket) Settle(ctx context.Context, status int, header http.Header) error {
	if !t.settles && !t.places || !t.Admitted || t.answer != nil {
		return nil
	}
	t.answer = &answer{left: -1}
	if lines := header["Content-Length"]; len(lines) == 1 {
		t.answer.left, _ = strconv.ParseInt(lines[0], 10, 64)
	}
	failed := status >= http.StatusBadRequest
	return t.settle(ctx, func(c *Check) (cost int64, known bool) {
		switch l := c.Limit; {
		case l.CountStatuses != nil && !l.CountStatuses.Has(status):
			return 0, true
		case l.source != nil && t.TimedOut:
			return t.unstatedCost(c), true
		case l.source != nil && failed:
			return 0, true
		case l.source != nil:
			t.answer.watch(l.source, header)
			return 0, false
		case l.CostHeader == "":
			return c.Cost, true
		}
		if cost, stated := statedCost(header[c.Limit.CostHeader]); stated {
			return cost, true
		}
		return c.Limit.Cost, failed // otherwise it may come in a trailer
	})
}

func (a *answer) watch(source *usage.Source, header http.Header) {
	if !slices.ContainsFunc(a.meters, func(m sourceMeter) bool { return m.source == source }) {
		a.meters = append(a.meters, sourceMeter{source, source.NewMeter(header)})
	}
}

func statedCost(lines []string) (cost int64, stated bool) {
	if len(lines) > 0 {
		if number, err := strconv.ParseFloat(strings.TrimSpace(lines[0]), 64); err == nil && number >= 0 {
			return int64(min(math.Ceil(number), algo.MaxCount)), true
		}
	}
	return 0, false
}

// Relay takes each piece of the answer's body before the client gets it. At the last one it
// settles the costs and frees the places, so that the client's next request finds that done.
func (t *Ticket) Relay(piece []byte) {
	if t.answer != nil {
		t.relay(piece)
	}
}

func (t *Ticket) relay(piece []byte) {
	a := t.answer
	a.left -= int64(len(piece))
	for i := range a.meters {
		if m := &a.meters[i]; m.Meter != nil && (m.Write(piece) || a.left == 0) {
			t.settleFrom(m, true)
		}
	}
	if a.left == 0 {
		t.releasePlaces()
	}
}

// Finish settles the costs that are still open, and frees the request's places. With whole,
// the answer reached its end. The trailer may be nil.
func (t *Ticket) Finish(whole bool, trailer http.Header) {
	switch {
	case !t.settles || !t.Admitted:
	case t.answer == nil: // the client left before the header
		t.settleLate(func(c *Check) (int64, bool) { return t.unstatedCost(c), c.Limit.CostFrom.LLM })
	default:
		for i := range t.answer.meters {
			if m := &t.answer.meters[i]; m.Meter != nil {
				t.settleFrom(m, whole)
			}
		}
		t.settleLate(func(c *Check) (int64, bool) {
			cost, stated := statedCost(trailer[c.Limit.CostHeader])
			if !stated {
				cost, stated = statedCost(trailer[http.TrailerPrefix+c.Limit.CostHeader])
			}
			if stated {
				return cost, true
			}
			if whole {
				c.Limit.monitor.CostMissing(c.Limit.Name)
			}
			return c.Cost, true
		})
	}
	t.settles = false
	if t.places {
		t.releasePlaces()
	}
}

// settleFrom settles the checks whose cost a source's meter has read.
func (t *Ticket) settleFrom(m *sourceMeter, whole bool) {
	source, meter := m.source, m.Meter
	m.Meter = nil
	defer meter.Close()
	t.settleLate(func(c *Check) (int64, bool) {
		if c.Limit.source != source {
			return 0, false
		}
		prompt := t.prompt
		if !c.Limit.CostFrom.LLM {
			prompt = nil
		}
		cost, reported := meter.Cost(prompt, t.unstatedCost(c), whole)
		if !reported && whole && (prompt.Tokens() > 0 || !c.Limit.CostFrom.LLM) { // a call with no body, such as for the list of models, has no usage
			c.Limit.monitor.CostMissing(c.Limit.Name)
		}
		return min(cost, algo.MaxCount), true
	})
}

func (t *Ticket) settleLate(final func(*Check) (int64, bool)) {
	if err := t.settle(context.Background(), final); err != nil {
		t.engine.options.Monitor.Warn("a request's final cost was not recorded", "error", err)
	}
}

// settle replaces each open reservation whose final cost is known.
func (t *Ticket) settle(ctx context.Context, final func(*Check) (cost int64, known bool)) error {
	var ops []store.Op
	var amended []*Check // for each of ops, its check, or nil
	for i := range t.Checks {
		c := &t.Checks[i]
		if !c.reserves || c.settledAlready || c.Reason != Passed { // the last is a shadow limit that would have refused
			continue
		}
		cost, known := final(c)
		if c.settledAlready = known; !known {
			continue
		}
		if op := *t.RateOf(c); op.Amend(cost) {
			ops, amended = append(ops, op), append(amended, c)
		}
		if c.settled != nil && cost > 0 {
			ops, amended = append(ops, store.Op{Limit: c.settled, Key: c.Key, Verb: store.Charge, Cost: cost, Final: true}), append(amended, nil)
		}
	}
	if len(ops) == 0 {
		return nil
	}
	outcome, err := Apply(context.WithoutCancel(ctx), ops)
	if err != nil {
		return err
	}
	t.advance(outcome.Now)
	for i, c := range amended {
		if c != nil {
			op := t.RateOf(c)
			op.Result = ops[i].Result
			op.Allowed = true
			c.Limit.queue.Wake(c.Key)
		}
	}
	return nil
}

// advance moves the time that the steps' waits count from.
func (t *Ticket) advance(now int64) {
	late := store.Micros(max(0, now-t.Now))
	t.Now += late.Microseconds()
	for i := range t.Ops {
		op := &t.Ops[i]
		op.Wait, op.ResetAfter = max(0, op.Wait-late), max(0, op.ResetAfter-late)
	}
}
