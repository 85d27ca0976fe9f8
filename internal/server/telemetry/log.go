package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
)

// Each topic, such as one limit's refusals, gets so many lines in each period.
const (
	linesPerPeriod = 10
	thinningPeriod = 5 * time.Second
)

// thinner counts one topic's lines in the current period.
type thinner struct{ lines atomic.Int64 }

// due reports whether a topic has a line left. The rest are counted, and summed up in
// one line when the period ends. A topic must not come from a client.
func (o *Observer) due(topic string) bool {
	t := o.thinners.get(topic, func() *thinner { return &thinner{} })
	lines := t.lines.Add(1)
	if lines == 1 {
		time.AfterFunc(thinningPeriod, func() {
			if omitted := t.lines.Swap(0) - linesPerPeriod; omitted > 0 {
				o.Logger.Info("lines left out", "about", topic, "count", omitted, "period", thinningPeriod.String())
			}
		})
	}
	return lines <= linesPerPeriod
}

// Warn logs a warning that may come in floods. The message must be a constant.
func (o *Observer) Warn(message string, args ...any) {
	if o.due(message) {
		o.Logger.Warn(message, args...)
	}
}

// Refused logs a refusal that did not come through a Ticket.
func (o *Observer) Refused(limit string, wait time.Duration, args ...any) {
	o.logRefusal("refused", limit, wait, args)
}

// WouldRefuse is Refused for shadow mode.
func (o *Observer) WouldRefuse(limit string, wait time.Duration, args ...any) {
	o.logRefusal("would refuse", limit, wait, args)
}

func (o *Observer) logRefusal(message, limit string, wait time.Duration, args []any) {
	if o.settings.Load().Refusals && o.due(limit) {
		o.Logger.Info(message, append([]any{"limit", limit, "retry_after", store.Seconds(wait)}, args...)...)
	}
}

// Decided logs a refusal, or what a shadow limit would have refused. Its error is the one from Route or Decide.
func (o *Observer) Decided(t *rules.Ticket, err error) {
	if err != nil && errors.As(err, new(*rules.Forbidden)) {
		o.forbidden.Inc()
	}
	if !o.settings.Load().Refusals {
		return
	}
	switch {
	case err != nil && errors.As(err, new(*rules.Forbidden)):
		if o.due("forbidden") {
			o.logRequest(slog.LevelInfo, "forbidden", t, slog.String("reason", clip(err.Error())))
		}
	case err != nil:
		if problem := admission.Problem(err); problem.Status >= http.StatusInternalServerError && o.due("cannot decide") {
			o.logRequest(slog.LevelWarn, "cannot decide", t, slog.Int("status", problem.Status), slog.Any("error", err))
		} else if problem.Status < http.StatusInternalServerError && o.due("bad request") {
			o.logRequest(slog.LevelInfo, "bad request", t, slog.Int("status", problem.Status), slog.Any("error", err))
		}
	case !t.Admitted:
		if limit := t.Refusers()[0]; o.due(limit) {
			o.logRequest(slog.LevelInfo, "refused", t, slog.String("limit", limit), slog.Int64("retry_after", max(1, store.Seconds(t.RetryAfter()))))
		}
	case errors.Is(t.AuthErr, auth.ErrUnavailable):
		o.Warn("cannot check a token", "error", t.AuthErr)
	case t.AuthFailed:
		if o.due("authentication failed") {
			o.logRequest(slog.LevelInfo, "authentication failed", t, slog.Any("reason", t.AuthErr))
		}
	default:
		for limit := range t.WouldRefuse {
			if o.due(limit) {
				o.logRequest(slog.LevelInfo, "would refuse", t, slog.String("limit", limit), slog.Bool("shadow", true))
			}
		}
	}
}

// Start returns the moment to give to Served.
func (o *Observer) Start() time.Duration { return time.Since(o.Started) }

// Served counts a request that the gateway has answered, and writes the access log.
func (o *Observer) Served(t *rules.Ticket, status int, bytes int64, start time.Duration) {
	took := o.Start() - start
	o.durations.Observe(took.Seconds())
	o.routes.get(t.RouteName, func() *statusCounts { return &statusCounts{} }).add(status)
	if !o.settings.Load().Access {
		return
	}
	attrs := []slog.Attr{slog.Int("status", status), slog.Int64("bytes", bytes), slog.Float64("seconds", took.Round(time.Microsecond).Seconds())}
	o.logRequest(slog.LevelInfo, "request", t, attrs...)
}

func (o *Observer) logRequest(level slog.Level, message string, t *rules.Ticket, attrs ...slog.Attr) {
	path, _, _ := strings.Cut(t.Path, ";") // a parameter may be a session's id
	if t.User != "" {
		attrs = append(attrs, slog.String("user", clip(t.User)))
	}
	attrs = append(attrs, slog.String("client", t.Addr.String()),
		slog.String("method", clip(t.Method)), slog.String("host", clip(t.Host)), slog.String("path", clip(path)))
	if id := traceID(t.Header); id != "" {
		attrs = append(attrs, slog.String("trace_id", id))
	}
	if t.Degraded {
		attrs = append(attrs, slog.Bool("degraded", true))
	}
	o.Logger.LogAttrs(context.Background(), level, message, attrs...)
}

// clip keeps a client from choosing a line's length.
func clip(text string) string {
	const most = 256
	if len(text) > most {
		return text[:most] + "..."
	}
	return text
}
