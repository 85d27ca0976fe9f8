package redisstore

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

var wire = binary.LittleEndian

// encodeStep writes what the algorithm's file in lua/ reads.
func encodeStep(op *store.Op) string {
	rule := &op.Limit.Rule
	text := append(make([]byte, 0, 128), byte(rule.Kind), byte(op.Verb))
	if rule.Kind == algo.Record {
		text = wire.AppendUint16(appendDoubles(text, op.TTL.Microseconds()), uint16(len(op.Value)))
		return string(text) + op.Value + op.Old
	}
	cost, receipt := op.Cost, algo.Receipt{}
	if op.Verb.UsesReceipt() {
		receipt = op.Receipt
	}
	if op.Verb == store.Refund {
		cost = receipt.Cost
	}
	text = wire.AppendUint32(appendDoubles(text, cost), receipt.Generation)
	switch rule.Kind {
	case algo.Bucket:
		refill := rule.RefillTime(cost)
		text = appendStamp(text, 'B', rule.Scale())
		text = appendDoubles(text, rule.Window, rule.TicksPerMicro, rule.Full.Until, rule.Full.Used, refill.Until, refill.Used,
			receipt.At, min(receipt.Slack, rule.TicksPerMicro-1), receipt.Made)
	case algo.Fixed:
		scale := rule.Scale()
		text = appendDoubles(appendStamp(text, 'F', scale), scale.A, rule.Limit, receipt.At)
		return string(text) + encodeZone(rule.Zone)
	default:
		text = appendDoubles(text, rule.Window, rule.Limit, rule.Cell, receipt.At, receipt.Cost)
	}
	return string(text)
}

// appendStamp writes the numbers on which the meaning of a counter's state depends.
func appendStamp(text []byte, letter byte, scale algo.Scale) []byte {
	return wire.AppendUint64(wire.AppendUint64(append(text, letter), uint64(scale.A)), uint64(scale.B))
}

var encodedZones sync.Map // from *algo.Zone to string

// encodeZone lists all of a zone's offsets, since only Redis's clock says which one applies.
// Each has 3 bytes of seconds, and then 5 for the second at which it ends.
func encodeZone(zone *algo.Zone) string {
	if zone == nil {
		return ""
	}
	if text, known := encodedZones.Load(zone); known {
		return text.(string)
	}
	var text []byte
	for offset, until := range zone.Changes {
		text = wire.AppendUint64(text, uint64(offset/1e6)%(1<<24)|uint64(until/1e6)<<24)
	}
	encodedZones.Store(zone, string(text))
	return string(text)
}

func appendDoubles(text []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		text = wire.AppendUint64(text, math.Float64bits(float64(n)))
	}
	return text
}

// reply is the script's answer. Its results are the time, then one for each step:
//
//	            byte 0   1 to 4      5 to 12    13 to 20    21 to 28
//	a counter   verdict  generation  Until      Used        (its stamp)
//	a log       verdict  generation  Until      Used        the awaited hit's time
//	a record    verdict  length      end after  end before  its place in records
type reply struct {
	results, records string
}

const replyHeaderSize = 8

var (
	resultSize = [...]int{algo.Sliding: 29, algo.Fixed: 38, algo.Bucket: 38, algo.Record: 29}
	errReply   = errors.New("the script's reply is too short")
)

type result string

func (r result) allowed() bool { return r[0] == 1 }

func (r result) short() uint32 { return wire.Uint32([]byte(r[1:5])) }

func (r result) long(i int) int64 { return int64(wire.Uint64([]byte(r[5+8*i : 13+8*i]))) }

// settle fills in the results of a batch, which start at an offset.
func (r *reply) settle(b batch, offset int) store.Outcome {
	outcome := store.Outcome{Admitted: !b.refused, Now: int64(wire.Uint64([]byte(r.results[:replyHeaderSize])))}
	for i, at := 0, offset; i < len(b.ops); i++ {
		outcome.Admitted = outcome.Admitted && (result(r.results[at:]).allowed() || !b.ops[i].Verb.Gates())
		at += resultSize[b.ops[i].Limit.Rule.Kind]
	}
	for i := range b.ops {
		op, got := &b.ops[i], result(r.results[offset:])
		offset += resultSize[op.Limit.Rule.Kind]
		if op.Limit.Rule.Kind != algo.Record {
			settleLimit(op, got, outcome)
			continue
		}
		op.Result = store.Result{Allowed: got.allowed(), Found: r.records[got.long(2):][:got.short()], ResetAfter: store.Micros(got.long(0) - outcome.Now)}
		if b.oldEnds != nil {
			b.oldEnds[i] = got.long(1)
		}
	}
	return outcome
}

func settleLimit(op *store.Op, got result, outcome store.Outcome) {
	rule, after := &op.Limit.Rule, algo.State{Until: got.long(0), Used: got.long(1)}
	op.Settle(got.allowed(), after, outcome.Now)
	if _, waits := op.Awaited(); waits && rule.Kind == algo.Sliding {
		op.Wait = store.Micros(got.long(2) + rule.Window - outcome.Now)
	}
	if op.Verb.Spends() {
		op.Receipt = algo.Receipt{}
		if outcome.Admitted && op.Cost > 0 && (op.Allowed || !op.Verb.Asks()) {
			op.Receipt = rule.Receipt(after, outcome.Now, op.Cost, got.short())
		}
	}
}
