package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/login"
)

type metrics struct{ attempts, outcomes, attacks *prometheus.CounterVec }

func newMetrics(registry prometheus.Registerer) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"login"}, labels...))
		registry.MustRegister(vector)
		return vector
	}
	return &metrics{
		counter("weir_login_attempts_total", "Login attempts. With shadow, the verdict was not enforced.", "lane", "verdict", "shadow"),
		counter("weir_login_outcomes_total", "What became of the login attempts that were allowed.", "outcome"),
		counter("weir_login_attacks_total", "Times that an account was found to be under attack."),
	}
}

// Begin is login.Guard.Begin.
func (e *Entry) Begin(ctx context.Context, r login.Request) (*login.Attempt, error) {
	return e.observe(ctx, r, e.Guard.Begin)
}

// BeginCode is login.Guard.BeginCode.
func (e *Entry) BeginCode(ctx context.Context, r login.Request) (*login.Attempt, error) {
	return e.observe(ctx, r, e.Guard.BeginCode)
}

func (e *Entry) observe(ctx context.Context, r login.Request, begin func(context.Context, login.Request) (*login.Attempt, error)) (*login.Attempt, error) {
	a, err := begin(ctx, r)
	if err != nil {
		return nil, err
	}
	name, verdict, shadow := e.Settings.Name, cmp.Or(a.Shadowed, a.Verdict), a.Shadowed != ""
	e.set.metrics.attempts.WithLabelValues(name, string(a.Lane), string(verdict), strconv.FormatBool(shadow)).Inc()
	if a.Verified() {
		return a, nil
	}
	folded := e.Guard.Fold(r.Account)
	e.recent.note(folded, &r, a.Reason)
	if verdict != login.Allow {
		log := e.set.Observer.Refused
		if shadow {
			log = e.set.Observer.WouldRefuse
		}
		// The name stays out of this line: people type their passwords into the wrong field.
		log("login "+name, a.RetryAfter, "verdict", verdict, "reason", a.Reason, "lane", a.Lane, "client", r.Address, "shadow", shadow)
	}
	if a.Verdict != login.Allow {
		e.set.Observer.Guessed(name, folded, true)
	}
	return a, nil
}

// Finish is login.Attempt.Finish.
func (e *Entry) Finish(ctx context.Context, a *login.Attempt, outcome login.Outcome) (login.Result, error) {
	result, err := a.Finish(ctx, outcome)
	if err != nil {
		return result, err
	}
	name := e.Settings.Name
	e.set.metrics.outcomes.WithLabelValues(name, string(outcome)).Inc()
	switch {
	case outcome == login.Failure || outcome == login.Unclear:
		e.set.Observer.Guessed(name, e.Guard.Fold(a.Account()), false)
	case outcome == login.Success && a.AskSecondFactor:
		e.set.Observer.Warn("a stranger logged in after repeated failures: ask for a second factor", "login", name, "account", forLog(a.Account()))
	}
	return result, nil
}

// CheckAnswer is challenge.Challenger.Check, with a warning for what an operator must put right.
func (e *Entry) CheckAnswer(ctx context.Context, answer challenge.Answer) (challenge.Proof, error) {
	proof, err := e.Challenger.Check(ctx, answer)
	switch {
	case errors.Is(err, challenge.ErrUnavailable):
		e.set.Observer.Warn("cannot check the answer to a challenge", "login", e.Settings.Name, "error", err)
	case errors.Is(err, challenge.ErrOtherSite):
		e.set.Observer.Warn("a challenge was solved for another site or action", "login", e.Settings.Name, "error", err)
	}
	return proof, err
}

// noteAttack is not thinned: the guard calls it once an hour for an account at most.
func (s *Set) noteAttack(attack login.Attack) {
	s.metrics.attacks.WithLabelValues(attack.Login).Inc()
	s.Observer.Logger.Warn("account under attack", "login", attack.Login, "account", forLog(attack.Account), "failures", attack.Failures, "code", attack.Code)
}

func forLog(account string) string { return fmt.Sprintf("%.100s", account) }
