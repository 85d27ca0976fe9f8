package weir

import (
	"time"

	"github.com/weir/weir/internal/store"
)

// Decision is the answer to a request. Of several checks, it is that of the refusal
// with the longest wait, or else of the pass with the least remaining. With an error,
// it is the zero Decision, which is not allowed.
type Decision struct {
	Verdict
	// Remaining is the cost that still fits, after this request.
	Remaining int
	// RetryAfter is the shortest wait after which a refused request would pass, with no
	// other traffic. It is 0 if the request was allowed.
	RetryAfter time.Duration
	// ResetAfter is the time until the key has its whole allowance again.
	ResetAfter time.Duration
}

// Verdict is embedded in [Decision], so write d.Allowed, d.Degraded and d.DecidedBy. It is a
// separate type only for speed: Go keeps a struct in registers up to four fields.
type Verdict struct {
	// Allowed says whether the request may go ahead.
	Allowed bool
	// Degraded means that the shared store was out, and its outage policy decided.
	Degraded bool
	// DecidedBy says which limit decided: the position of its check among those given.
	DecidedBy int32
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
	// ErrMixedStores is a decision on limiters that do not share a store.
	ErrMixedStores = store.ErrMixedStores
)

// LimitError is an error that one limiter caused, to find with errors.As. Its field Name
// is the limiter's name, and Err is the cause, such as [ErrCost] or [ErrFull]. With ErrFull, Wait is
// the time until the key would find room, or 0 if that is not known.
type LimitError = store.LimitError
