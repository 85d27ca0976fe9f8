package lab

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/weir/weir/internal/algo"
)

// WriteJSON writes one object a request, each on a line.
func (r *Run) WriteJSON(w io.Writer) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	for _, step := range r.Steps {
		if err := encoder.Encode(step.Verdict); err != nil {
			return err
		}
	}
	return out.Flush()
}

// WriteText writes a sentence for each request, and then the totals.
func (r *Run) WriteText(w io.Writer) error {
	width := 0
	for _, step := range r.Steps {
		width = max(width, len(step.At.String()))
	}
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s, %s", r.rule.Rate(), r.rule.Kind)
	if r.rule.Kind == algo.Bucket {
		fmt.Fprintf(out, ", burst %d", r.rule.Capacity)
	}
	fmt.Fprint(out, "\n\n")
	for _, step := range r.Steps {
		verdict := "refused"
		if step.Allowed {
			verdict = "admitted"
		}
		fmt.Fprintf(out, "%-*s  %-8s  %s\n", width, step.At, verdict, step.Reason)
	}
	fmt.Fprintf(out, "\n%d admitted, %d refused.\n%s\n", r.Admitted, r.Refused, r.summary())
	return out.Flush()
}

func (r *Run) summary() string {
	text := fmt.Sprintf("The most admitted in any span of %s: %d", Seconds(r.rule.Rate().Window), r.Peak.Count)
	if r.Peak.From == r.Peak.To {
		return text + "."
	}
	return fmt.Sprintf("%s, within %s (from %s to %s).", text, r.Peak.To-r.Peak.From, r.Peak.From, r.Peak.To)
}
