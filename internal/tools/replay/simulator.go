package replay

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// simulator puts requests, in order of time, to the limits that the logs can speak for.
type simulator struct {
	now    int64
	engine *rules.Engine
	layout layout
	header http.Header

	stats                        []*limitStats // by the engine's index
	slots                        slots
	requests, refusals, shadowed []int64 // by slot
	denied, malformed, overflows int64
}

func newSimulator(settings *config.Settings, in *loader) (*simulator, error) {
	judged := *settings
	judged.Limits = nil
	for _, limit := range settings.Limits {
		if in.coverage.skipReason(&limit) == "" {
			limit.FairBy = nil // its key is not needed, and could be ambiguous
			judged.Limits = append(judged.Limits, limit)
		}
	}
	sim := &simulator{now: in.first, layout: in.layout, header: http.Header{}, slots: slotsFor(in.first, in.last)}
	sim.requests, sim.refusals, sim.shadowed = make([]int64, sim.slots.count), make([]int64, sim.slots.count), make([]int64, sim.slots.count)
	var err error
	if sim.engine, err = rules.New(&judged, memory.New(memory.Options{Clock: sim}), rules.Options{}); err != nil {
		return nil, err
	}
	for _, limit := range sim.engine.Limits() {
		sim.stats = append(sim.stats, newLimitStats(limit, sim.slots.count))
	}
	return sim, nil
}

// Now makes the simulator its store's clock.
func (sim *simulator) Now() time.Time { return time.UnixMicro(sim.now) }

func (sim *simulator) decide(ctx context.Context, at int64, record string) error {
	sim.now = at
	t := sim.engine.Begin()
	defer t.Close()
	t.Lacks = config.NeedsEnd
	event := event{at: at, slot: sim.slots.of(at), status: sim.layout.decode(record, &t.Request, sim.header)}
	event.path = t.Path
	sim.requests[event.slot]++

	if sim.engine.CheckCaller(t.Addr, t.User) != nil {
		sim.denied++
		return nil
	}
	if err := t.Decide(ctx); errors.Is(err, store.ErrFull) {
		sim.overflows++
		return nil
	} else if err != nil {
		sim.malformed++
		return nil
	}
	if !t.Admitted {
		sim.refusals[event.slot]++
	} else {
		for range t.WouldRefuse {
			sim.shadowed[event.slot]++
			break
		}
	}
	for i := range t.Checks {
		if c := &t.Checks[i]; c.Reason == rules.BannedByLimit {
			sim.stats[c.Limit.Index].noteBan(c.Key, at, c.Wait)
		}
	}
	// A limit has several steps, side by side, where a cookie is repeated.
	for start, end := 0, 0; start < len(t.Ops); start = end {
		for end < len(t.Ops) && t.Limits[end] == t.Limits[start] {
			end++
		}
		sim.stats[t.Limits[start].Index].note(&event, t.Ops[start:end])
	}
	return t.Settle(ctx, event.status, nil)
}

// slots cuts the logs' span into equal parts that start at round times.
type slots struct {
	start, length int64
	count         int
}

const maxSlots = 120

func slotsFor(first, last int64) slots {
	const day = 24 * time.Hour
	var s slots
	for _, length := range []time.Duration{
		time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
		time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
		time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 7 * day, 30 * day, 400 * day,
	} {
		s.length = length.Microseconds()
		s.start = first - first%s.length
		if s.count = s.of(last) + 1; s.count <= maxSlots {
			break
		}
	}
	return s
}

func (s slots) of(at int64) int { return int((at - s.start) / s.length) }
