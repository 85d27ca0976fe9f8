package weir

import (
	"context"
	"slices"
	"sync"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/lease"
)

// Reservation is a decision that can be taken back. It also holds the request's places under
// [InFlight] policies. It is safe for concurrent use.
type Reservation struct {
	Decision

	mu        sync.Mutex
	charges   []store.Op
	limiters  []*Limiter // of the charges
	places    []place
	refundErr error
}

type place struct {
	lease   *lease.Lease
	limiter *Limiter
	key     string
}

// keeper renews the places of every limiter.
var keeper lease.Keeper

// Reserve is [AllowAll] for a request that may turn out not to count, such as one that is limited
// only when it fails, or that takes a place. Unless it is refunded, it stays counted.
// The reservation is never nil.
func Reserve(ctx context.Context, checks ...Check) (*Reservation, error) {
	if slices.ContainsFunc(checks, takesSharedPlace) && ctx.Err() == nil {
		ctx = context.WithoutCancel(ctx) // nobody could release a place whose answer was not awaited
	}
	r := new(Reservation)
	var err error
	r.Decision, err = decide(ctx, store.Take, r, checks...)
	return r, err
}

func takesSharedPlace(c Check) bool {
	return c.limiter != nil && c.limiter.policy.places && !c.limiter.inMemory
}

// ReserveWait is [Reserve] for a request that waits for its turn, as in [WaitAll].
func ReserveWait(ctx context.Context, checks ...Check) (*Reservation, error) {
	r := new(Reservation)
	var err error
	r.Decision, err = wait(ctx, r, checks)
	return r, err
}

func (r *Reservation) hold(ops []store.Op, checks []Check) {
	r.charges, r.limiters = make([]store.Op, 0, len(ops)), make([]*Limiter, 0, len(ops))
	for i := range ops {
		switch op, l := &ops[i], checks[i].limiter; {
		case op.Receipt.Cost == 0:
		case l.policy.places:
			r.places = append(r.places, place{keeper.Hold(op), l, op.Key})
		default:
			r.charges, r.limiters = append(r.charges, *op), append(r.limiters, l)
		}
	}
}

// Release gives back the reservation's places, and leaves its rates spent. It does nothing a second
// time, or for a refused request. A place that the store cannot be told of comes back within 30 seconds.
func (r *Reservation) Release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.places {
		_ = p.lease.Release(context.Background()) // it lapses
		p.limiter.queue.Release(p.key, "")
	}
	r.places = nil
}

// Refund gives back what the reservation spent, and its places. It gives nothing a second time, for
// a refused request, after a reset, or once the charge has expired; a token bucket gets back only
// the part that has not refilled. A refund that fails, as with [ErrUnavailable] while Redis is out,
// may or may not have happened. It is not sent again, and every later call returns the same error.
func (r *Reservation) Refund(ctx context.Context) error {
	r.Release()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.charges) > 0 {
		for i := range r.charges {
			r.charges[i].Verb = store.Refund
		}
		// A request's context has often ended by the time that it is known not to count.
		_, r.refundErr = store.Apply(context.WithoutCancel(ctx), r.charges)
		for i, l := range r.limiters {
			l.queue.Wake(r.charges[i].Key)
		}
		r.charges, r.limiters = nil, nil
	}
	return r.refundErr
}

// Restart moves the reservation's charges under sliding windows to the present, so that they count for a
// whole window from now. It is for work that takes effect some time after it was allowed.
func (r *Reservation) Restart(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var ops []store.Op
	for _, op := range r.charges {
		if op.Limit.Rule.Kind == algo.Sliding {
			op.Verb, op.Cost = store.Renew, op.Receipt.Cost
			ops = append(ops, op)
		}
	}
	if _, err := store.Apply(context.WithoutCancel(ctx), ops); err != nil {
		return err
	}
	for i := range r.charges {
		if r.charges[i].Limit.Rule.Kind == algo.Sliding {
			r.charges[i], ops = ops[0], ops[1:]
		}
	}
	return nil
}
