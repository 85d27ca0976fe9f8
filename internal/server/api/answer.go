package api

import (
	"strconv"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// verdict is what one check came to.
type verdict struct {
	store.Result
	limit string
}

// answer is the body of the reply to a check, a peek or a charge.
type answer struct {
	verdict  // the strictest
	degraded bool
	receipt  string
	details  []verdict
}

var unlimited = store.Result{Allowed: true, Remaining: algo.MaxCount}

// answer lets a shadow limit speak only where no other does, and then never to refuse.
func (b *batch) answer(outcome store.Outcome) *answer {
	a := &answer{degraded: outcome.Degraded}
	enforced := false
	for i, l := range b.limits {
		v := verdict{unlimited, l.Name}
		if step := b.steps[i]; step >= 0 {
			v.Result = b.ops[step].Result
		}
		if b.details {
			a.details = append(a.details, v)
		}
		v.Allowed = v.Allowed || l.Shadow
		if i == 0 || !enforced && !l.Shadow || enforced != l.Shadow && v.Stricter(&a.Result) {
			a.verdict, enforced = v, !l.Shadow
		}
	}
	return a
}

func (a *answer) appendJSON(text []byte) []byte {
	text = a.appendFields(text)
	if a.degraded {
		text = append(text, `,"degraded":true`...)
	}
	if a.receipt != "" {
		text = append(append(append(text, `,"receipt":"`...), a.receipt...), '"')
	}
	if a.details != nil {
		text = append(text, `,"checks":[`...)
		for _, v := range a.details {
			text = strconv.AppendInt(append(v.appendFields(text), `,"reset_after":`...), store.Seconds(v.ResetAfter), 10)
			text = append(text, "},"...)
		}
		text[len(text)-1] = ']'
	}
	return append(text, "}\n"...)
}

// nameEscaper is all that JSON needs for a limit's name, which is printable.
var nameEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// appendFields leaves the object open.
func (v *verdict) appendFields(text []byte) []byte {
	text = strconv.AppendBool(append(text, `{"allowed":`...), v.Allowed)
	text = strconv.AppendInt(append(text, `,"remaining":`...), v.Remaining, 10)
	text = strconv.AppendInt(append(text, `,"retry_after":`...), store.Seconds(v.RetryAfter()), 10)
	return append(append(append(text, `,"limit":"`...), nameEscaper.Replace(v.limit)...), '"')
}
