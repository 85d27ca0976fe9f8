package memory

import (
	"slices"
	"sync"

	"github.com/weir/weir/internal/algo"
)

// shardCopy is the entries of a shard, copied out of its block: to rebuild it, to divide it
// anew, to save it or to restore it.
type shardCopy struct {
	entries []copied
	logs    []copiedLog
	words   []uint32
	removed []uint64 // the hashes of entries that have changed, and then expired
	scores  []uint64 // see score
	inUse   uint64   // the hash of a key that is not to be evicted, or 0
}

// copied is an entry whose Used, for a blob, is its place in words.
type copied struct {
	entry
	log int32 // its place in logs plus 1, or 0
}

type copiedLog struct {
	algo.Log
	ring     int // its place in words
	capacity int // of the ring that it is to have in a block
}

var shardCopies = sync.Pool{New: func() any { return new(shardCopy) }}

func (c *shardCopy) empty() {
	c.entries, c.logs, c.words, c.removed = c.entries[:0], c.logs[:0], c.words[:0], c.removed[:0]
	c.inUse = 0
}

// retention is how long, in microseconds, an expired entry keeps its slot while there is
// room. A key that comes and goes, as in a bucket that refills quickly, is then not new
// each time.
const retention = 60_000_000

// retained reports whether an entry is worth its room. Blobs seldom come back.
func (e *entry) retained(now int64) bool {
	return e.Until > now || e.Until > max(now-retention, 0) && !e.isBlob()
}

// unload takes the entries of b in place of its own, and leaves all of b's locked.
func (c *shardCopy) unload(t *table, b *block, now int64) {
	c.empty()
	var v value
	for p := range b.places {
		b.lock(t, &p, &v)
		c.take(&v, now)
	}
}

// take copies a value of a block, unless it has long expired.
func (c *shardCopy) take(v *value, now int64) {
	if v.retained(now) {
		v.expire(now)
		c.add(v)
	} else if v.dirty {
		c.removed = append(c.removed, v.hash)
	}
}

func (c *shardCopy) add(v *value) {
	e := copied{entry: v.entry}
	var to extent
	switch {
	case v.log != nil:
		log := copiedLog{Log: *v.log, ring: len(c.words)}
		if log.UsesRing() {
			words := log.Words(v.extent)
			c.words, to = appendExtent(c.words, words)
			log.Move(v.extent, to)
			log.capacity = min(int(v.extent[0]), ringCapacity(words, 0))
		}
		c.logs = append(c.logs, log)
		e.log = int32(len(c.logs))
	case v.isBlob():
		e.Used = int64(len(c.words))
		c.words, to = appendExtent(c.words, blobWords(v.extent))
		copyBlob(v.extent, to)
	}
	c.entries = append(c.entries, e)
}

// read sets v to an entry of the copy.
func (c *shardCopy) read(e *copied, v *value) {
	v.entry, v.log, v.extent = e.entry, nil, nil
	if e.log != 0 {
		log := &c.logs[e.log-1]
		v.log, v.extent = &log.Log, c.words[log.ring:]
	} else if e.isBlob() {
		v.extent = c.words[e.Used:]
	}
}

// capacityOf is that of the extent that an entry is to have in a block, or 0 for none.
func (c *shardCopy) capacityOf(e *copied) int {
	if e.log != 0 {
		return c.logs[e.log-1].capacity
	} else if e.isBlob() {
		return int(c.words[e.Used])
	}
	return 0
}

// room is what the entries take in a block.
func (c *shardCopy) room() (total room) {
	for i := range c.entries {
		e := &c.entries[i]
		if e.log != 0 {
			total.logs++
		}
		if capacity := c.capacityOf(e); capacity > 0 {
			total.words += extentHeader + capacity
		}
		total.extras |= withGenerations.when(e.generation > lowGeneration) | withClasses.when(e.number == ownClass)
	}
	total.keys = len(c.entries) - total.logs
	return total
}

// dropExpired removes the entries that have expired.
func (c *shardCopy) dropExpired(now int64) {
	c.entries = slices.DeleteFunc(c.entries, func(e copied) bool {
		if e.Until <= now && e.dirty {
			c.removed = append(c.removed, e.hash)
		}
		return e.Until <= now
	})
}

// compact gives up the room that is there only for speed.
func (c *shardCopy) compact(now int64) {
	c.dropExpired(now)
	for i := range c.entries {
		e := &c.entries[i]
		if e.log == 0 {
			continue
		}
		if log := &c.logs[e.log-1]; log.Len() == 1 {
			e.log = 0
		} else if log.UsesRing() {
			words := int(c.words[log.ring])
			log.capacity = min(log.capacity, words+words/8+ringSlack)
		}
	}
}

// load fills an empty block that has room for the copy.
func (c *shardCopy) load(b *block) {
	var v value
	for i := range c.entries {
		e := &c.entries[i]
		c.read(e, &v)
		if b.count(&e.entry); e.log != 0 {
			b.writeLog(&place{}, &v, c.capacityOf(e))
		} else {
			b.writeSlot(&place{}, &v, c.capacityOf(e))
		}
	}
}
