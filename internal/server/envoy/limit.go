package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir/weir/internal/algo"
)

// limit is a descriptor's rate_limit, or the override that a call carries.
type limit struct {
	table     string // the limit's name in the store and in metrics
	index     int    // its place in Descriptors.limits
	name      string
	replaces  []string
	unlimited bool
	shadow    bool
	quota     bool
	shared    bool // different values share a count, through share_threshold
	keyed     bool // some values are counted apart
	charged   timing

	rule algo.Rule
	// capacity is the rule's, or 0 for a limit that denies every hit: no rule can say that.
	capacity int64
	current  *rls.RateLimitResponse_RateLimit
}

// timing says when a limit's costs are known, which a call does not.
type timing uint8

const (
	unspecified timing = iota
	beforeResponse
	afterResponse
)

var timings = map[string]timing{"": unspecified, "before": beforeResponse, "after": afterResponse}

type unit struct {
	code   rls.RateLimitResponse_RateLimit_Unit
	length time.Duration
}

const day = 24 * time.Hour

// units is longest first. As in envoyproxy/ratelimit, none follows the calendar.
var units = []unit{
	{rls.RateLimitResponse_RateLimit_YEAR, 365 * day},
	{rls.RateLimitResponse_RateLimit_MONTH, 30 * day},
	{rls.RateLimitResponse_RateLimit_WEEK, 7 * day},
	{rls.RateLimitResponse_RateLimit_DAY, day},
	{rls.RateLimitResponse_RateLimit_HOUR, time.Hour},
	{rls.RateLimitResponse_RateLimit_MINUTE, time.Minute},
	{rls.RateLimitResponse_RateLimit_SECOND, time.Second},
}

func unitNamed(name string) (unit, bool) {
	i := slices.IndexFunc(units, func(u unit) bool { return strings.EqualFold(u.code.String(), name) })
	return units[max(i, 0)], i >= 0
}

// perUnit is a rate in the protocol's terms.
type perUnit struct {
	count, multiplier uint32
	unit              unit
}

func (p perUnit) window() (time.Duration, error) {
	if p.multiplier == 0 || time.Duration(p.multiplier) > algo.MaxWindow/p.unit.length {
		return 0, fmt.Errorf("unit_multiplier %d: use 1 or more, for a window of at most ten years", p.multiplier)
	}
	return time.Duration(p.multiplier) * p.unit.length, nil
}

func (p perUnit) limit(kind algo.Kind, burst int64) (*limit, error) {
	window, err := p.window()
	if err != nil {
		return nil, err
	}
	rule, err := algo.NewRule(kind, algo.Rate{Count: max(int64(p.count), 1), Window: window}, burst)
	l := &limit{rule: rule, current: p.message()}
	if p.count > 0 {
		l.capacity = rule.Capacity
	}
	return l, err
}

func (p perUnit) message() *rls.RateLimitResponse_RateLimit {
	message := &rls.RateLimitResponse_RateLimit{RequestsPerUnit: p.count, Unit: p.unit.code}
	if p.multiplier > 1 {
		message.UnitMultiplier = wrapperspb.UInt32(p.multiplier)
	}
	return message
}

// inUnits states a rate in the longest unit that divides its window, or else in none.
func inUnits(rate algo.Rate) perUnit {
	stated := perUnit{count: saturate(rate.Count)}
	if i := slices.IndexFunc(units, func(u unit) bool { return rate.Window%u.length == 0 }); i >= 0 {
		stated.unit, stated.multiplier = units[i], uint32(rate.Window/units[i].length)
	}
	return stated
}

func saturate(n int64) uint32 { return uint32(min(n, math.MaxUint32)) }

func (f *limitFields) limit() (*limit, error) {
	charged, known := timings[strings.ToLower(f.Charged)]
	if !known {
		return nil, fmt.Errorf("charged %q: use before or after", f.Charged)
	}
	l, err := f.numbers()
	if err != nil {
		return nil, err
	}
	l.name, l.charged = f.Name, charged
	if l.current != nil {
		l.current.Name = f.Name
	}
	return l, nil
}

func (f *limitFields) numbers() (*limit, error) {
	kind, err := algo.ParseKind(cmp.Or(f.Algorithm, algo.Fixed.String()))
	if err != nil {
		return nil, err
	}
	unit, hasUnit := unitNamed(f.Unit)
	switch {
	case f.Unlimited && (hasUnit || f.Rate != ""):
		return nil, errors.New("an unlimited limit has no unit or rate: remove one or the other")
	case f.Unlimited:
		return &limit{unlimited: true}, nil
	case f.Rate != "" && (f.Unit != "" || f.RequestsPerUnit != nil || f.UnitMultiplier != nil):
		return nil, errors.New("rate stands in place of unit and requests_per_unit: remove one or the other")
	case f.Rate != "":
		rule, err := algo.ParseRule(kind.String(), f.Rate, f.Burst)
		return &limit{rule: rule, capacity: rule.Capacity, current: inUnits(rule.Rate()).message()}, err
	case !hasUnit:
		return nil, fmt.Errorf("unit %q: use second, minute, hour, day, week, month or year, or a line such as \"rate: 10/30s\"", f.Unit)
	}
	count, countErr := whole("requests_per_unit", f.RequestsPerUnit, 0)
	multiplier, multiplierErr := whole("unit_multiplier", f.UnitMultiplier, 1)
	if err := cmp.Or(countErr, multiplierErr); err != nil {
		return nil, err
	}
	return perUnit{count, multiplier, unit}.limit(kind, f.Burst)
}

func whole(field string, number *float64, absent uint32) (uint32, error) {
	switch {
	case number == nil:
		return absent, nil
	case *number < 0 || *number > math.MaxUint32 || *number != math.Trunc(*number):
		return 0, fmt.Errorf("%s %v: use a whole number up to %d, such as 10", field, *number, uint32(math.MaxUint32))
	}
	return uint32(*number), nil
}
