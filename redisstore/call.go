package redisstore

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/redis/rueidis"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// headerSize is the length of a program's start, which lua/begin.lua reads.
const headerSize = 14

// batch is the steps of one decision that go to Redis together.
type batch struct {
	ops  []store.Op
	keys []key
	// refused says that a gate elsewhere has failed, so that the steps only report.
	refused bool
	// guardsRefund says that its swap is what lets a refund happen only once, so that no
	// outage policy may decide it.
	guardsRefund bool
	// alone keeps other batches out of its script call.
	alone bool
	// oldEnds, unless nil, gets for each record in Redis when the one found would have ended.
	oldEnds []int64
}

// call is one run of the script, for all the batches that were added to it.
type call struct {
	plainKeys, logKeys []string
	args               []string // the program's place, then the steps
	stepIDs            []stepID
	program            []byte
	batches, ops       int
	resultsEnd         int // the length of the reply, less its records

	age int // in ticks of its batcher's watchdog
	// waiters counts the callers that have yet to return, and the sender until it has a reply.
	waiters atomic.Int32

	// Closing done publishes the reply or the error.
	done chan struct{}
	reply
	err error
}

// stepID tells which ops can share a step.
type stepID struct {
	limit *store.Limit
	verb  store.Verb
	cost  int64
}

// newCall returns an empty call with room for some ops.
func newCall(room int) *call {
	return &call{
		plainKeys:  make([]string, 0, room),
		args:       make([]string, 1, 4),
		program:    make([]byte, headerSize, headerSize+4*room),
		resultsEnd: replyHeaderSize,
		done:       make(chan struct{}),
	}
}

// add appends a batch, and returns where in the reply its results will be. Known holds
// the places of the keys that the call has already.
func (c *call) add(b batch, known map[string]byte) int {
	start := c.resultsEnd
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
		c.resultsEnd += resultSize[kind]
	}
	c.batches++
	c.ops += len(b.ops)
	return start
}

// step returns the place of an op's step, adding it unless an earlier op had the same.
func (c *call) step(op *store.Op) byte {
	if hasLocalReceipt(op) { // Redis has nothing to give back
		op = &store.Op{Limit: op.Limit, Verb: op.Verb, Cost: op.Cost}
	}
	id := stepID{op.Limit, op.Verb, op.Cost}
	if !op.Verb.UsesReceipt() && op.Verb <= store.Get {
		if i := slices.Index(c.stepIDs, id); i >= 0 {
			return byte(i)
		}
	}
	c.stepIDs, c.args = append(c.stepIDs, id), append(c.args, encodeStep(op))
	return byte(len(c.stepIDs) - 1)
}

// send runs the script, once. The clock is nil except in tests.
func (c *call) send(ctx context.Context, client rueidis.Client, clock memory.Clock) (reply, error) {
	wire.PutUint16(c.program, uint16(len(c.plainKeys)))
	wire.PutUint32(c.program[2:], rand.Uint32N(math.MaxUint32-4*store.MaxOps))
	if clock != nil {
		wire.PutUint64(c.program[6:], math.Float64bits(float64(clock.Now().UnixMicro())))
	}
	c.args[0] = rueidis.BinaryString(c.program)
	answer, err := script().Exec(ctx, client, append(c.plainKeys, c.logKeys...), c.args).ToString()
	if err != nil {
		return reply{}, err
	}
	if len(answer) < c.resultsEnd {
		return reply{}, errReply
	}
	return reply{answer[:c.resultsEnd], answer[c.resultsEnd:]}, nil
}
