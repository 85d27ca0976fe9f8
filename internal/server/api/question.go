package api

import (
	"math"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/algo"
)

const (
	maxChecks = 100
	example   = `{"checks":[{"limit":"emails","key":"alice","cost":1}]}`
)

// question is the body of a check, a peek or a charge.
type question struct {
	checks                  []check
	receipt, details, lease bool
}

type check struct {
	limit, key, tier string
	cost             int64
	hasCost          bool
}

// parse reads valid JSON. It is on every decision's path, so it avoids reflection, and its
// strings are parts of text. A null is the same as no field; a repeated field is refused.
func (q *question) parse(text string) (err error) {
	*q = question{checks: q.checks[:0]}
	var seen fieldSet
	body := gjson.Parse(text)
	if body.IsObject() {
		body.ForEach(func(name, value gjson.Result) bool {
			switch seen.place(name.Str, "checks", "receipt", "details", "lease") {
			case 0:
				err = q.parseChecks(value)
			case 1:
				q.receipt, err = flag(name, value)
			case 2:
				q.details, err = flag(name, value)
			case 3:
				q.lease, err = flag(name, value)
			default:
				err = badRequest("The field %.60q is unknown or repeated. The fields are checks, receipt, details and lease.", name.Str)
			}
			return err == nil
		})
	}
	if err == nil && len(q.checks) == 0 {
		return badRequest("The body needs a list of one or more checks, as in %s.", example)
	}
	return err
}

func (q *question) parseChecks(list gjson.Result) (err error) {
	if !list.IsArray() {
		return nil
	}
	list.ForEach(func(_, item gjson.Result) bool {
		switch {
		case len(q.checks) == maxChecks:
			err = badRequest("One call takes at most %d checks.", maxChecks)
		case !item.IsObject():
			err = badRequest("Each check is an object, as in %s.", example)
		default:
			q.checks = append(q.checks, check{})
			err = q.checks[len(q.checks)-1].parse(item)
		}
		return err == nil
	})
	return err
}

func (c *check) parse(object gjson.Result) (err error) {
	var seen fieldSet
	object.ForEach(func(name, value gjson.Result) bool {
		switch seen.place(name.Str, "limit", "key", "tier", "cost") {
		case 0:
			c.limit, err = word(name, value)
		case 1:
			c.key, err = word(name, value)
		case 2:
			c.tier, err = word(name, value)
		case 3:
			err = c.parseCost(value)
		default:
			err = badRequest("A check's field %.60q is unknown or repeated. The fields are limit, key, cost and tier.", name.Str)
		}
		return err == nil
	})
	return err
}

func (c *check) parseCost(value gjson.Result) error {
	if value.Type == gjson.Null {
		return nil
	}
	if cost := value.Num; value.Type != gjson.Number || cost < 0 || cost > algo.MaxCount || cost != math.Trunc(cost) {
		return badRequest("The cost %.60s is not a whole number from 0 to %d, such as 1.", value.Raw, algo.MaxCount)
	}
	c.cost, c.hasCost = int64(value.Num), true
	return nil
}

// fieldSet is the fields of one object that have been read.
type fieldSet uint8

// place returns the index of name in known, or -1 if it is not there or has been read.
func (seen *fieldSet) place(name string, known ...string) int {
	for i, candidate := range known {
		if name == candidate && *seen&(1<<i) == 0 {
			*seen |= 1 << i
			return i
		}
	}
	return -1
}

func word(name, value gjson.Result) (string, error) {
	if value.Type != gjson.String && value.Type != gjson.Null {
		return "", badRequest(`The field %q must be a string, such as "42".`, name.Str)
	}
	return value.Str, nil
}

func flag(name, value gjson.Result) (bool, error) {
	if !value.IsBool() && value.Type != gjson.Null {
		return false, badRequest("The field %q must be true or false.", name.Str)
	}
	return value.Type == gjson.True, nil
}
