package login

import "encoding/binary"

// writer builds a record or a token's contents from numbers and texts.
type writer []byte

func (w writer) ints(numbers ...int64) writer {
	for _, n := range numbers {
		w = binary.AppendVarint(w, n)
	}
	return w
}

func (w writer) text(s string) writer { return append(w.ints(int64(len(s))), s...) }

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// record returns a record that holds only numbers.
func record(numbers ...int64) string {
	return string(append(make(writer, 0, 32), version).ints(numbers...))
}

// reader reads what a writer wrote. Past the end, or past damage, it gives zeros.
type reader string

// readRecord takes a missing record, and one of another version, for an empty one.
func readRecord(found string) reader {
	if found == "" || found[0] != version {
		return ""
	}
	return reader(found[1:])
}

func (r *reader) int() int64 {
	n, size := binary.Varint([]byte((*r)[:min(len(*r), binary.MaxVarintLen64)]))
	if size <= 0 {
		*r = ""
		return 0
	}
	*r = (*r)[size:]
	return n
}

func (r *reader) bool() bool { return r.int() != 0 }

func (r *reader) text() string {
	size := r.int()
	if size < 0 || size > int64(len(*r)) {
		*r = ""
		return ""
	}
	text := string((*r)[:size])
	*r = (*r)[size:]
	return text
}
