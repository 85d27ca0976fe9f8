package config

import (
	"regexp"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/login"
)

// readLoginPolicy changes the numbers that a mapping names. Its fields are login.Policy's.
func readLoginPolicy(n node, p *login.Policy) {
	count := func(target *int) func(node) { return number(target, 0, 1_000_000) }
	budget := func(b *login.Budget) func(node) {
		return func(n node) { n.fields(fields{"burst": count(&b.Burst), "every": span(&b.Every)}) }
	}
	known := fields{
		"devices":        budget(&p.Devices),
		"token_failures": count(&p.TokenFailures),
		"device_life":    span(&p.DeviceLife),
		"networks":       budget(&p.Networks),
		"network_life":   span(&p.NetworkLife),
		"strangers":      budget(&p.Strangers),
		"stranger_pace":  parsed(&p.StrangerPace, parseLoginLimit),
		"reserve":        count(&p.Reserve),
		"reserve_cutoff": count(&p.ReserveCutoff),
		"backoff": func(n node) {
			b := &p.Backoff
			n.fields(fields{"after": count(&b.After), "first": span(&b.First), "max": span(&b.Max), "forget": span(&b.Forget)})
		},
		"challenge_after":     count(&p.ChallengeAfter),
		"challenge_wait":      span(&p.ChallengeWait),
		"challenge_life":      span(&p.ChallengeLife),
		"source":              budget(&p.Source),
		"source_ceiling":      parsed(&p.SourceCeiling, parseLoginLimit),
		"codes":               budget(&p.Codes),
		"stale_passwords":     count(&p.StalePasswords),
		"stale_every":         span(&p.StaleEvery),
		"stale_life":          span(&p.StaleLife),
		"basic_life":          span(&p.BasicLife),
		"attempt_life":        span(&p.AttemptLife),
		"pass_life":           span(&p.PassLife),
		"pass_failures":       count(&p.PassFailures),
		"failure_window":      span(&p.FailureWindow),
		"second_factor_after": count(&p.SecondFactorAfter),
		"attack_after":        count(&p.AttackAfter),
		"attack_every":        span(&p.AttackEvery),
	}
	var found map[string]node
	if !n.passes(func(n node) { found = n.fields(known) }) {
		return
	}
	if !found["reserve"].present() {
		p.Reserve = p.Strangers.Burst / 2
	}
	if p.ChallengeLife < challenge.TTL {
		found["challenge_life"].fail("a challenge would be forgotten as spent while it is still good", "use at least 5m")
	} else if err := p.Validate(); err != nil {
		n.fail(inSnakeCase(err.Error()), "")
	}
}

func parseLoginLimit(text string) (login.Limit, error) {
	rate, err := algo.ParseRate(text)
	return login.Limit{Count: int(min(rate.Count, 1<<30)), Per: rate.Window}, err
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// inSnakeCase spells the Go fields in a message as the file does.
func inSnakeCase(message string) string {
	return strings.ToLower(wordStart.ReplaceAllString(message, "${1}_${2}"))
}
