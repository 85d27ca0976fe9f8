package memory

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Handle is a table with one rule, and what a decision needs from the store.
type Handle struct {
	table    *table
	timeline *timeline
	seed     uint64
	// allowed is 1 more than the number of the class whose entries Allow decides on. It is 0
	// until the handle is in use, and for a class without a number.
	allowed atomic.Uint32
	rule    algo.Rule

	limit *store.Limit
	user  *user
	order uint64 // among the store's handles

	firstUse sync.Once
	class    class
	number   uint16
}

// use puts the handle's settings in force. Bind does not, so that limits which are bound and
// then abandoned, as by a reload that fails, change nothing.
func (h *Handle) use() {
	h.firstUse.Do(func() {
		t := h.table
		t.configure(&h.limit.Spec, h.order)
		t.store.noteAlgorithm(t)
		h.class = classOf(&h.rule)
		if h.number = t.classes.number(h.class); h.number != ownClass {
			h.allowed.Store(uint32(h.number) + 1)
		}
	})
}

// classFor returns the class of a limit that has this handle, and its number.
func (h *Handle) classFor(limit *store.Limit) (class, uint16) {
	if h.use(); limit == h.limit {
		return h.class, h.number
	}
	c := classOf(&limit.Rule)
	return c, h.table.classes.number(c)
}
