package weir

import (
	"time"

	"github.com/weir/weir/internal/store"
)

// Decision is the answer to a request. Of several limiters, it is that of the refusal
// with the longest wait, or else of the pass with the least remaining. With an error,
// it is the zero Decision, which is not allowed.
type Decision struct {
	Allowed bool
	// Degraded means that the shared store was out, and its outage policy decided.
	Degraded bool
	// Remaining is the cost that still fits, after this request.
	Remaining int
	// RetryAfter is the shortest wait after which a refused request would pass, with no
	// other traffic. It is 0 if the request was allowed.
	RetryAfter time.Duration
	// MoreAfter is the time until Remaining next grows; for a refusal, it is RetryAfter.
	MoreAfter time.Duration
	// ResetAfter is the time until the key has its whole allowance again.
	ResetAfter time.Duration
	// Limiter is the limiter that decided.
	Limiter *Limiter
}

// Errors to test for with errors.Is. Each means that nothing was spent, except that
// a request to a store that then became unavailable may have been.
var (
	// ErrCost is a cost that is negative, or larger than a policy ever admits at once.
	ErrCost = store.ErrCost
	// ErrFull is a new key for which the memory cap leaves no room.
	ErrFull = store.ErrFull
	// ErrUnavailable is an outage of a shared store whose policy is to deny.
	ErrUnavailable = store.ErrUnavailable
)
