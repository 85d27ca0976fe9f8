package replay_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/internal/algo"
)

// The suggested rates are worked out apart from the limiters, so the limiters check them.
func TestTheSuggestedRateSparesEveryoneAndNoSmallerOneDoes(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		requests, cost := 200, 1+random.IntN(3)
		if seed%3 == 0 {
			requests, cost = 900, 5 // enough for a sliding window's cells
		}
		var log strings.Builder
		for second := 0.0; requests > 0; requests-- {
			second += random.ExpFloat64() * []float64{0, 0.01, 0.05, 0.5}[random.IntN(4)] * (1 + float64(requests/150%2))
			log.WriteString(hits(ann, []string{get, get, get, "GET / 500"}[random.IntN(4)], second))
		}
		for _, algorithm := range []string{"sliding", "fixed", "token-bucket", "sliding, count_statuses: [200]", "token-bucket, count_statuses: [200]"} {
			policy := func(count int64) string {
				return fmt.Sprintf("limits: [{name: a, rate: %d/min, cost: %d, algorithm: %s}]", count, cost, algorithm)
			}
			rate, err := algo.ParseRate(run(t, policy(10), log.String()).Limits[0].Sparing[2].Rate)
			if err != nil {
				t.Fatal(err)
			}
			if at, below := run(t, policy(rate.Count), log.String()).Refused, run(t, policy(rate.Count-1), log.String()).Refused; at != 0 || below == 0 {
				t.Errorf("seed %d, %s: %s refuses %d, and one less refuses %d", seed, algorithm, rate, at, below)
			}
		}
	}
}

func TestABucketsBurstGrowsWithItsRate(t *testing.T) {
	log := hits(ann, get, 0, 0, 0, 0, 0, 0, 0)
	for bucket, want := range map[string]string{"rate: 1/s, burst: 3": "{100 3/s 9}", "rate: 60/min, burst: 2": "{100 181/min 7}"} {
		expect(t, bucket, run(t, "limits: [{name: a, algorithm: token-bucket, "+bucket+"}]", log).Limits[0].Sparing[2], want)
	}
}

func TestRatesForSharesOfTheCallers(t *testing.T) {
	var log strings.Builder
	for caller := range 1000 {
		requests := max(1, caller-988) // eleven for the last caller, ten for the one before, and so on
		log.WriteString(strings.Repeat(hits(fmt.Sprintf("10.0.%d.%d", caller>>8, caller&255), get, 0), requests))
	}
	l := run(t, oneAMin, log.String()).Limits[0]
	expect(t, "rates", l.Sparing, "[{99 1/min 0} {99.9 10/min 0} {100 11/min 0}]")
	expect(t, "callers refused", l.CallersRefused, "10")
}
