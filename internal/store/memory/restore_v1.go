package memory

import (
	"encoding/binary"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// In version 1 of a savedShard, Words holds for each entry: hash, Until, Used (a log's total,
// a record's length), generation<<16 | the rule's number, the number of cells, and two words
// for each cell. A cell is a hit, or 16 bytes of a record.
const entryWords = 5

type savedRule struct {
	Limit, Window, Burst int64
	Monthly              bool
}

func (r savedRule) class(kind algo.Kind) (class, error) {
	if kind == algo.Record {
		return reservedClass(recordClass), nil
	}
	if kind != algo.Bucket {
		r.Burst = 0
	}
	rule, err := algo.NewRule(kind, algo.Rate{Count: r.Limit, Window: store.Micros(r.Window), Monthly: r.Monthly}, r.Burst)
	return classOf(&rule), err
}

func (l *loader) decodeVersion1(saved *savedShard) error {
	blanks := map[uint16]entry{}
	for number, rule := range saved.Rules {
		c, err := rule.class(l.table.kind)
		if err != nil {
			return err
		}
		blanks[number] = entry{class: c, number: l.table.classes.number(c)}
	}
	var blob []byte
	for words := saved.Words; len(words) > 0; {
		if len(words) < entryWords || words[4] > uint64(len(words)-entryWords)/2 {
			return errDamaged
		}
		e, known := blanks[uint16(words[3])]
		cells := words[entryWords:][:2*words[4]]
		if !known || words[1] > algo.MaxTime || words[2] > algo.MaxUsed || words[3]>>16 > lowGeneration {
			return errDamaged
		}
		e.hash, e.State, e.generation = words[0], algo.State{Until: int64(words[1]), Used: int64(words[2])}, uint32(words[3]>>16)
		l.hits, blob = l.hits[:0], blob[:0]
		for i := 0; i < len(cells); i += 2 {
			if e.isBlob() {
				blob = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(blob, cells[i]), cells[i+1])
			} else {
				l.hits = append(l.hits, algo.Hit{At: int64(cells[i]), Cost: int64(cells[i+1])})
			}
		}
		if !l.add(e, l.hits, blob[:min(int64(len(blob)), e.Used)]) {
			return errDamaged
		}
		words = words[entryWords+len(cells):]
	}
	return nil
}
