package api

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
)

// batch is the working space of a check, a peek or a charge. Its Checks are those of the question.
type batch struct {
	question
	rules.Batch
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// decision returns the call that applies a verb to each of its checks, all or nothing.
func (s *Service) decision(verb store.Verb) call {
	decide := map[store.Verb]func(*rules.Batch, context.Context) error{
		store.Take: (*rules.Batch).Take, store.Peek: (*rules.Batch).Peek, store.Charge: (*rules.Batch).Charge,
	}[verb]
	return func(ctx context.Context, body []byte) (reply, error) {
		b := batches.Get().(*batch)
		defer batches.Put(b)
		if err := b.parse(string(body)); err != nil {
			return reply{}, err
		}
		if err := s.plan(b, verb); err != nil {
			return reply{}, err
		}
		if err := decide(&b.Batch, ctx); err != nil {
			return reply{}, err
		}

		answer := b.answer()
		switch {
		case verb == store.Peek:
		case !b.Admitted:
			s.Observer.Refused(answer.limit, answer.RetryAfter(), "via", "api")
			return reply{Status: http.StatusTooManyRequests, RetryAfter: answer.RetryAfter(), Body: answer}, nil
		case b.lease:
			answer.lease = s.sealLease(b.leaseFor())
		}
		if b.receipt {
			answer.receipt = b.receiptFor(b.Outcome).seal(s.sealer)
		}
		return reply{Body: answer}, nil
	}
}

// plan turns the question into checks, and changes nothing in the store.
func (s *Service) plan(b *batch, verb store.Verb) error {
	b.Reset()
	for _, asked := range b.checks {
		l, key, err := s.resolve(asked, b.lease, verb)
		if err != nil {
			return err
		}
		l.NoteTier(asked.tier)
		c := b.Add(l, key, asked.tier)
		if c.Refundable = b.receipt; asked.hasCost {
			c.Cost = asked.cost
		}
		if !b.lease {
			c.InFlight = 0
		}
		for i := range len(b.Checks) - 1 {
			if other := &b.Checks[i]; other.Key == key && other.Limit == l && !other.Same(c.Allowance) {
				return badRequest("Two checks give one key of the limit %q different tiers.", l.Name)
			}
		}
	}
	if b.lease {
		if err := s.allowLease(b, verb); err != nil {
			return err
		}
	}
	if b.receipt {
		return s.allowReceipt(b, verb)
	}
	return nil
}

// resolve finds a check's limit and stored key. What a banned caller has already used may still be charged.
func (s *Service) resolve(c check, lease bool, verb store.Verb) (*rules.Limit, string, error) {
	l := s.Engine.Limit(c.limit)
	switch {
	case l == nil:
		return nil, "", badRequest("There is no limit named %.60q. The policy has: %.300s.", c.limit, s.limitNames())
	case !l.HasRate() && !lease:
		return nil, "", badRequest(`The limit %q has no rate, only in_flight. To take a place, send a check with "lease":true.`, l.Name)
	case c.key == "" && !l.Key.Has(config.KeyGlobal):
		return nil, "", badRequest("The check on %q needs a key, as in %s.", l.Name, example)
	}
	key, caller, err := l.ParseKey(c.key)
	if err != nil {
		return nil, "", badRequest("The key does not suit the %.300s.", err.Error())
	}
	if verb != store.Charge {
		err = s.Engine.CheckCaller(caller.Addr, caller.User)
	}
	return l, key, err
}

func (s *Service) limitNames() string {
	var names []string
	for _, l := range s.Engine.Limits() {
		names = append(names, l.Name)
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, ", ")
}
