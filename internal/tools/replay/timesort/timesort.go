// Package timesort puts any number of records in order of time, in bounded memory. It
// sorts short runs, moves them to a temporary file once they outgrow memory, and merges
// them. However late a record comes, it finds its place.
package timesort

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"io"
	"slices"
	"unsafe"
)

const (
	runBytes   = 2 << 20
	blockBytes = 32 << 10
	// A stored record is its time, its length and its bytes.
	headerLen = 8 + 4
)

// Sorter collects records and then gives them back. The zero Sorter is ready for use,
// and must be closed.
type Sorter struct {
	rank    uint64
	pending []byte
	// Most records come in order, so only the late ones need sorting.
	inOrder, late []span
	runs          []*run
	spool         spool
}

// span finds a record in pending.
type span struct {
	at         int64
	start, end uint32
}

// run is a sorted stretch of the spool, and during the merge a cursor in it.
type run struct {
	at           int64 // of the next record
	rank         uint64
	offset, size int64 // of what follows that record
	open         bool
	record       string
	block        string // what has been read from offset on
}

// Begin starts a source. Records with equal times come in the order of their sources'
// ranks, and then in the order in which they were added.
func (s *Sorter) Begin(rank uint64) error {
	err := s.endRun()
	s.rank = rank
	return err
}

// Add copies a record.
func (s *Sorter) Add(at int64, record []byte) error {
	if s.pending == nil { // growing step by step would copy them many times over
		s.pending, s.inOrder = make([]byte, 0, runBytes+blockBytes), make([]span, 0, runBytes/64)
		s.spool.tail = make([]byte, 0, memoryBytes+runBytes)
	}
	start := len(s.pending)
	s.pending = binary.LittleEndian.AppendUint64(s.pending, uint64(at))
	s.pending = append(binary.LittleEndian.AppendUint32(s.pending, uint32(len(record))), record...)
	if p, n := (span{at, uint32(start), uint32(len(s.pending))}), len(s.inOrder); n == 0 || s.inOrder[n-1].at <= at {
		s.inOrder = append(s.inOrder, p)
	} else {
		s.late = append(s.late, p)
	}
	if len(s.pending) < runBytes {
		return nil
	}
	return s.endRun()
}

func (s *Sorter) endRun() error {
	if len(s.inOrder) == 0 {
		return nil
	}
	slices.SortFunc(s.late, func(a, b span) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Compare(a.start, b.start)
	})
	first, late := s.inOrder[0].at, s.late
	if len(late) > 0 {
		first = min(first, late[0].at)
	}
	s.runs = append(s.runs, &run{at: first, rank: s.rank, offset: s.spool.size(), size: int64(len(s.pending))})
	tail := slices.Grow(s.spool.tail, len(s.pending))
	for _, p := range s.inOrder { // every late record is earlier than the last of these
		for ; len(late) > 0 && late[0].at < p.at; late = late[1:] {
			tail = append(tail, s.pending[late[0].start:late[0].end]...)
		}
		tail = append(tail, s.pending[p.start:p.end]...)
	}
	s.spool.tail, s.pending, s.inOrder, s.late = tail, s.pending[:0], s.inOrder[:0], s.late[:0]
	return s.spool.spillIfFull()
}

// Drain calls visit for each record in order, until visit returns an error. It works once.
// A record shares its memory with others, so visit clones what it keeps for long.
func (s *Sorter) Drain(visit func(at int64, record string) error) error {
	if err := s.endRun(); err != nil {
		return err
	}
	stored, queue := s.spool.finish(), runQueue(s.runs)
	s.pending, s.inOrder, s.late, s.runs = nil, nil, nil, nil
	for heap.Init(&queue); len(queue) > 0; {
		r := queue[0]
		if !r.open { // only the runs that overlap in time hold a block at once
			if err := r.next(stored); err != nil {
				return err
			}
			r.open = true
		}
		if err := visit(r.at, r.record); err != nil {
			return err
		}
		previous := r.at
		if r.size == 0 {
			heap.Pop(&queue)
			*r = run{}
		} else if err := r.next(stored); err != nil {
			return err
		} else if r.at != previous {
			heap.Fix(&queue, 0)
		}
	}
	return nil
}

// Close removes the temporary file, if there is one.
func (s *Sorter) Close() { s.spool.close() }

// next reads the record that follows, and its time.
func (r *run) next(stored io.ReaderAt) error {
	if err := r.fill(stored, headerLen); err != nil {
		return err
	}
	header := []byte(r.block[:headerLen])
	at, end := int64(binary.LittleEndian.Uint64(header)), headerLen+int(binary.LittleEndian.Uint32(header[8:]))
	if err := r.fill(stored, end); err != nil {
		return err
	}
	r.at, r.record, r.block = at, r.block[headerLen:end], r.block[end:]
	r.offset, r.size = r.offset+int64(end), r.size-int64(end)
	return nil
}

// fill makes the block at least n bytes long. One allocation serves all the records in it.
func (r *run) fill(stored io.ReaderAt, n int) error {
	if len(r.block) >= n {
		return nil
	}
	block := make([]byte, min(r.size, int64(max(n, blockBytes))))
	_, err := stored.ReadAt(block, r.offset)
	r.block = unsafe.String(&block[0], len(block))
	return err
}

// runQueue is a heap with the run whose record comes next on top.
type runQueue []*run

func (q runQueue) Len() int      { return len(q) }
func (q runQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *runQueue) Push(r any)   { *q = append(*q, r.(*run)) }

func (q runQueue) Less(i, j int) bool {
	switch a, b := q[i], q[j]; {
	case a.at != b.at:
		return a.at < b.at
	case a.rank != b.rank:
		return a.rank < b.rank
	default:
		return a.offset < b.offset
	}
}

func (q *runQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
