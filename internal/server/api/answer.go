package api

import (
	"strconv"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/lease"
)

// verdict is what one check came to.
type verdict struct {
	store.Result
	limit string
}

// answer is the body of the reply to a check, a peek or a charge.
type answer struct {
	verdict        // the strictest
	degraded       bool
	receipt, lease string
	details        []verdict
}

var unlimited = store.Result{Allowed: true, Remaining: algo.MaxCount}

// answer lets a shadow limit speak only where no other does, and then never to refuse.
func (b *batch) answer() *answer {
	a := &answer{degraded: b.Degraded}
	enforced := false
	for i := range b.Checks {
		l, v := b.Checks[i].Limit, b.verdict(&b.Checks[i])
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

// verdict states what is left of a check's rate, or of its places where it has no rate.
func (b *batch) verdict(c *rules.Check) verdict {
	v := verdict{unlimited, c.Limit.Name}
	if rate := b.RateOf(c); rate != nil && !c.Unlimited {
		v.Result = rate.Result
	} else if place := b.PlaceOf(c); place != nil {
		v.Remaining = place.Remaining
	}
	if c.Reason != rules.Passed {
		v.Allowed, v.Wait = false, c.Wait
	}
	return v
}

func (a *answer) appendJSON(text []byte) []byte {
	text = a.appendFields(text)
	if a.degraded {
		text = append(text, `,"degraded":true`...)
	}
	if a.receipt != "" {
		text = append(append(append(text, `,"receipt":"`...), a.receipt...), '"')
	}
	if a.lease != "" {
		text = append(append(append(text, `,"lease":"`...), a.lease...), `","expires_in":`...)
		text = strconv.AppendInt(text, store.Seconds(lease.TTL), 10)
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
