package lab

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/tools/loginsim"
)

const (
	day = 24 * time.Hour
	// tryEvery is the pace of each of a guesser's addresses, where no guard tells it when to return.
	tryEvery    = time.Second
	sampleEvery = 10 * time.Minute
	plainLimit  = "5/min"
)

// guessing is a day of guesses at one account under each defence. A curve holds
// the guesses that have reached the password check, at the end of each sampleEvery.
type guessing struct {
	Unlimited  []int64 `json:"unlimited"`
	PerAddress []int64 `json:"per_address"`
	PerAccount []int64 `json:"per_account"`
	Guarded    []int64 `json:"guarded"`
	Addresses  int64   `json:"addresses"`
	// What the owner met at the guard, at worst.
	KnownDevice string `json:"known_device"`
	NewDevice   string `json:"new_device"`
}

func guess(ctx context.Context, settings url.Values) (*guessing, error) {
	text := settings.Get("addresses")
	addresses, ok := parseCount(text)
	if !ok || addresses > loginsim.MaxAddresses {
		return nil, fmt.Errorf("addresses %.40q: use a whole number from 1 to %d, such as 100", text, loginsim.MaxAddresses)
	}
	report, err := loginsim.Day(ctx, loginsim.Attack{Addresses: int(addresses), Solver: settings.Has("solver")})
	if err != nil {
		return nil, err
	}
	tries := make([]time.Duration, day/tryEvery)
	for i := range tries {
		tries[i] = time.Duration(i+1) * tryEvery
	}
	admitted, err := admittedOf(ctx, plainLimit, tries)
	if err != nil {
		return nil, err
	}
	// Each address has a count of its own, so one stands for all. And one alone
	// already takes all that a count for the account allows.
	return &guessing{
		Unlimited:   curve(tries, addresses),
		PerAddress:  curve(admitted, addresses),
		PerAccount:  curve(admitted, 1),
		Guarded:     curve(report.Guesses, 1),
		Addresses:   addresses,
		KnownDevice: describeAccess(report.Owner.Known),
		NewDevice:   describeAccess(report.Owner.New),
	}, nil
}

func describeAccess(access loginsim.Access) string {
	wait := Seconds(time.Duration(store.Seconds(access.LongestWait)) * time.Second)
	waits := "Does not wait"
	if wait > 0 {
		waits = fmt.Sprintf("Waits up to %s", wait)
	}
	switch access.Entry {
	case loginsim.WithPassword:
		return waits
	case loginsim.WithChallenge:
		return waits + ", and may have to solve one challenge"
	case loginsim.WithPass:
		return fmt.Sprintf("Is told to wait up to %s, and needs a pass", wait)
	}
	return "Is shut out"
}

// admittedOf returns the tries that a sliding limit lets through.
func admittedOf(ctx context.Context, rate string, tries []time.Duration) (admitted []time.Duration, err error) {
	rule, err := algo.ParseRule(algo.Sliding.String(), rate, 0)
	if err != nil {
		return nil, err
	}
	s, err := newSubject(rule)
	if err != nil {
		return nil, err
	}
	for _, at := range tries {
		if at < s.now+s.last.RetryAfter() {
			continue // it would be refused, and a refusal changes nothing
		}
		if err := s.ask(ctx, store.Take, at); err != nil {
			return nil, err
		}
		if s.last.Allowed {
			admitted = append(admitted, at)
		}
	}
	return admitted, nil
}

func curve(guesses []time.Duration, guessers int64) (totals []int64) {
	for end := sampleEvery; end <= day; end += sampleEvery {
		count, _ := slices.BinarySearch(guesses, end+1)
		totals = append(totals, int64(count)*guessers)
	}
	return totals
}
