package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
)

// batch is the working space of a check, a peek or a charge.
type batch struct {
	question
	limits []*rules.Limit // for each check
	steps  []int          // for each check, its place in ops, or -1 where its key is unlimited
	ops    []store.Op
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// decision returns the call that applies a verb to each of its checks, all or nothing.
func (s *Service) decision(verb store.Verb) call {
	return func(ctx context.Context, body []byte) (reply, error) {
		b := batches.Get().(*batch)
		defer batches.Put(b)
		if err := b.parse(string(body)); err != nil {
			return reply{}, err
		}
		if err := s.plan(b, verb); err != nil {
			return reply{}, err
		}
		outcome, err := store.Apply(ctx, b.ops)
		if verb == store.Take {
			s.count(b, outcome.Admitted, err)
		}
		if err != nil {
			return reply{}, err
		}

		answer := b.answer(outcome)
		if !outcome.Admitted {
			s.Observer.Refused(answer.limit, answer.RetryAfter(), "via", "api")
			return reply{Status: http.StatusTooManyRequests, RetryAfter: answer.RetryAfter(), Body: answer}, nil
		}
		if b.receipt {
			answer.receipt = b.receiptFor(outcome).seal(s.sealer)
		}
		return reply{Body: answer}, nil
	}
}

// plan turns checks into steps, and changes nothing in the store.
func (s *Service) plan(b *batch, verb store.Verb) error {
	b.limits, b.steps, b.ops = b.limits[:0], b.steps[:0], b.ops[:0]
	for _, c := range b.checks {
		l, key, err := s.resolve(c)
		if err != nil {
			return err
		}
		op := store.Op{Limit: l.AllowanceOf(key, c.tier).Rate, Key: key, Verb: verb, Cost: c.cost, Final: !b.receipt}
		if b.limits = append(b.limits, l); op.Limit == nil {
			b.steps = append(b.steps, -1)
			continue
		}
		if !c.hasCost {
			op.Cost = max(l.Cost, 1)
		}
		switch {
		case verb == store.Take:
			op.Verb = l.Verb()
		case verb == store.Peek && l.Shadow: // no cost is an error for a shadow
			op.Cost = min(op.Cost, op.Limit.Rule.Capacity)
		}
		for i := range b.ops {
			if other := &b.ops[i]; other.Key == key && other.Limit.Name == l.Name && other.Limit.Rule != op.Limit.Rule {
				return badRequest("Two checks give one key of the limit %q different tiers.", l.Name)
			}
		}
		b.steps, b.ops = append(b.steps, len(b.ops)), append(b.ops, op)
	}
	if b.receipt {
		return s.allowReceipt(b, verb)
	}
	return nil
}

func (s *Service) resolve(c check) (l *rules.Limit, key string, err error) {
	switch l = s.Engine.Limit(c.limit); {
	case l == nil:
		return nil, "", badRequest("There is no limit named %.60q. The policy has: %.300s.", c.limit, s.limitNames())
	case !l.HasRate():
		return nil, "", badRequest("The limit %q has no rate: only the gateway sees requests in flight.", l.Name)
	case c.key == "" && !l.Key.Has(config.KeyGlobal):
		return nil, "", badRequest("The check on %q needs a key, as in %s.", l.Name, example)
	}
	if key, err = l.StoredKey(c.key); err != nil {
		return nil, "", badRequest("The key does not suit the %.300s.", err.Error())
	}
	return l, key, nil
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

// count tells the limits' meters, as the gateway does.
func (s *Service) count(b *batch, admitted bool, err error) {
	if cause, ok := errors.AsType[*store.LimitError](err); ok && errors.Is(err, store.ErrFull) {
		s.Engine.Limit(cause.Name).Meter.Refused("", false)
	}
	if err != nil {
		return
	}
	for i, l := range b.limits {
		switch step := b.steps[i]; {
		case step < 0:
		case !b.ops[step].Allowed:
			l.Meter.Refused(b.ops[step].Key, l.Shadow)
		case admitted:
			l.Meter.Admitted()
		}
	}
}
