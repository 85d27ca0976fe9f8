package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/seal"
	"github.com/weir/weir/internal/store"
)

const (
	// receiptPrefix is the version of a receipt. The rest is its JSON, sealed.
	receiptPrefix = "r1."
	// maxReceiptText keeps a receipt within the body of the call that takes it back.
	maxReceiptText = 16 << 10
)

// receipt is what one decision spent. The caller holds it, so a decision that is never
// refunded takes no room in the store.
type receipt struct {
	// From Issued to Expires, in the store's time, some charge can be given back.
	Issued  int64    `json:"i"`
	Expires int64    `json:"e"`
	Charges []charge `json:"c"`
}

type charge struct {
	Limit      string `json:"l"`
	Key        []byte `json:"k"` // as stored
	Tier       string `json:"t,omitempty"`
	Cost       int64  `json:"c"`
	At         int64  `json:"a"`
	Slack      int64  `json:"s,omitempty"`
	Generation uint32 `json:"f"`
	Made       int64  `json:"m,omitempty"`
	Origin     uint32 `json:"o,omitempty"`
}

// receiptSealer seals and opens receipts.
type receiptSealer = *seal.Key

func newSealer(secret []byte) (receiptSealer, error) { return seal.ForReceipts(secret) }

var errNoSecret = badRequest("On Redis, receipts need a secret that all instances share: add secret: ${WEIR_SECRET} to the policy.")

func (s *Service) allowReceipt(b *batch, verb store.Verb) error {
	length := 0
	for _, c := range b.checks {
		length += len(c.key) + len(c.tier)
	}
	switch {
	case verb == store.Peek:
		return badRequest("A peek spends nothing, so it has no receipt.")
	case s.sealer == nil:
		return errNoSecret
	case length > maxReceiptText:
		return badRequest("A receipt holds at most %d KiB of keys.", maxReceiptText>>10)
	}
	return nil
}

func (b *batch) receiptFor(outcome store.Outcome) *receipt {
	r := &receipt{Issued: outcome.Now, Expires: outcome.Now}
	for i := range b.Checks {
		c := &b.Checks[i]
		op := b.RateOf(c)
		if op == nil || op.Receipt.Cost == 0 {
			continue
		}
		r.Expires = max(r.Expires, outcome.Now+op.ResetAfter.Microseconds())
		r.Charges = append(r.Charges, charge{
			Limit: c.Limit.Name, Key: []byte(op.Key), Tier: b.checks[i].tier,
			Cost: op.Receipt.Cost, At: op.Receipt.At, Slack: op.Receipt.Slack, Generation: op.Receipt.Generation, Made: op.Receipt.Made, Origin: op.Receipt.Origin,
		})
	}
	return r
}

func (r *receipt) seal(key *seal.Key) string {
	text, _ := json.Marshal(r) // it cannot fail with these types
	return receiptPrefix + key.SealText("", text)
}

func openReceipt(key *seal.Key, text string) (r receipt, id string, ok bool) {
	sealed, versioned := strings.CutPrefix(text, receiptPrefix)
	opened, id, ok := key.OpenText("", sealed)
	ok = versioned && ok && json.Unmarshal(opened, &r) == nil
	return r, id, ok
}

type refundRequest struct {
	Receipt string `json:"receipt"`
}

type refundAnswer struct {
	Refunded bool `json:"refunded"`
	Degraded bool `json:"degraded,omitempty"`
}

// refund marks a receipt as used and gives back its charges in one batch, so that of any
// number of tries on any instances, one succeeds.
func (s *Service) refund(ctx context.Context, request *refundRequest) (reply, error) {
	if s.sealer == nil {
		return reply{}, errNoSecret
	}
	r, id, ok := openReceipt(s.sealer, request.Receipt)
	if !ok {
		return reply{}, badRequest(`The receipt is missing, damaged or sealed with another secret. A check with "receipt":true returns one.`)
	}
	life := min(store.Micros(r.Expires-r.Issued)+time.Second, algo.MaxWindow)
	ops := []store.Op{{Limit: s.refunds, Key: id, Verb: store.Swap, Value: "used", TTL: life}}
	for _, c := range r.Charges {
		l, key := s.Engine.Limit(c.Limit), string(c.Key)
		if l == nil { // a reload has removed it
			continue
		}
		if rate := l.AllowanceOf(key, c.Tier).Rate; rate != nil {
			ops = append(ops, store.Op{Limit: rate, Key: key, Verb: store.Refund, Receipt: algo.Receipt{Cost: c.Cost, At: c.At, Slack: c.Slack, Generation: c.Generation, Made: c.Made, Origin: c.Origin}})
		}
	}
	outcome, err := rules.Apply(ctx, ops)
	if errors.Is(err, store.ErrUnavailable) {
		return reply{}, mistake(http.StatusServiceUnavailable, "Nothing was refunded, because Redis is out. The receipt is still good: try again later.")
	}
	return reply{Body: refundAnswer{outcome.Admitted && outcome.Now < r.Expires, outcome.Degraded}}, err
}
