package login

import (
	"cmp"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// table is one of a guard's limits or tables of records. Attempt tokens hold these
// numbers, so new tables go at the end.
type table uint8

// Whatever both trusted sources and strangers write to comes as a pair, the
// strangers' second, so that a flood of strangers fills only their own.
const (
	accounts table = iota
	networks
	verified
	passes
	deviceSources
	networkSources
	strangerSources
	attempts
	strangerAttempts
	flights
	strangerFlights
	challenges
	strangerChallenges
	tokenBudget
	deviceBudget
	networkBudget
	strangerBudget
	strangerPace
	sourceBudget
	sourceCeiling
	deviceCodes
	strangerCodes
	failures
	alerts
	foldedAccounts // accounts again, under the folded name
	overflowMark
	tableCount
)

// layout gives each table's name in the store, and what it is keyed by.
var layout = [tableCount]struct {
	name string
	key  span
}{
	accounts:           {"accounts", byExact},
	networks:           {"networks", byExactNetwork},
	verified:           {"verified", byExactNetworkPassword},
	passes:             {"passes", byID},
	deviceSources:      {"device-sources", byDevice},
	networkSources:     {"network-sources", byExactNetwork},
	strangerSources:    {"stranger-sources", byFoldedSource},
	attempts:           {"attempts", byID},
	strangerAttempts:   {"stranger-attempts", byID},
	flights:            {"flights", byPassword},
	strangerFlights:    {"stranger-flights", byPassword},
	challenges:         {"challenges", byChallenge},
	strangerChallenges: {"stranger-challenges", byChallenge},
	tokenBudget:        {"token-budget", byDevice},
	deviceBudget:       {"device-budget", byExact},
	networkBudget:      {"network-budget", byExact},
	strangerBudget:     {"stranger-budget", byFolded},
	strangerPace:       {"stranger-pace", byFolded},
	sourceBudget:       {"source-budget", bySource},
	sourceCeiling:      {"source-ceiling", bySource},
	deviceCodes:        {"device-codes", byExact},
	strangerCodes:      {"stranger-codes", byFolded},
	failures:           {"failures", byFolded},
	alerts:             {"alerts", byFolded},
	foldedAccounts:     {"accounts", byFolded},
	overflowMark:       {"overflow", span{}},
}

// side picks a pair's table for a source.
func (t table) side(source Lane) table {
	if source == Stranger {
		return t + 1
	}
	return t
}

type counter interface{ rule() (algo.Rule, error) }

func (b Budget) rule() (algo.Rule, error) {
	return algo.NewRule(algo.Bucket, algo.Rate{Count: 1, Window: b.Every}, int64(b.Burst))
}

func (l Limit) rule() (algo.Rule, error) {
	return algo.NewRule(algo.Sliding, algo.Rate{Count: int64(l.Count), Window: l.Per}, 0)
}

func (g *Guard) bind(st store.Store, memoryCap int64) (err error) {
	p := &g.policy
	counters := [tableCount]counter{
		tokenBudget:    Limit{p.TokenFailures, p.DeviceLife},
		deviceBudget:   p.Devices,
		networkBudget:  p.Networks,
		strangerBudget: p.Strangers,
		strangerPace:   p.StrangerPace,
		sourceBudget:   p.Source,
		sourceCeiling:  p.SourceCeiling,
		deviceCodes:    p.Codes,
		strangerCodes:  p.Codes,
		failures:       Limit{algo.ExactLimit, p.FailureWindow},
		alerts:         Limit{1, p.AttackEvery},
	}
	bind := func(t table, c counter, suffix string) (limit *store.Limit, err error) {
		spec := store.Spec{
			Name: "login/" + g.name + "/" + layout[t].name + suffix, Rule: algo.RecordRule, MaxBytes: memoryCap,
			KeepAll: true, NeverLift: true, Durable: t == accounts || t == foldedAccounts || t == passes,
		}
		if c != nil {
			if spec.Rule, err = c.rule(); err != nil {
				return nil, err
			}
		}
		return st.Bind(spec)
	}
	for t := range tableCount {
		if g.limits[t], err = bind(t, counters[t], ""); err != nil {
			return err
		}
	}
	const overflowSuffix = "-overflow"
	g.slots = cmp.Or(memoryCap, store.DefaultMaxBytes) / slotBytes
	for _, t := range overflowing {
		if g.overflowLimits[t], err = bind(t, counters[t], overflowSuffix); err != nil {
			return err
		}
	}
	for i, suffix := range [...]string{"", overflowSuffix} {
		if g.unreserved[i], err = bind(strangerBudget, Budget{p.Strangers.Burst - p.Reserve, p.Strangers.Every}, suffix); err != nil {
			return err
		}
	}
	return nil
}
