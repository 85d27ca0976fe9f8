package memory

import (
	"encoding/binary"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// arena holds logs and records end to end. Each is a header cell, whose At is an
// extent and whose Cost is a log's total or a record's length, then its own cells.
type arena []algo.Hit

const cellBytes = 16

// extent says which of the cells after a header are in use.
type extent struct {
	start, length, capacity int
}

func (x extent) pack() int64 { return int64(x.start) | int64(x.length)<<16 | int64(x.capacity)<<32 }

func unpackExtent(packed int64) extent {
	return extent{int(uint16(packed)), int(uint16(packed >> 16)), int(uint16(packed >> 32))}
}

// open returns the header and all the cells that ref names.
func (a arena) open(ref int64) (header *algo.Hit, x extent, cells []algo.Hit) {
	offset := int(ref &^ inArena)
	header = &a[offset]
	x = unpackExtent(header.At)
	return header, x, a[offset+1 : offset+1+x.capacity : offset+1+x.capacity]
}

// log returns a view of a log. Its spare capacity is the room after its newest hit.
func (a arena) log(ref int64) algo.Log {
	header, x, cells := a.open(ref)
	return algo.Log{Hits: cells[x.start : x.start+x.length], Total: header.Cost}
}

// saveLog records what became of a view.
func (a arena) saveLog(ref int64, log algo.Log) {
	header, x, _ := a.open(ref)
	*header = algo.Hit{At: extent{x.capacity - cap(log.Hits), len(log.Hits), x.capacity}.pack(), Cost: log.Total}
}

// moveLog copies a log to the start of the cells that ref names, and returns the new view.
func (a arena) moveLog(ref int64, log algo.Log) algo.Log {
	_, _, cells := a.open(ref)
	log.Hits = cells[:copy(cells, log.Hits)]
	return log
}

// slides reports whether moving a log within its own cells frees enough of them to
// be worth the copy.
func (a arena) slides(ref int64, log algo.Log) bool {
	_, x, _ := a.open(ref)
	return x.capacity-len(log.Hits) > len(log.Hits)/8
}

// logCapacity is the room given to a log of n hits.
func logCapacity(n int) int { return min(n+n/2+2, algo.MaxHits+algo.MaxHits/4) }

func recordCapacity(value string) int { return (len(value) + cellBytes - 1) / cellBytes }

func (a arena) record(ref int64) string {
	header, x, cells := a.open(ref)
	text := make([]byte, 0, store.MaxValueLen)
	for _, cell := range cells[:x.length] {
		text = binary.LittleEndian.AppendUint64(text, uint64(cell.At))
		text = binary.LittleEndian.AppendUint64(text, uint64(cell.Cost))
	}
	return string(text[:header.Cost])
}

func (a arena) saveRecord(ref int64, value string) {
	header, x, cells := a.open(ref)
	x.length = recordCapacity(value)
	*header = algo.Hit{At: x.pack(), Cost: int64(len(value))}
	for i := range x.length {
		var text [cellBytes]byte
		copy(text[:], value[i*cellBytes:])
		cells[i] = algo.Hit{At: int64(binary.LittleEndian.Uint64(text[:8])), Cost: int64(binary.LittleEndian.Uint64(text[8:]))}
	}
}
