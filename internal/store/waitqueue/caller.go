package waitqueue

import (
	"container/heap"
	"container/list"
	"time"
)

// caller is one caller's part of a line. It exists while it waits or holds a place.
type caller struct {
	name   string
	line   *line
	queued list.List // of *waiter, by arrival
	cost   int64     // of the queued
	asking int
	held   int
	served time.Time
	index  [2]int // for each order, the position in its heap plus 1, or 0
}

func waiterAt(e *list.Element) *waiter {
	w, _ := e.Value.(*waiter)
	return w
}

func (q *Queue) callerOf(key, name string) *caller {
	l := q.lines[key]
	if l == nil {
		if q.lines == nil {
			q.lines = map[string]*line{}
		}
		l = &line{key: key, callers: map[string]*caller{}, next: callerHeap{order: fewestHeld}}
		q.lines[key] = l
	}
	c := l.callers[name]
	if c == nil {
		c = &caller{name: name, line: l}
		l.callers[name] = c
	}
	return c
}

// reorder follows every change to c. It forgets a caller, and a line, that has nothing left.
func (q *Queue) reorder(c *caller) {
	l := c.line
	l.next.update(c)
	q.longest.update(c)
	if c.queued.Len()+c.asking+c.held == 0 {
		if delete(l.callers, c.name); len(l.callers) == 0 {
			delete(q.lines, l.key)
		}
	}
}

// predecessor returns the last waiter that arrived no later than w, and the cost behind that one.
func (c *caller) predecessor(w *waiter) (e *list.Element, behind int64) {
	if front := c.queued.Front(); front == nil || w.Arrived.Before(waiterAt(front).Arrived) {
		return nil, c.cost
	}
	for e = c.queued.Back(); w.Arrived.Before(waiterAt(e).Arrived); e = e.Prev() {
		behind += waiterAt(e).Cost
	}
	return e, behind
}

func (c *caller) costBefore(w *waiter) int64 {
	_, behind := c.predecessor(w)
	return c.cost - behind
}

// push queues w. One that comes back from asking goes before those that arrived at the same time.
func (c *caller) push(w *waiter) {
	front := c.queued.Front()
	if front == nil || w.asked && !w.Arrived.After(waiterAt(front).Arrived) {
		w.element = c.queued.PushFront(w)
	} else if e, _ := c.predecessor(w); e != nil {
		w.element = c.queued.InsertAfter(w, e)
	} else {
		w.element = c.queued.PushFront(w)
	}
	c.cost += w.Cost
}

func (c *caller) remove(w *waiter) {
	c.queued.Remove(w.element)
	c.cost -= w.Cost
	w.element = nil
}

// since is when c began to wait for its next turn, so that callers who hold as many take turns.
func (c *caller) since() time.Time {
	if arrived := waiterAt(c.queued.Front()).Arrived; arrived.After(c.served) {
		return arrived
	}
	return c.served
}

// The orders of a callerHeap.
const (
	mostWaiting = iota
	fewestHeld
)

// callerHeap holds the callers that have someone queued.
type callerHeap struct {
	order   int
	callers []*caller
}

func (h *callerHeap) top() *caller {
	if len(h.callers) == 0 {
		return nil
	}
	return h.callers[0]
}

func (h *callerHeap) update(c *caller) {
	switch i, queued := c.index[h.order]-1, c.queued.Len() > 0; {
	case i >= 0 && queued:
		heap.Fix(h, i)
	case i >= 0:
		heap.Remove(h, i)
	case queued:
		heap.Push(h, c)
	}
}

func (h *callerHeap) Len() int { return len(h.callers) }

func (h *callerHeap) Less(i, j int) bool {
	a, b := h.callers[i], h.callers[j]
	if h.order == mostWaiting {
		return a.queued.Len() > b.queued.Len()
	}
	if more := a.held + a.asking - b.held - b.asking; more != 0 {
		return more < 0
	}
	return a.since().Before(b.since())
}

func (h *callerHeap) Swap(i, j int) {
	h.callers[i], h.callers[j] = h.callers[j], h.callers[i]
	h.callers[i].index[h.order], h.callers[j].index[h.order] = i+1, j+1
}

func (h *callerHeap) Push(x any) {
	c, _ := x.(*caller)
	h.callers = append(h.callers, c)
	c.index[h.order] = len(h.callers)
}

func (h *callerHeap) Pop() any {
	last := len(h.callers) - 1
	c := h.callers[last]
	h.callers[last], h.callers, c.index[h.order] = nil, h.callers[:last], 0
	return c
}
