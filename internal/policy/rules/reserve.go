package rules

import (
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/internal/policy/usage"
)

// Calls whose tokens could not be counted.
const (
	errCompressedPrompt = BadRequest("The tokens of a compressed request cannot be counted. Send it without Content-Encoding.")
	errWebSocket        = BadRequest("The tokens on a WebSocket cannot be counted. Make the call over plain HTTP.")
)

// prepareCost readies the request for a limit whose cost is in the answer's body.
func (t *Ticket) prepareCost(l *Limit) error {
	if l.source != nil {
		usage.AcceptReadable(t.Header)
	}
	if !l.CostFrom.LLM {
		return nil
	}
	t.ForLLM = true
	switch encoding := strings.Join(t.Header["Content-Encoding"], ""); {
	case t.AuthFailed, t.prompt != nil:
		return nil
	case httpguts.HeaderValuesContainsToken(t.Header["Upgrade"], "websocket"):
		return errWebSocket
	case t.Body == nil || *t.Body == http.NoBody:
		return nil
	case encoding != "" && !strings.EqualFold(encoding, "identity"):
		return errCompressedPrompt
	case !t.mayReadBody(): // a refusal's wait is true only for the real reservation
		return errBodyDeferred
	}
	return t.readPrompt()
}

// reservation returns what a check takes before the request is forwarded. Where the whole cost
// comes afterwards, one unit is held meanwhile. It can grow as more of a large prompt is read.
func (t *Ticket) reservation(c *Check) int64 {
	switch l := c.Limit; {
	case !l.CostFrom.LLM:
		return max(l.Cost, 1)
	case t.prompt == nil || c.Rate == nil:
		return 1
	default:
		return min(max(t.prompt.Reservation(l.DefaultOutput(c.Rate.Rule.Capacity)), 1), algo.MaxCount)
	}
}

// unstatedCost is the least that a call costs if its answer does not say.
func (t *Ticket) unstatedCost(c *Check) int64 { return max(c.Cost, t.reservation(c)) }

// readPrompt reads the start of the body. The rest is counted as it is forwarded.
func (t *Ticket) readPrompt() error {
	if _, err := fields.Buffer(t.Body, t.engine.settings.Server.MaxInspectedBody); err != nil {
		return err
	}
	t.prompt = usage.NewPrompt(t.contentLength())
	fields.Tee(*t.Body, t.prompt)
	return nil
}

func errNeverFits(c *Check) error {
	return BadRequest(fmt.Sprintf("The call may use %d tokens, but the limit %q allows %d at once. Lower max_tokens, or shorten the prompt.",
		c.Cost, c.Limit.Name, c.Rate.Rule.Capacity))
}
