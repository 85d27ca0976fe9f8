package waitqueue

import (
	"container/list"
	"time"

	"github.com/weir/weir/internal/algo"
)

// A head whose wait is unknown asks again after these times, doubling from one to the other.
const (
	firstPoll = 5 * time.Millisecond
	lastPoll  = 100 * time.Millisecond
)

// line is the waiters and the holders of one key. It exists while it has either.
type line struct {
	key     string
	callers map[string]*caller
	next    callerHeap // the callers with someone queued
	waiting int        // queued or asking
	asking  int
	spare   int64  // the cost that is believed to fit now
	wakes   uint64 // shows an asker that room appeared while it asked

	pause     pause
	poll      time.Duration
	timerAt   time.Time
	stopTimer func()
}

// pause is what the last answer said: under rule, cost does not fit before until.
type pause struct {
	until time.Time
	cost  int64
	rule  algo.Rule
	guess bool // until is only the time to ask again
}

func (p *pause) holds(w *waiter, now time.Time) bool {
	return p.until.After(now) && w.Cost >= p.cost && w.Rule == p.rule
}

type waiter struct {
	Request
	signal  chan error // nil to ask, or why to give up
	turn    time.Duration
	caller  *caller       // nil once it has left
	element *list.Element // nil while it asks
	wakes   uint64
	asked   bool
}

func (w *waiter) misses(turn time.Time) bool { return !w.Deadline.IsZero() && turn.After(w.Deadline) }

// join returns the cost that is ahead of w, and the least time until its turn.
func (q *Queue) join(w *waiter) (ahead int64, turn time.Duration, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, c := q.Now(), q.callerOf(w.Key, w.Caller)
	l := c.line
	if l.waiting == 0 {
		l.pause, l.spare, l.poll = pause{until: now.Add(w.RetryAfter), cost: w.Cost, rule: w.Rule}, 0, 0
	}
	ahead = c.costBefore(w)
	turn = max(w.RetryAfter, l.earliestTurn(w, ahead, now))
	if w.misses(now.Add(turn)) {
		err = ErrTooLong
	} else if q.MaxWaiting > 0 && q.Len() >= q.MaxWaiting && !q.dropFromLongerThan(c, now) {
		err = ErrFull
	}
	if err != nil {
		q.reorder(c)
		return 0, turn, err
	}
	c = q.callerOf(w.Key, w.Caller) // the drop may have removed the line
	if c.line.waiting == 0 && !q.woken.Before(w.Arrived) {
		c.line.pause = pause{} // room may have appeared since the refusal
	}
	w.caller = c
	c.line.waiting++
	q.waiting.Add(1)
	c.push(w)
	q.reorder(c)
	// One that arrived earlier but joins later can push the last waiter's turn past its deadline.
	if last := waiterAt(c.queued.Back()); last != w {
		if lastTurn := c.line.earliestTurn(last, c.cost-last.Cost, now); last.misses(now.Add(lastTurn)) {
			q.reject(last, ErrTooLong, lastTurn)
		}
	}
	q.dispatch(c.line)
	return ahead, turn, nil
}

// dropFromLongerThan makes room for c's request, if another caller would still have as many waiting.
func (q *Queue) dropFromLongerThan(c *caller, now time.Time) bool {
	longest := q.longest.top()
	if longest == nil || longest.queued.Len() <= c.queued.Len()+1 {
		return false
	}
	w := waiterAt(longest.queued.Back())
	q.reject(w, ErrFull, longest.line.earliestTurn(w, longest.cost-w.Cost, now))
	return true
}

// dispatch lets every waiter ask whose turn it is, and sets the timer for the next.
func (q *Queue) dispatch(l *line) {
	for now := q.Now(); l.next.top() != nil; {
		c := l.next.top()
		w := waiterAt(c.queued.Front())
		paused := l.pause.holds(w, now)
		switch {
		case l.asking > 0 && l.spare < max(w.Cost, 1):
			return
		case paused && !l.pause.guess && w.misses(l.pause.until):
			q.reject(w, ErrTooLong, l.pause.until.Sub(now))
		case paused:
			q.setTimer(l)
			return
		default:
			c.remove(w)
			c.asking++
			l.asking++
			l.spare, w.wakes, w.asked = max(0, l.spare-w.Cost), l.wakes, true
			q.reorder(c)
			w.signal <- nil
		}
	}
}

func (q *Queue) setTimer(l *line) {
	until := l.pause.until
	if l.stopTimer != nil {
		if l.timerAt.Equal(until) {
			return
		}
		l.stopTimer()
	}
	l.timerAt, l.stopTimer = until, q.at(until, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if l.timerAt.Equal(until) {
			l.stopTimer = nil
		}
		if l.pause.until.Equal(until) {
			l.pause = pause{}
		}
		q.dispatch(l)
	})
}

func (q *Queue) wake(l *line) {
	l.wakes++
	l.pause = pause{}
	q.dispatch(l)
}

// answered takes in what w learned from a question that it began at asked.
func (q *Queue) answered(w *waiter, a Answer, asked time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c, now := w.caller, q.Now()
	l := c.line
	// A wait counts from a moment between asked and now. The later one never asks too
	// early, but a replaced clock may have leapt past the turn meanwhile.
	from := now
	if q.Clock != nil {
		from = asked
	}
	p := pause{until: from.Add(a.Wait), cost: w.Cost, rule: w.Rule}
	if a.Done {
		p.cost, l.poll, c.served = 1, 0, now
		l.spare = max(l.spare, a.Spare-int64(l.asking-1)*w.Cost)
		q.remove(w)
	} else {
		if a.Wait <= 0 {
			l.poll = min(max(2*l.poll, firstPoll), lastPoll)
			p.until, p.guess = now.Add(l.poll), true
		}
		c.asking--
		l.asking--
		c.push(w)
		q.reorder(c)
	}
	if w.wakes == l.wakes {
		if l.pause = p; a.Wait > 0 || !a.Done {
			l.spare = 0
		}
	}
	if !a.Done && w.misses(now) {
		q.reject(w, ErrTooLong, a.Wait)
	}
	q.dispatch(l)
}

// expire ends w's wait at its deadline, unless its turn has come at that very moment.
func (q *Queue) expire(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c := w.caller
	if c == nil {
		return
	}
	if q.dispatch(c.line); w.element != nil {
		q.reject(w, ErrTooLong, c.line.earliestTurn(w, 0, q.Now()))
		q.dispatch(c.line)
	}
}

// reject removes a queued waiter, and tells it why.
func (q *Queue) reject(w *waiter, err error, turn time.Duration) {
	q.remove(w)
	w.turn = turn
	w.signal <- err
}

func (q *Queue) leave(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if c := w.caller; c != nil {
		q.remove(w)
		q.dispatch(c.line)
	}
}

func (q *Queue) remove(w *waiter) {
	c, l := w.caller, w.caller.line
	if w.element != nil {
		c.remove(w)
	} else {
		c.asking--
		l.asking--
	}
	w.caller = nil
	q.waiting.Add(-1)
	if l.waiting--; l.waiting == 0 && l.stopTimer != nil {
		l.stopTimer()
		l.stopTimer = nil
	}
	q.reorder(c)
}
