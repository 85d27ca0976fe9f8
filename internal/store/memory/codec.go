package memory

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/weir/weir/internal/algo"
)

// Snapshots and annexes are lists of unsigned varints.

func appendNumbers(text []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		text = binary.AppendUvarint(text, uint64(n))
	}
	return text
}

// appendHits writes the number of hits, and then each one's gap from the last and its cost.
func appendHits(text []byte, n int, hits iter.Seq[algo.Hit]) []byte {
	text = appendNumbers(text, int64(n))
	var last int64
	for hit := range hits {
		text, last = appendNumbers(text, hit.At-last, hit.Cost), hit.At
	}
	return text
}

// decoder reads numbers, and gives zeros once it has found damage.
type decoder struct {
	rest    []byte
	damaged bool
}

func (d *decoder) fail() { d.rest, d.damaged = nil, true }

func (d *decoder) number(most int64) int64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > uint64(most) {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return int64(n)
}

func (d *decoder) time() int64 { return d.number(algo.MaxTime) }

func (d *decoder) generation() uint32 { return uint32(d.number(math.MaxUint32)) }

func (d *decoder) state() algo.State {
	return algo.State{Until: d.time(), Used: d.number(algo.MaxUsed)}
}

func (d *decoder) bytes(n int64) (text []byte) {
	if n > int64(len(d.rest)) {
		d.fail()
		return make([]byte, min(n, 8))
	}
	text, d.rest = d.rest[:n], d.rest[n:]
	return text
}

// hits appends what appendHits wrote.
func (d *decoder) hits(hits algo.Hits) algo.Hits {
	var at int64
	for range d.number(algo.MaxHits) {
		at += d.time()
		hits = append(hits, algo.Hit{At: at, Cost: d.number(algo.MaxUsed)})
	}
	return hits
}
