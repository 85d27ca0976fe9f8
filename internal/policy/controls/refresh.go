package controls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/store"
)

var errOutage = fmt.Errorf("%w: bans and overrides cannot change until Redis is back", store.ErrUnavailable)

// Refresh brings this instance's copy up to date. After an error, the copy stays in force.
func (s *Set) Refresh(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refresh(ctx); !errors.Is(err, errInProgress) {
		return err
	}
	return nil
}

// Watch refreshes the copy until ctx ends. Only a shared store needs it.
func (s *Set) Watch(ctx context.Context) {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for reported := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := s.Refresh(ctx)
		failed := err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) // the store reports its own outages
		if failed && !reported {
			s.logger.Error("cannot read the bans and overrides; those already known stay in force", "error", err)
		}
		reported = failed
	}
}

func (s *Set) refresh(ctx context.Context) error {
	old := s.current.Load()
	text, outcome, err := s.records.readIndex(ctx)
	switch {
	case err != nil:
		return err
	case outcome.Degraded && (text == "" || old.indexText != ""):
		return errOutage
	case text == "" && old.indexText == "" && s.saved != nil:
		return s.restore(ctx, s.saved)
	case text == old.indexText && (!old.degraded || text == ""):
		return nil
	case text == "":
		return s.restore(ctx, old)
	}
	next := &snapshot{indexText: text}
	if next.index, err = parseIndex(text); err != nil {
		return err
	}
	known := old.index
	if old.degraded {
		known = index{}
	}
	next.entries = resized(old.entries, next.index.Slots)
	if next.degraded, err = s.records.readSlots(ctx, next.index.changedSince(known), next.entries); err != nil {
		return err
	}
	next.degraded = next.degraded || outcome.Degraded
	switch {
	case next.degraded && old.indexText != "":
		return errOutage
	case !next.degraded && next.index.awaitsSlots(next.entries, s.now().UnixMicro()):
		return errInProgress
	}
	s.current.Store(next.arrange())
	if next.degraded {
		return errOutage
	}
	return nil
}

// restore writes this instance's copy to a Redis that has lost its data, as one without
// persistence does when it restarts. Instances that do so at once write the same slots.
func (s *Set) restore(ctx context.Context, old *snapshot) error {
	var ops []store.Op
	for slot, e := range old.entries {
		parts, err := s.records.putSlot(slot, e)
		if err != nil {
			return err
		}
		ops = append(ops, parts...)
	}
	next := &snapshot{index: old.index, entries: old.entries}
	next.index.Epoch = newEpoch()
	// Each batch holds only while there is still no index, so it overwrites no newer change.
	noIndex := store.Op{Limit: s.records.table, Key: indexKey, Verb: store.Swap}
	for batch := range slices.Chunk(ops, store.MaxOps-1) {
		switch outcome, err := store.Apply(ctx, append(batch, noIndex)); {
		case err != nil:
			return err
		case !outcome.Admitted:
			return errInProgress
		}
	}
	if err := s.commit(ctx, "", next, nil); err != nil {
		return err
	}
	s.logger.Warn("the store had lost the bans and overrides, so this instance wrote them again")
	return nil
}
