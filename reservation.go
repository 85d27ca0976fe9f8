package weir

import (
	"context"
	"sync/atomic"

	"github.com/weir/weir/internal/store"
)

// Reservation is a decision that can be taken back.
type Reservation struct {
	Decision
	charges  []store.Op
	refunded atomic.Bool
}

// Reserve is [AllowAll] for a request that may turn out not to count, such as one
// that is limited only when it fails. Unless it is refunded, it stays counted.
// The reservation is never nil.
func Reserve(ctx context.Context, checks ...Check) (*Reservation, error) {
	r := new(Reservation)
	var err error
	r.Decision, err = decide(ctx, store.Take, &r.charges, checks...)
	return r, err
}

// Refund gives back what the reservation spent. It gives nothing a second time, for a
// refused request, after a reset, or once the charge has expired; a token bucket
// gets back only the part that has not refilled.
func (r *Reservation) Refund(ctx context.Context) error {
	if r.refunded.Swap(true) {
		return nil
	}
	for i := range r.charges {
		r.charges[i].Verb = store.Refund
	}
	// A request's context has often ended by the time that it is known not to count.
	_, err := store.Apply(context.WithoutCancel(ctx), r.charges)
	return err
}
