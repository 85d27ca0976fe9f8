package rules

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/internal/policy/usage"
)

// reservation returns what l takes from the request before it is forwarded. Where the whole cost
// comes afterwards, one unit is held meanwhile.
func (t *Ticket) reservation(l *Limit) (int64, error) {
	if l.source != nil {
		usage.AcceptReadable(t.Header)
	}
	if !l.CostFrom.LLM {
		return max(l.Cost, 1), nil
	}
	if t.ForLLM = true; t.AuthFailed || t.Body == nil || *t.Body == http.NoBody {
		return 1, nil
	}
	if !t.mayReadBody() { // a refusal's wait is true only for the real reservation
		return 0, errBodyDeferred
	}
	if t.prompt == nil {
		if err := t.readPrompt(); err != nil {
			return 0, err
		}
	}
	return max(t.prompt.Reservation(l.Cost), 1), nil
}

// readPrompt reads the start of the body. The rest is counted as it is forwarded.
func (t *Ticket) readPrompt() error {
	length, err := strconv.ParseInt(t.Header.Get("Content-Length"), 10, 64)
	if err != nil {
		length = -1
	}
	if _, err := fields.Buffer(t.Body, t.engine.settings.Server.MaxInspectedBody); err != nil {
		return err
	}
	t.prompt = usage.NewPrompt(length)
	fields.Tee(*t.Body, t.prompt)
	return nil
}

func errNeverFits(c *Check) error {
	return BadRequest(fmt.Sprintf("The call may use %d tokens, but the limit %q allows %d at once. Lower max_tokens, or shorten the prompt.",
		c.Cost, c.Limit.Name, c.Rate.Rule.Capacity))
}
