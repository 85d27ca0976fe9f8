package algo

import "iter"

// Log is a queue of hits, packed so that most decisions touch one cache line. The zero
// Log is empty.
//
// A hit is its gap from the one before. With a cost of 1 and a gap under 35 minutes it
// takes one 32-bit word, and otherwise three, each with its top bit set. A short log fits
// in ends. A longer one keeps its oldest and newest words there and the rest in a Ring,
// which it reads or writes once in several decisions.
type Log struct {
	oldest, newest int64
	// tally holds, from the top: the total cost (40 bits), the number of hits (15), whether
	// the ring is nearly full (1), how many words of ends come before the ring's (4; 0 if
	// the ring is not in use), and how many are in use (4).
	tally uint64
	ends  [InlineWords]uint32
}

// InlineWords is the most words that a Log holds without a Ring. Any two hits fit in it.
const InlineWords = 6

const (
	usedMask   = 0xf
	headShift  = 4
	headMask   = 0xf << headShift
	nearlyFull = 1 << 8
	lenShift   = 9
	totalShift = 24

	wideMark  = 1 << 31
	wideWords = 3
)

// Ring is the memory for the middle of a Log: its capacity, the place and the number of
// the words in use, and then those words. It must have room for all of the log's words.
// The slice may go on beyond the ring's end, so that making one reads no memory.
type Ring []uint32

// RingHeader is the number of words that a Ring takes beyond its capacity.
const RingHeader = 2

func (r Ring) span() (words []uint32, start, length int) {
	return r[RingHeader : RingHeader+r[0]], int(r[1] >> 16), int(uint16(r[1]))
}

func (r Ring) setSpan(start, length int) { r[1] = uint32(start<<16 | length) }

// wrap brings a place that is less than twice round a ring into it.
func wrap(i, capacity int) int {
	if i >= capacity {
		return i - capacity
	}
	return i
}

func wordsOf(first uint32) int { return 1 + int(first>>31)*(wideWords-1) }

func unpackWide(a, b, c uint32) (gap, cost int64) {
	return int64(a&^wideMark)<<21 | int64(b&^wideMark>>9), int64(b%(1<<9))<<31 | int64(c&^wideMark)
}

// hitAt reads the hit that starts at a place in ends.
func (l *Log) hitAt(i int) (gap, cost int64) {
	if l.ends[i] < wideMark {
		return int64(l.ends[i]), 1
	}
	return unpackWide(l.ends[i], l.ends[i+1], l.ends[i+2])
}

// Total returns the cost of all the hits.
func (l *Log) Total() int64 { return int64(l.tally >> totalShift) }

// Newest returns the time of the latest hit that was added.
func (l *Log) Newest() int64 { return l.newest }

// Len returns the number of hits.
func (l *Log) Len() int { return int(l.tally % (1 << totalShift) >> lenShift) }

func (l *Log) used() int { return int(l.tally & usedMask) }

func (l *Log) head() int { return int(l.tally & headMask >> headShift) }

// UsesRing reports whether the log is too long to do without its ring.
func (l *Log) UsesRing() bool { return l.tally&headMask != 0 }

// Words returns the number of words that the hits take.
func (l *Log) Words(ring Ring) int {
	if !l.UsesRing() {
		return l.used()
	}
	return l.used() + int(uint16(ring[1]))
}

// HasRoom reports whether an Add is sure to find room.
func (l *Log) HasRoom(ring Ring) bool {
	if l.tally&nearlyFull == 0 && (l.UsesRing() || l.used()+wideWords <= InlineWords) {
		return true
	}
	return l.Words(ring)+wideWords <= int(ring[0])
}

// pop removes the oldest hit.
func (l *Log) pop(ring Ring) {
	e, size, cost := &l.ends, uint64(1), int64(1)
	if e[0] < wideMark {
		e[0], e[1], e[2], e[3], e[4] = e[1], e[2], e[3], e[4], e[5]
	} else {
		_, cost = unpackWide(e[0], e[1], e[2])
		e[0], e[1], e[2], size = e[3], e[4], e[5], wideWords
	}
	l.tally -= uint64(cost)<<totalShift + 1<<lenShift + size
	if l.UsesRing() {
		if l.tally -= size << headShift; !l.UsesRing() {
			l.refill(ring)
		}
	}
	gap, _ := l.hitAt(0)
	l.oldest += gap
}

// push appends a hit, or else joins it to the newest. It returns false if there is no room.
func (l *Log) push(ring Ring, at, cost int64, joins bool) bool {
	if l.tally == 0 {
		l.oldest, l.newest = at, at
	}
	at = max(at, l.newest)
	gap, hitCost, replaced, size := at-l.newest, cost, 0, 1
	if joins {
		replaced = wordsOf(l.ends[l.used()-1])
		oldGap, oldCost := l.hitAt(l.used() - replaced)
		gap, hitCost = gap+oldGap, cost+oldCost
	}
	if gap >= wideMark || hitCost != 1 {
		size = wideWords
	}
	crowded := l.used()+size-replaced > InlineWords
	if (crowded || l.tally&nearlyFull != 0) && l.Words(ring)+size-replaced > int(ring[0]) {
		return false
	}
	if l.tally -= uint64(replaced); crowded {
		l.spill(ring)
	}
	if n := l.used(); size == 1 {
		l.ends[n] = uint32(gap)
	} else {
		l.ends[n] = wideMark | uint32(gap>>21)
		l.ends[n+1] = wideMark | uint32(gap%(1<<21)<<9|hitCost>>31)
		l.ends[n+2] = wideMark | uint32(hitCost)
	}
	if l.tally += uint64(cost)<<totalShift + uint64(size); !joins {
		l.tally += 1 << lenShift
	} else if l.Len() == 1 {
		l.oldest = at
	}
	l.newest = at
	return true
}

// spill makes room in ends for any hit, by moving all but its oldest few into the ring. The
// first spill keeps only one, so a log that only grows has the most room for new hits.
func (l *Log) spill(ring Ring) {
	words, start, length := ring.span()
	head, tail := l.head(), l.head()
	kept := wordsOf(l.ends[0])
	for kept < head && kept+wordsOf(l.ends[kept]) <= InlineWords-wideWords {
		kept += wordsOf(l.ends[kept])
	}
	if head == 0 {
		tail = kept
	}
	for i := head - 1; i >= kept; i-- {
		start, length = wrap(start+len(words)-1, len(words)), length+1
		words[start] = l.ends[i]
	}
	length = appendWords(words, start, length, l.ends[tail:l.used()])
	l.setEnds(ring, start, length, kept, 0)
}

// refill takes the oldest hits out of the ring, once ends has none of them left. It keeps the
// newest hit in ends, and a word free for the next.
func (l *Log) refill(ring Ring) {
	words, start, length := ring.span()
	used := l.used()
	tail := wordsOf(l.ends[used-1])
	newest := [wideWords]uint32(l.ends[max(used-wideWords, 0):])
	length = appendWords(words, start, length, l.ends[:used-tail])
	most, head := InlineWords-tail-1, 0
	if length+tail <= InlineWords {
		most = length
	}
	for length > 0 && (head == 0 || head+wordsOf(words[start]) <= most) {
		for range wordsOf(words[start]) {
			l.ends[head] = words[start]
			head, start, length = head+1, wrap(start+1, len(words)), length-1
		}
	}
	for i, word := range newest[min(used, wideWords)-tail:][:tail] {
		l.ends[head+i] = word
	}
	l.setEnds(ring, start, length, head, tail)
}

// appendWords adds to the words in use in a ring, and returns their new number.
func appendWords(words []uint32, start, length int, more []uint32) int {
	for i, word := range more {
		words[wrap(start+length+i, len(words))] = word
	}
	return length + len(more)
}

// setEnds records which words are in use: some of the ring's, between a head and a tail in ends.
func (l *Log) setEnds(ring Ring, start, length, head, tail int) {
	ring.setSpan(start, length)
	if l.tally = l.tally&^(headMask|usedMask) | uint64(head+tail); length > 0 {
		l.tally |= uint64(head) << headShift
	}
	l.noteRoom(length, int(ring[0]))
}

// noteRoom sets nearlyFull if filling ends, and then one more hit, could leave more words than the ring holds.
func (l *Log) noteRoom(length, capacity int) {
	if l.tally &^= nearlyFull; length > 0 && length+InlineWords+wideWords > capacity {
		l.tally |= nearlyFull
	}
}

// Move copies the log's words to another ring, whose capacity is set and is at least Words.
func (l *Log) Move(from, to Ring) {
	if !l.UsesRing() {
		to.setSpan(0, 0)
		return
	}
	words, start, length := from.span()
	moved := to[RingHeader:][:length]
	copy(moved[copy(moved, words[start:]):], words)
	to.setSpan(0, length)
	l.noteRoom(length, int(to[0]))
}

// All yields the hits, oldest first.
func (l *Log) All(ring Ring) iter.Seq[Hit] {
	return func(yield func(Hit) bool) {
		var words []uint32
		var start, length int
		if l.UsesRing() {
			words, start, length = ring.span()
		}
		head, at := l.head(), l.oldest
		word := func(i int) uint32 {
			switch {
			case i < head:
				return l.ends[i]
			case i < head+length:
				return words[wrap(start+i-head, len(words))]
			}
			return l.ends[i-length]
		}
		for i := 0; i < l.used()+length; {
			first := word(i)
			gap, cost := int64(first), int64(1)
			if first >= wideMark {
				gap, cost = unpackWide(first, word(i+1), word(i+2))
			}
			if i > 0 {
				at += gap
			}
			if i += wordsOf(first); !yield(Hit{at, cost}) {
				return
			}
		}
	}
}

// RingCapacity is enough for the hits and one more, whatever their sizes.
func (h Hits) RingCapacity() int { return wideWords * (len(h) + 1) }

// Pack returns the Log of some hits, in an empty ring that has room for them.
func (h Hits) Pack(ring Ring) (log Log) {
	for _, hit := range h {
		log.push(ring, hit.At, hit.Cost, false)
	}
	return log
}
