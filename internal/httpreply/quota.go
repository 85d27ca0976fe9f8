package httpreply

import (
	"iter"
	"net/http"
	"slices"
	"strconv"
	"unsafe"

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
	state, policy           string // empty if their family is not sent
	limit, remaining, reset int64  // limit is 0 if their family is not sent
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
	var q Quota
	if !families.NoRateLimit {
		text := appendList(make([]byte, 0, 256), ops, decider, stateField)
		split := len(text)
		both := string(appendList(text, ops, decider, policyField))
		q.state, q.policy = both[:split], both[split:]
	}
	if !families.NoXRateLimit {
		q.limit, q.remaining, q.reset = decider.Limit.Rule.Capacity, decider.Remaining, store.Seconds(store.Micros(now)+decider.Wait)
	}
	return q
}

func (q *Quota) isEmpty() bool { return q.limit == 0 && q.state == "" }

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

// lines holds a Quota's values, the slices of a header map and their digits, in one
// allocation. It is filled once.
type lines struct {
	values [fieldCount]string // empty for a header that is not sent
	digits [32]byte
}

// fill returns the room that is left for digits.
func (l *lines) fill(q *Quota) (room []byte) {
	room = l.digits[:]
	if q.state != "" {
		l.values[stateField], l.values[policyField] = q.state, q.policy
	}
	if q.limit != 0 {
		for i, number := range [...]int64{q.limit, q.remaining, q.reset} {
			l.values[limitField+i], room = decimal(number, room)
		}
	}
	return room
}

// decimal spells a number in the end of room, if it fits, and returns the room before it.
// The text is those very bytes, so nothing may write to them again.
func decimal(number int64, room []byte) (text string, left []byte) {
	start := len(room)
	for rest := uint64(number); start > 0 && number >= 0; {
		start--
		if room[start], rest = '0'+byte(rest%10), rest/10; rest == 0 {
			return unsafe.String(&room[start], len(room)-start), room[:start:start]
		}
	}
	return strconv.FormatInt(number, 10), room
}

func (l *lines) of(field int) []string { return l.values[field : field+1 : field+1] }

// All yields each header's name and value.
func (q *Quota) All() iter.Seq2[string, string] {
	l := new(lines)
	l.fill(q)
	return func(yield func(name, value string) bool) {
		for field, value := range l.values {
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
		l := new(lines)
		l.fill(q)
		l.addTo(h, q.remaining)
		expose(h, r)
	}
}

func (l *lines) addTo(h http.Header, remaining int64) {
	fresh := len(h) == 0
	for field := stateField; field <= policyField && l.values[field] != ""; field++ {
		list := l.of(field)
		if !fresh {
			list = append(list, h[fieldNames[field]]...)
		}
		h[fieldNames[field]] = list
	}
	if l.values[limitField] != "" && (fresh || !leavesAtMost(h, remaining)) {
		for field := limitField; field <= resetField; field++ {
			h[fieldNames[field]] = l.of(field)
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
