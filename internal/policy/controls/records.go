package controls

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// A store cannot list its keys, so the entries lie in numbered slots. One more record,
// the index, counts the slots and names those that changed last. Every change swaps the
// index, and every instance polls it. Both are JSON, and the index carries the version.
const (
	table         = "weir/controls"
	indexKey      = "index"
	sourceKey     = "source" // only in an instance's copy
	formatVersion = 1
	// recordsPerSlot is how many of the store's short records an entry may fill.
	recordsPerSlot = 3
	// recentChanges is as many slot numbers as fit in the index's record.
	recentChanges = 24
	// MaxEntries bounds the bans and overrides in force, together.
	MaxEntries = 10_000
)

type index struct {
	Version int `json:"version"`
	// Epoch is random, and tells a store that has lost its data from the one before.
	Epoch   string `json:"epoch"`
	Changes int64  `json:"changes"`
	Slots   int    `json:"slots"`
	// Recent holds the slots of the latest changes, the newest first.
	Recent []int `json:"recent"`
	// At is the time of the latest change, in microseconds.
	At int64 `json:"at"`
}

func parseIndex(text string) (x index, err error) {
	if text == "" {
		return x, nil
	}
	if json.Unmarshal([]byte(text), &x) != nil || x.Version != formatVersion || x.Slots > MaxEntries ||
		slices.ContainsFunc(x.Recent, func(slot int) bool { return slot < 0 || slot >= x.Slots }) {
		return x, errors.New("the stored bans and overrides are damaged, or were written by a later release of Weir")
	}
	return x, nil
}

// changedSince lists the slots that may differ from those under an older index.
func (x index) changedSince(old index) (slots []int) {
	if behind := x.Changes - old.Changes; x.Epoch == old.Epoch && behind > 0 && behind <= int64(len(x.Recent)) {
		return x.Recent[:behind]
	}
	for slot := range x.Slots {
		slots = append(slots, slot)
	}
	return slots
}

func (x index) after(slot int, now int64) index {
	x.Version, x.Changes, x.Slots, x.At = formatVersion, x.Changes+1, max(x.Slots, slot+1), now
	x.Recent = append([]int{slot}, x.Recent[:min(len(x.Recent), recentChanges-1)]...)
	return x
}

// writeTime is ample for the rest of a change to follow its index. On a Redis Cluster
// they are separate steps, and the writer may die between them.
const writeTime = 2 * time.Second

// awaitsSlots reports whether a slot is still older than the index says.
func (x index) awaitsSlots(entries []entry, now int64) bool {
	for age, slot := range x.Recent {
		if entries[slot].Change < x.Changes-int64(age) {
			return now-x.At < writeTime.Microseconds()
		}
	}
	return false
}

// records reads and writes the table.
type records struct{ table *store.Limit }

func (r records) readIndex(ctx context.Context) (text string, outcome store.Outcome, err error) {
	ops := []store.Op{{Limit: r.table, Key: indexKey, Verb: store.Get}}
	outcome, err = store.Apply(ctx, ops)
	return ops[0].Found, outcome, err
}

// claimCopy marks an instance's copy of the records with their source, and drops the index of another source's.
func (r records) claimCopy(source string) error {
	digest := digestOf(source)
	mark := store.Op{Limit: r.table, Key: sourceKey, Verb: store.Get}
	ops := []store.Op{mark}
	if _, err := store.Apply(context.Background(), ops); err != nil || ops[0].Found == string(digest[:]) {
		return err
	}
	mark.Verb, mark.Value, mark.TTL = store.Put, string(digest[:]), algo.MaxWindow
	_, err := store.Apply(context.Background(), []store.Op{mark, {Limit: r.table, Key: indexKey, Verb: store.Put}})
	return err
}

func (r records) swapIndex(old string, next index) store.Op {
	text, _ := json.Marshal(next) // numbers and text cannot fail
	return store.Op{Limit: r.table, Key: indexKey, Verb: store.Swap, Old: old, Value: string(text), TTL: algo.MaxWindow}
}

func slotKey(slot, part int) string { return strconv.Itoa(slot) + "." + strconv.Itoa(part) }

// readSlots fills in some of the entries. A slot that cannot be decoded is empty.
func (r records) readSlots(ctx context.Context, slots []int, entries []entry) (degraded bool, err error) {
	for batch := range slices.Chunk(slots, store.MaxOps/recordsPerSlot) {
		ops := make([]store.Op, len(batch)*recordsPerSlot)
		for i := range ops {
			ops[i] = store.Op{Limit: r.table, Key: slotKey(batch[i/recordsPerSlot], i%recordsPerSlot), Verb: store.Get}
		}
		outcome, err := store.Apply(ctx, ops)
		if err != nil {
			return false, err
		}
		degraded = degraded || outcome.Degraded
		for i, slot := range batch {
			var text string
			for _, op := range ops[i*recordsPerSlot:][:recordsPerSlot] {
				text += op.Found
			}
			// The decoder stops at the entry's end, before any part that a longer one left.
			var e entry
			if json.NewDecoder(strings.NewReader(text)).Decode(&e) != nil || e.Override != nil && e.Override.parseRate() != nil {
				e = entry{}
			}
			if e.Override != nil {
				e.Override.digest = e.Digest
			}
			entries[slot] = e
		}
	}
	return degraded, nil
}

// putSlot returns the steps that write a slot. A removal writes an empty entry, since an
// instance's copy of the records, which serves it in an outage, never learns of deletions.
func (r records) putSlot(slot int, e entry) (ops []store.Op, err error) {
	text, err := json.Marshal(e)
	if extra := len(text) - recordsPerSlot*store.MaxValueLen; extra > 0 {
		return nil, fmt.Errorf("%w: shorten the reason or the name by %d characters", ErrTooLong, extra)
	}
	for part := range slices.Chunk(text, store.MaxValueLen) {
		ops = append(ops, store.Op{Limit: r.table, Key: slotKey(slot, len(ops)), Verb: store.Put, Value: string(part), TTL: algo.MaxWindow})
	}
	return ops, err
}
