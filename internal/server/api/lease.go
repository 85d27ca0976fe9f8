package api

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/lease"
)

// leasePrefix is the version of a lease. The rest is its places, as JSON, sealed.
const leasePrefix = "l1."

// place is one place that a lease holds. The caller keeps the lease, so any instance can renew or release it.
type place struct {
	Limit  string `json:"l"`
	Key    []byte `json:"k"` // as stored
	Tier   string `json:"t,omitempty"`
	At     int64  `json:"a"`
	Stamp  uint32 `json:"f"`
	Origin uint32 `json:"o,omitempty"`
}

func (p *place) note(r algo.Receipt) { p.At, p.Stamp, p.Origin = r.At, r.Generation, r.Origin }

func (p *place) receipt() algo.Receipt {
	return algo.Receipt{Cost: 1, At: p.At, Generation: p.Stamp, Origin: p.Origin}
}

var errNoLeaseSecret = badRequest("On Redis, leases need a secret that all instances share: add secret: ${WEIR_SECRET} to the policy.")

func (s *Service) allowLease(b *batch, verb store.Verb) error {
	length := 0
	for _, c := range b.checks {
		length += len(c.key) + len(c.tier)
	}
	switch {
	case verb == store.Charge:
		return badRequest("A charge records what is over, so it takes no lease.")
	case s.leaseKey == nil:
		return errNoLeaseSecret
	case length > maxReceiptText:
		return badRequest("A lease holds at most %d KiB of keys.", maxReceiptText>>10)
	}
	return nil
}

func (b *batch) leaseFor() (places []place) {
	var seen []*store.Op // checks on one key share a place
	for i := range b.Checks {
		c := &b.Checks[i]
		if op := b.PlaceOf(c); op != nil && op.Receipt.Cost > 0 && !slices.Contains(seen, op) {
			p := place{Limit: c.Limit.Name, Key: []byte(c.Key), Tier: b.checks[i].tier}
			p.note(op.Receipt)
			places, seen = append(places, p), append(seen, op)
		}
	}
	return places
}

func (s *Service) sealLease(places []place) string {
	text, _ := json.Marshal(places) // these types always marshal
	return leasePrefix + s.leaseKey.SealText(leasePrefix, text)
}

type leaseRequest struct {
	Lease string `json:"lease"`
}

type renewAnswer struct {
	Held      bool   `json:"held"`
	Lease     string `json:"lease,omitempty"`
	ExpiresIn int64  `json:"expires_in,omitempty"`
	Degraded  bool   `json:"degraded,omitempty"`
}

type releaseAnswer struct {
	Released bool `json:"released"`
	Degraded bool `json:"degraded,omitempty"`
}

// renew exchanges a lease for a new one. A lease that has expired is not revived, since its places may be another's by now.
func (s *Service) renew(ctx context.Context, request *leaseRequest) (reply, error) {
	used, err := s.useLease(ctx, request.Lease, 1)
	if err != nil {
		return reply{}, err
	}
	answer := renewAnswer{Held: used.held, Degraded: used.Degraded}
	if used.held {
		answer.Lease, answer.ExpiresIn = s.sealLease(used.places), store.Seconds(lease.TTL)
	} else if used.Admitted {
		for i := range used.ops {
			used.ops[i].Verb = store.Refund
		}
		_, err = rules.Apply(ctx, used.ops)
	}
	return reply{Body: answer}, err
}

func (s *Service) release(ctx context.Context, request *leaseRequest) (reply, error) {
	used, err := s.useLease(ctx, request.Lease, 0)
	return reply{Body: releaseAnswer{used.held, used.Degraded}}, err
}

// usedLease is what became of a lease's places. It was not Admitted if it had been used before.
type usedLease struct {
	store.Outcome
	held   bool // every place still was
	places []place
	ops    []store.Op // one for each of places
}

// useLease gives back a lease's places, and takes each anew at cost. The same batch marks
// the lease as used, so that a repeat cannot free another caller's place.
func (s *Service) useLease(ctx context.Context, text string, cost int64) (used usedLease, err error) {
	if s.leaseKey == nil {
		return used, errNoLeaseSecret
	}
	var places []place
	sealed, versioned := strings.CutPrefix(text, leasePrefix)
	opened, id, ok := s.leaseKey.OpenText(leasePrefix, sealed)
	if !versioned || !ok || json.Unmarshal(opened, &places) != nil {
		return used, badRequest(`The lease is missing, damaged or sealed with another secret. A check with "lease":true returns one.`)
	}
	ops := []store.Op{{Limit: s.refunds, Key: id, Verb: store.Swap, Value: "used", TTL: 2 * lease.TTL}}
	for _, p := range places {
		if l := s.Engine.Limit(p.Limit); l != nil { // a reload may have removed the limit, or its cap
			if table := l.AllowanceOf(string(p.Key), p.Tier).Places; table != nil {
				ops = append(ops, store.Op{Limit: table, Key: string(p.Key), Verb: store.Renew, Cost: cost, Receipt: p.receipt()})
				used.places = append(used.places, p)
			}
		}
	}
	if used.Outcome, err = rules.Apply(ctx, ops); err != nil {
		return usedLease{}, err
	}
	used.ops, used.held = ops[1:], used.Admitted
	for i, op := range used.ops {
		used.held = used.held && op.Allowed
		used.places[i].note(op.Receipt)
	}
	return used, nil
}
