package web

import (
	"iter"
	"net/http"
	"slices"
	"strconv"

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

// Quota is the rate-limit headers of one decision. The zero Quota has none.
type Quota struct {
	values    [fieldCount]string // empty for a header that is not sent
	remaining int64
}

// NewQuota describes a batch that was applied at now, its Outcome's time. It keeps
// no reference to ops. Shadow limits and records are not shown.
//
// RateLimit and RateLimit-Policy list each limit, the deciding one first. The
// X-RateLimit headers describe that one alone. Both t and X-RateLimit-Reset say when
// more is available, so that on a refusal they agree with Retry-After.
func NewQuota(ops []store.Op, now int64, families Families) Quota {
	decider := store.Decider(ops)
	if decider == nil {
		return Quota{}
	}
	var ends [fieldCount]int
	text := make([]byte, 0, 256) // every value is cut from this one string
	if !families.NoRateLimit {
		text = appendList(text, ops, decider, stateField)
		ends[stateField] = len(text)
		text = appendList(text, ops, decider, policyField)
		ends[policyField] = len(text)
	}
	if !families.NoXRateLimit {
		text = strconv.AppendInt(text, decider.Limit.Rule.Capacity, 10)
		ends[limitField] = len(text)
		text = strconv.AppendInt(text, decider.Remaining, 10)
		ends[remainingField] = len(text)
		text = strconv.AppendInt(text, store.Seconds(store.Micros(now)+decider.Wait), 10)
		ends[resetField] = len(text)
	}
	q := Quota{remaining: decider.Remaining}
	all, start := string(text), 0
	for field, end := range ends {
		if end > 0 {
			q.values[field], start = all[start:end], end
		}
	}
	return q
}

func appendList(text []byte, ops []store.Op, decider *store.Op, field int) []byte {
	text = appendItem(text, decider, field)
	for i := range ops {
		if op := &ops[i]; op.Limit.Name != decider.Limit.Name && speaksForLimit(op, ops) {
			text = appendItem(append(text, ", "...), op, field)
		}
	}
	return text
}

// speaksForLimit reports whether op is the first of the strictest steps on its limit.
// A name may be listed only once, though a batch may hold several of its keys.
func speaksForLimit(op *store.Op, ops []store.Op) bool {
	var strictest *store.Op
	for i := range ops {
		if other := &ops[i]; shown(other) && other.Limit.Name == op.Limit.Name && (strictest == nil || other.Stricter(&strictest.Result)) {
			strictest = other
		}
	}
	return strictest == op
}

func shown(op *store.Op) bool { return op.Verb != store.Try && op.Verb < store.Get }

func appendItem(text []byte, op *store.Op, field int) []byte {
	text = appendFieldString(text, op.Limit.Name)
	if field == stateField {
		text = strconv.AppendInt(append(text, ";r="...), op.Remaining, 10)
		return strconv.AppendInt(append(text, ";t="...), store.Seconds(op.Wait), 10)
	}
	// A window is whole seconds. Any other is stated as the next whole number of
	// seconds, with the quota of the windows that fit in it.
	rule := &op.Limit.Rule
	quota, seconds := rule.Limit, store.Seconds(store.Micros(rule.Window))
	if rule.Window < 1e6 {
		quota = min(quota*(1e6/rule.Window), maxFieldInteger)
	}
	text = strconv.AppendInt(append(text, ";q="...), quota, 10)
	return strconv.AppendInt(append(text, ";w="...), seconds, 10)
}

const maxFieldInteger = 999_999_999_999_999

// appendFieldString writes a Structured Field string, which holds only printable
// ASCII. Other bytes are percent-encoded.
func appendFieldString(text []byte, s string) []byte {
	const hex = "0123456789abcdef"
	text = append(text, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			text = append(text, '\\', c)
		case c < ' ' || c > '~':
			text = append(text, '%', hex[c>>4], hex[c&15])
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
// h shares q's memory afterwards.
func (q *Quota) AddTo(h http.Header, r *http.Request) {
	if q.values[stateField] != "" {
		for field := stateField; field <= policyField; field++ {
			if theirs := h[fieldNames[field]]; theirs != nil {
				h[fieldNames[field]] = append(q.line(field), theirs...)
			} else {
				h[fieldNames[field]] = q.line(field)
			}
		}
	} else if q.values[limitField] == "" {
		return
	}
	if q.values[limitField] != "" && !leavesAtMost(h, q.remaining) {
		for field := limitField; field <= resetField; field++ {
			h[fieldNames[field]] = q.line(field)
		}
	}
	if crossOrigin(r) {
		expose(h)
	}
}

func (q *Quota) line(field int) []string { return q.values[field : field+1 : field+1] }

func leavesAtMost(h http.Header, remaining int64) bool {
	lines := h[fieldNames[remainingField]]
	if len(lines) == 0 {
		return false
	}
	theirs, err := strconv.ParseInt(lines[0], 10, 64)
	return err == nil && theirs <= remaining
}

func crossOrigin(r *http.Request) bool { return r.Header["Origin"] != nil }

func expose(h http.Header) {
	const name = "Access-Control-Expose-Headers"
	if !slices.Contains(h[name], exposedNames) {
		h[name] = append(h[name], exposedNames)
	}
}
