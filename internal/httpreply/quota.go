package httpreply

import (
	"iter"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/store"
)

// Families chooses among the rate-limit headers. The zero value sends them all.
type Families struct {
	NoRateLimit  bool // leave out RateLimit and RateLimit-Policy
	NoXRateLimit bool // leave out X-RateLimit-Limit, -Remaining and -Reset
}

const (
	stateField = iota
	policyField
	limitField
	remainingField
	resetField
	fieldCount
)

// fieldNames are spelled as net/http's header map wants them.
var fieldNames = [fieldCount]string{"Ratelimit", "Ratelimit-Policy", "X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"}

const exposedNames = "RateLimit, RateLimit-Policy, Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset"

// Usage is what one limit found for one key.
type Usage struct {
	Name            string
	Limit, Capacity int64
	Window          time.Duration // 0 for a cap on requests in flight, which has no headers
	store.Result
}

// appendUsages adds the steps of a batch that a client is told of: not shadow limits, nor records.
func appendUsages(usages []Usage, ops []store.Op) []Usage {
	for i := range ops {
		if op := &ops[i]; op.Verb != store.Try && op.Verb < store.Get {
			rule := &op.Limit.Rule
			usages = append(usages, Usage{op.Limit.Name, rule.Limit, rule.Capacity, store.Micros(rule.Window), op.Result})
		}
	}
	return usages
}

// strictest returns the first of the strictest usages of the named limit, or with "" of any. It may be nil.
func strictest(usages []Usage, name string) (found *Usage) {
	for i := range usages {
		if u := &usages[i]; (name == "" || u.Name == name) && (found == nil || u.Stricter(&found.Result)) {
			found = u
		}
	}
	return found
}

// Quota is the rate-limit headers of one decision. The zero Quota has none.
type Quota struct {
	values    [fieldCount]string // empty for a header that is not sent
	remaining int64
}

// NewQuota describes a batch that was applied at now, its Outcome's time. It keeps no reference to ops.
func NewQuota(ops []store.Op, now int64, families Families) (q Quota) {
	q.Describe(appendUsages(make([]Usage, 0, 4), ops), now, families)
	return q
}

// Describe fills in a zero Quota.
//
// RateLimit and RateLimit-Policy list each limit, the deciding one first. The
// X-RateLimit headers describe that one alone. Both t and X-RateLimit-Reset say when
// more is available, so that on a refusal they agree with Retry-After.
func (q *Quota) Describe(usages []Usage, now int64, families Families) {
	if isCap := func(u Usage) bool { return u.Window == 0 }; slices.ContainsFunc(usages, isCap) {
		usages = slices.DeleteFunc(slices.Clone(usages), isCap)
	}
	decider := strictest(usages, "")
	if decider == nil {
		return
	}
	// The values are parts of one string, which takes one allocation.
	text, ends := make([]byte, 0, 256), [fieldCount]int{}
	for field := stateField; field <= policyField && !families.NoRateLimit; field++ {
		text = appendList(text, usages, decider, field)
		ends[field] = len(text)
	}
	for i, number := range [...]int64{decider.Capacity, decider.Remaining, store.Seconds(store.Micros(now) + decider.Wait)} {
		if !families.NoXRateLimit {
			text = strconv.AppendInt(text, number, 10)
		}
		ends[limitField+i] = len(text)
	}
	all, start := string(text), 0
	for field, end := range ends {
		q.values[field], start = all[start:end], end
	}
	q.remaining = decider.Remaining
}

func (q *Quota) isEmpty() bool { return q.values[stateField] == "" && q.values[limitField] == "" }

// appendList names each limit once, though a batch may hold several of its keys.
func appendList(text []byte, usages []Usage, decider *Usage, field int) []byte {
	text = appendItem(text, decider, field)
	for i := range usages {
		if u := &usages[i]; u != decider && u.Name != decider.Name && u == strictest(usages, u.Name) {
			text = appendItem(append(text, ", "...), u, field)
		}
	}
	return text
}

func appendItem(text []byte, u *Usage, field int) []byte {
	text = appendFieldString(text, u.Name)
	if field == stateField {
		text = strconv.AppendInt(append(text, ";r="...), u.Remaining, 10)
		return strconv.AppendInt(append(text, ";t="...), store.Seconds(u.Wait), 10)
	}
	// A window is whole seconds. Any other is stated as the next whole number of
	// seconds, with the quota of the windows that fit in it.
	quota := u.Limit
	if u.Window < time.Second {
		quota = min(quota*int64(time.Second/u.Window), maxFieldInteger)
	}
	text = strconv.AppendInt(append(text, ";q="...), quota, 10)
	return strconv.AppendInt(append(text, ";w="...), store.Seconds(u.Window), 10)
}

const maxFieldInteger = 999_999_999_999_999

// appendFieldString writes a Structured Field string, which holds only printable
// ASCII. Other bytes are percent-encoded.
func appendFieldString(text []byte, s string) []byte {
	text = append(text, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			text = append(text, '\\', c)
		case c < ' ' || c > '~':
			text = append(text, '%', hexDigits[c>>4], hexDigits[c&15])
		default:
			text = append(text, c)
		}
	}
	return append(text, '"')
}

// All yields each header's name and value.
func (q *Quota) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for field, value := range q.values {
			if value != "" && !yield(fieldNames[field], value) {
				return
			}
		}
	}
}

// AddTo adds the headers to h, the final answer to r, and shows them to scripts of
// another origin. What an upstream or an inner limiter has put there is not loosened:
// the lists grow, and the X-RateLimit headers with the least remaining stay.
func (q *Quota) AddTo(h http.Header, r *http.Request) {
	if !q.isEmpty() {
		own := *q
		own.moveTo(h)
		expose(h, r)
	}
}

// moveTo gives h slices of q itself, so q must serve nothing else afterwards.
func (q *Quota) moveTo(h http.Header) {
	fresh := len(h) == 0
	for field := stateField; field <= policyField && q.values[field] != ""; field++ {
		list := q.values[field : field+1 : field+1]
		if !fresh {
			list = append(list, h[fieldNames[field]]...)
		}
		h[fieldNames[field]] = list
	}
	if q.values[limitField] != "" && (fresh || !leavesAtMost(h, q.remaining)) {
		for field := limitField; field <= resetField; field++ {
			h[fieldNames[field]] = q.values[field : field+1 : field+1]
		}
	}
}

func leavesAtMost(h http.Header, remaining int64) bool {
	lines := h[fieldNames[remainingField]]
	if len(lines) == 0 {
		return false
	}
	theirs, err := strconv.ParseInt(lines[0], 10, 64)
	return err == nil && theirs <= remaining
}

// expose shows the headers to a script of another origin, if r may come from one.
func expose(h http.Header, r *http.Request) (crossOrigin bool) {
	const name = "Access-Control-Expose-Headers"
	if r.Header["Origin"] == nil {
		return false
	}
	if !slices.Contains(h[name], exposedNames) {
		h[name] = append(slices.Clip(h[name]), exposedNames) // CORS middleware shares its list among answers
	}
	return true
}

const hexDigits = "0123456789abcdef"
