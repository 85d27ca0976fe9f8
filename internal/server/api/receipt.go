package api

import (
	"context"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

const (
	// receiptPrefix is the version of a receipt. The rest is, in base64, a random nonce
	// and the receipt's JSON under XChaCha20-Poly1305. The nonce is also its identity.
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
	Limit  string `json:"l"`
	Key    []byte `json:"k"` // as stored
	Tier   string `json:"t,omitempty"`
	Cost   int64  `json:"c"`
	At     int64  `json:"a"`
	Slack  int64  `json:"s,omitempty"`
	Life   uint32 `json:"f"`
	Made   int64  `json:"m,omitempty"`
	Origin uint32 `json:"o,omitempty"`
}

// receiptSealer seals and opens receipts.
type receiptSealer = cipher.AEAD

func newSealer(secret []byte) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, secret, nil, "weir receipt "+receiptPrefix, chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	return chacha20poly1305.NewX(key)
}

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
	for i, step := range b.steps {
		if step < 0 || b.ops[step].Receipt.Cost == 0 {
			continue
		}
		op := &b.ops[step]
		r.Expires = max(r.Expires, outcome.Now+op.ResetAfter.Microseconds())
		r.Charges = append(r.Charges, charge{
			Limit: op.Limit.Name, Key: []byte(op.Key), Tier: b.checks[i].tier,
			Cost: op.Receipt.Cost, At: op.Receipt.At, Slack: op.Receipt.Slack, Life: op.Receipt.Life, Made: op.Receipt.Made, Origin: op.Receipt.Origin,
		})
	}
	return r
}

func (r *receipt) seal(sealer cipher.AEAD) string {
	nonce := make([]byte, sealer.NonceSize())
	_, _ = rand.Read(nonce)    // never fails
	text, _ := json.Marshal(r) // nor does this, with these types
	return receiptPrefix + base64.RawURLEncoding.EncodeToString(sealer.Seal(nonce, nonce, text, nil))
}

func openReceipt(sealer cipher.AEAD, text string) (r receipt, id string, ok bool) {
	encoded, versioned := strings.CutPrefix(text, receiptPrefix)
	sealed, err := base64.RawURLEncoding.DecodeString(encoded)
	if !versioned || err != nil || len(sealed) < sealer.NonceSize() {
		return r, "", false
	}
	nonce := sealed[:sealer.NonceSize()]
	opened, err := sealer.Open(nil, nonce, sealed[len(nonce):], nil)
	ok = err == nil && json.Unmarshal(opened, &r) == nil
	return r, string(nonce), ok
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
			ops = append(ops, store.Op{Limit: rate, Key: key, Verb: store.Refund, Receipt: algo.Receipt{Cost: c.Cost, At: c.At, Slack: c.Slack, Life: c.Life, Made: c.Made, Origin: c.Origin}})
		}
	}
	outcome, err := store.Apply(ctx, ops)
	return reply{Body: refundAnswer{outcome.Admitted && outcome.Now < r.Expires, outcome.Degraded}}, err
}
