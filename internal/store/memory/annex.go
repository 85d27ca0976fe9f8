package memory

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/algo"
)

// annex is what few keys need beyond their entry: their counts under other scales, and a
// bucket's cuts. It is stored as a blob in an entry of its own, in the same shard.
// redisstore/lua/annex.lua is its twin.
type annex struct {
	cuts      []algo.Cut
	cutsUntil int64
	// counts has an element for each scale that the key has been used under, if that is
	// more than one. The one for the entry's own scale is empty.
	counts      []count
	countsUntil int64
	pinned      bool // a count was blocked when it was set aside

	changed bool
}

func (a *annex) until() int64 { return max(a.cutsUntil, a.countsUntil) }

// count is what a key has used under one scale.
type count struct {
	scale      algo.Scale
	window     int64 // of the rule that first entered the scale; 0 if that is not known
	state      algo.State
	generation uint32
	hits       algo.Hits
}

const maxCounts = 8

// annexHash is in the same shard as its key's hash, and is even where all keys' are odd.
func annexHash(hash uint64) uint64 { return hash ^ 0x9e3779b9 }

// changeRule restates the value under the step's rule, and reports whether that changed it.
//
// Within one scale there is nothing to do. Across two, it would lose usage: a window of a
// second forgets what a window of an hour must keep. So the count of the scale that the key
// leaves is set aside, and is taken up again if the key comes back to it. Only a scale that
// is new to the key starts from the count that it finds.
func (s *step) changeRule() bool {
	v, scale := &s.v, s.class.scale()
	was := v.class
	v.class, v.number = s.class, s.number
	if was.scale() == scale && s.place.exists() {
		return true
	}
	live := v.Until > s.now
	if !live && len(s.peekAnnex().counts) == 0 {
		return s.place.exists()
	}
	a := s.readAnnex()

	next, leftWindow := count{state: algo.State{Until: s.now}}, int64(0)
	if live {
		left := a.countOf(was.scale(), scale)
		left.state, left.generation = v.State, v.generation
		if v.log != nil {
			left.hits = slices.Clone(s.hits())
		}
		wasRule := was.scale().Rule(s.rule.Kind, was.capacity())
		a.pinned = a.pinned || wasRule.Remaining(v.State, s.now) == 0
		next, leftWindow = *left, left.window
		if v.log == nil {
			next.state = s.rule.Adopt(v.State, was.scale(), s.now)
		}
	}
	known := slices.ContainsFunc(a.counts, func(c count) bool { return c.scale == scale })
	own := a.countOf(scale, was.scale())
	// Buckets of one window are tiers of one limit, so what was spent under either counts.
	if known && (s.rule.Kind != algo.Bucket || leftWindow != s.rule.Window || own.state.After(next.state)) {
		next = *own
	}
	*own = count{scale: scale, window: cmp.Or(own.window, s.rule.Window)}
	a.countsUntil, a.changed = max(a.countsUntil, v.Until), true

	if v.State, v.generation = next.state, next.generation; v.log != nil {
		s.setHits(next.hits)
	}
	if v.expire(s.now); v.Until <= s.now {
		v.Until = s.now
	} else if s.rule.Kind == algo.Bucket {
		a.cuts, a.cutsUntil = append(a.cuts[:0], algo.CutAll(s.now)), max(a.countsUntil, a.cutsUntil, v.Until)
	}
	a.countsUntil = max(a.countsUntil, v.Until)
	return true
}

// countOf finds or adds the count of a scale. To make room it drops the count that ends
// first, other than that of the scale to keep.
func (a *annex) countOf(scale, keep algo.Scale) *count {
	first := -1
	for i := range a.counts {
		if c := &a.counts[i]; c.scale == scale {
			return c
		} else if c.scale != keep && (first < 0 || c.state.Until < a.counts[first].state.Until) {
			first = i
		}
	}
	if len(a.counts) == maxCounts {
		a.counts = slices.Delete(a.counts, first, first+1)
	}
	a.counts = append(a.counts, count{scale: scale})
	return &a.counts[len(a.counts)-1]
}

var noAnnex annex

// peekAnnex is readAnnex for a caller that changes nothing. It allocates only if the key has one.
func (s *step) peekAnnex() *annex {
	if s.annex == nil {
		if s.block.annexes == 0 {
			return &noAnnex
		} else if p := s.block.placeOf(annexHash(s.hash)); !p.exists() {
			return &noAnnex
		}
	}
	return s.readAnnex()
}

// readAnnex returns the key's annex, which is empty if it has none. The shard's mutex is
// enough to guard it.
func (s *step) readAnnex() *annex {
	if s.annex != nil {
		return s.annex
	}
	s.annex = new(annex)
	if p := s.block.placeOf(annexHash(s.hash)); p.exists() {
		var v value
		s.block.lock(s.table, &p, &v)
		if p.unlock(); v.Until > s.now {
			s.batch.text = appendBytes(s.batch.text[:0], v.extent)
			s.annex.decode(&decoder{rest: s.batch.text})
			if s.annex.pinned = v.number == pinnedAnnexClass; s.annex.countsUntil <= s.now {
				s.annex.counts, s.annex.pinned = nil, false
			}
		}
	}
	return s.annex
}

func (s *step) writesAnnex() bool { return s.annex != nil && s.annex.changed }

// packAnnex returns the annex as a value, and its place.
func (s *step) packAnnex() (p place, v value) {
	v.hash, v.number, v.Until, v.dirty = annexHash(s.hash), annexClass, s.annex.until(), true
	if s.annex.pinned {
		v.number = pinnedAnnexClass
	}
	if v.Until > s.now {
		s.batch.text = s.annex.encode(s.batch.text[:0])
		s.batch.words, v.extent = appendBlob(s.batch.words, s.batch.text)
	}
	return s.block.placeOf(v.hash), v
}

// encode writes a stored format: a change here needs a new version of the snapshot.
func (a *annex) encode(text []byte) []byte {
	text = appendNumbers(text, a.cutsUntil, a.countsUntil, int64(len(a.cuts)))
	for _, cut := range a.cuts {
		text = appendNumbers(text, cut.At, cut.Start, cut.Length)
	}
	text = appendNumbers(text, int64(len(a.counts)))
	for _, c := range a.counts {
		text = appendNumbers(text, c.scale.A, c.scale.B, c.window, c.state.Until, c.state.Used, int64(c.generation))
		text = appendHits(text, len(c.hits), slices.Values(c.hits))
	}
	return text
}

func (a *annex) decode(d *decoder) {
	a.cutsUntil, a.countsUntil = d.time(), d.time()
	for range d.number(algo.MaxCuts) {
		a.cuts = append(a.cuts, algo.Cut{At: d.time(), Start: d.time(), Length: d.time()})
	}
	for range d.number(maxCounts) {
		a.counts = append(a.counts, count{algo.Scale{A: d.time(), B: d.time()}, d.time(), d.state(), d.generation(), d.hits(nil)})
	}
}
