package redisstore

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/redis/rueidis"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/storeclock"
)

// Sizes in the script's input and output; lua/begin.lua and lua/decide.lua give the layout.
const (
	headerSize      = 14
	replyHeaderSize = 8
)

var (
	resultSize = [...]int{algo.Sliding: 29, algo.Fixed: 38, algo.Bucket: 38, algo.Record: 21}
	wire       = binary.LittleEndian
	errReply   = errors.New("the script's reply has the wrong shape")
)

// batch is the steps of one decision that go to Redis together.
type batch struct {
	ops  []store.Op
	keys []key
	// refused says that a gate elsewhere has failed, so that the steps only report.
	refused bool
	// alone keeps other batches out of its script call.
	alone bool
}

// call is one run of the script, for all the batches that were added to it.
type call struct {
	plainKeys, logKeys []string
	args               []string // the program's place, then the steps
	stepIDs            []stepID
	program            []byte
	batches, ops       int
	end                place

	age int // in ticks of its lane's watchdog

	// Closing done publishes the reply or the error.
	done chan struct{}
	reply
	err error
}

type reply struct {
	results string
	records []rueidis.RedisMessage
}

// place is where a batch's part of a reply starts.
type place struct{ result, record int }

// stepID tells which ops can share a step.
type stepID struct {
	limit *store.Limit
	verb  store.Verb
	cost  int64
}

// newCall returns an empty call with room for some ops.
func newCall(room int) *call {
	return &call{
		plainKeys: make([]string, 0, room),
		args:      make([]string, 1, 4),
		program:   make([]byte, headerSize, headerSize+4*room),
		end:       place{result: replyHeaderSize},
		done:      make(chan struct{}),
	}
}

// add appends a batch. Known holds the places of the keys that the call has already.
func (c *call) add(b batch, known map[string]byte) place {
	start := c.end
	open := byte(1)
	if b.refused {
		open = 0
	}
	c.program = append(c.program, byte(len(b.ops)-1), open)
	for i := range b.ops {
		op, name := &b.ops[i], b.keys[i].name
		kind := op.Limit.Rule.Kind
		at, seen := known[name]
		if !seen {
			keys := &c.plainKeys
			if kind == algo.Sliding {
				keys = &c.logKeys
			}
			at, *keys = byte(len(*keys)), append(*keys, name)
			known[name] = at
		}
		c.program = append(c.program, at, c.step(op))
		c.end.result += resultSize[kind]
		if kind == algo.Record {
			c.end.record++
		}
	}
	c.batches++
	c.ops += len(b.ops)
	return start
}

// step returns the place of an op's step, adding it unless an earlier op had the same.
func (c *call) step(op *store.Op) byte {
	id := stepID{op.Limit, op.Verb, op.Cost}
	if op.Verb != store.Refund && op.Verb <= store.Get {
		if i := slices.Index(c.stepIDs, id); i >= 0 {
			return byte(i)
		}
	}
	c.stepIDs, c.args = append(c.stepIDs, id), append(c.args, encodeStep(op))
	return byte(len(c.stepIDs) - 1)
}

// encodeStep writes what the algorithm's file in lua/ reads.
func encodeStep(op *store.Op) string {
	rule := &op.Limit.Rule
	text := append(make([]byte, 0, 128), byte(rule.Kind), byte(op.Verb))
	if rule.Kind == algo.Record {
		text = wire.AppendUint16(appendNumbers(text, op.TTL.Microseconds()), uint16(len(op.Value)))
		return string(text) + op.Value + op.Old
	}
	cost, receipt := op.Cost, algo.Receipt{}
	if op.Verb == store.Refund {
		cost, receipt = op.Receipt.Cost, op.Receipt
	}
	text = wire.AppendUint32(appendNumbers(text, cost), receipt.Life)
	switch {
	case rule.Kind == algo.Sliding:
		text = appendNumbers(text, rule.Window, rule.Limit, rule.Cell, receipt.At)
	case rule.Kind == algo.Bucket:
		refill := rule.RefillTime(cost)
		text = appendNumbers(text, rule.TicksPerMicro, rule.TicksPerToken, rule.Full.Until, rule.Full.Used,
			refill.Until, refill.Used, receipt.At, min(receipt.Slack, rule.TicksPerMicro-1))
	case rule.Monthly:
		text = appendNumbers(text, 0, rule.Limit)
	default:
		text = appendNumbers(text, rule.Window, rule.Limit)
	}
	return string(text)
}

func appendNumbers(text []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		text = wire.AppendUint64(text, uint64(n))
	}
	return text
}

// send runs the script, once. The clock is nil except in tests.
func (c *call) send(ctx context.Context, client rueidis.Client, clock storeclock.Clock) (reply, error) {
	wire.PutUint16(c.program, uint16(len(c.plainKeys)))
	wire.PutUint32(c.program[2:], rand.Uint32())
	if clock != nil {
		wire.PutUint64(c.program[6:], uint64(clock.Now().UnixMicro()))
	}
	c.args[0] = rueidis.BinaryString(c.program)
	items, err := script.Exec(ctx, client, append(c.plainKeys, c.logKeys...), c.args).ToArray()
	if err != nil {
		return reply{}, err
	}
	if len(items) != 1+c.end.record {
		return reply{}, errReply
	}
	results, err := items[0].ToString()
	if err != nil || len(results) != c.end.result {
		return reply{}, errReply
	}
	return reply{results, items[1:]}, nil
}

// settle fills in the results of the batch that was added at a place.
func (r *reply) settle(b batch, at place) store.Outcome {
	outcome := store.Outcome{Admitted: !b.refused, Now: number(r.results)}
	for i, offset := 0, at.result; i < len(b.ops); i++ {
		outcome.Admitted = outcome.Admitted && (r.results[offset] == 1 || !b.ops[i].Verb.Gates())
		offset += resultSize[b.ops[i].Limit.Rule.Kind]
	}
	for i := range b.ops {
		op := &b.ops[i]
		result := r.results[at.result:]
		at.result += resultSize[op.Limit.Rule.Kind]
		if op.Limit.Rule.Kind != algo.Record {
			settleLimit(op, result, outcome)
			continue
		}
		found, _ := r.records[at.record].ToString() // the script sends only strings
		at.record++
		op.Result = store.Result{Allowed: result[0] == 1, Found: found, ResetAfter: store.Micros(number(result[5:]) - outcome.Now)}
		if op.Verb == store.Swap {
			op.Receipt.At = number(result[13:]) // when the record found would have ended: see undo
		}
	}
	return outcome
}

// settleLimit reads a verdict, a life, the state left and, for a log, the awaited hit.
func settleLimit(op *store.Op, result string, outcome store.Outcome) {
	rule := &op.Limit.Rule
	after := algo.State{Until: number(result[5:]), Used: number(result[13:])}
	op.Settle(result[0] == 1, after, outcome.Now)
	if _, waits := op.Awaited(); waits && rule.Kind == algo.Sliding {
		op.Wait = store.Micros(number(result[21:]) + rule.Window - outcome.Now)
	}
	if op.Verb.Spends() {
		op.Receipt = algo.Receipt{}
		if outcome.Admitted && op.Cost > 0 && (op.Allowed || op.Verb == store.Charge) {
			op.Receipt = rule.Receipt(after, op.Cost, wire.Uint32([]byte(result[1:5])))
		}
	}
}

func number(text string) int64 { return int64(wire.Uint64([]byte(text[:8]))) }
