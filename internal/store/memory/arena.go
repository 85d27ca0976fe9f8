package memory

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/algo"
)

// extent is some words of a block's arena, or of a buffer: their capacity, a word of its own,
// and then the words. It is either an algo.Ring or a blob, whose own word is its length in
// bytes. Like a ring, it may go on beyond its end.
type extent = algo.Ring

const (
	wordBytes    = 4
	extentHeader = algo.RingHeader
)

// noRing is the ring of a log that has none. Every arena starts with the same words.
var noRing = extent{0, 0}

// appendExtent adds an empty extent to a buffer.
func appendExtent(buffer []uint32, capacity int) (grown []uint32, added extent) {
	start := len(buffer)
	grown = slices.Grow(buffer, extentHeader+capacity)[:start+extentHeader+capacity]
	grown[start], grown[start+1] = uint32(capacity), 0
	return grown, grown[start:]
}

func wordsFor(bytes int) int { return (bytes + wordBytes - 1) / wordBytes }

func blobWords(blob extent) int { return wordsFor(int(blob[1])) }

func copyBlob(from, to extent) { copy(to[1:], from[1:extentHeader+blobWords(from)]) }

// appendBlob adds an extent that holds text to a buffer.
func appendBlob[T string | []byte](buffer []uint32, text T) (grown []uint32, blob extent) {
	grown, blob = appendExtent(buffer, wordsFor(len(text)))
	blob[1] = uint32(len(text))
	for i := range blobWords(blob) {
		var word [wordBytes]byte
		copy(word[:], text[i*wordBytes:])
		blob[extentHeader+i] = binary.LittleEndian.Uint32(word[:])
	}
	return grown, blob
}

// appendBytes adds what a blob holds to text.
func appendBytes(text []byte, blob extent) []byte {
	end := len(text) + int(blob[1])
	for _, word := range blob[extentHeader:][:blobWords(blob)] {
		text = binary.LittleEndian.AppendUint32(text, word)
	}
	return text[:end]
}

// ringSlack is the room that lets a log take one more hit without looking at its ring.
const ringSlack = 8

// ringCapacity is the room given to a growing log of some words. One that the limit keeps
// to most hits needs no more than a word for each, unless they are of the wide kind.
func ringCapacity(words int, most int64) int {
	capacity := 3*words + 2*ringSlack
	if int64(words) <= most && most < int64(capacity) {
		return int(most) + ringSlack/2
	}
	return min(capacity, 3*algo.MaxHits+ringSlack)
}
