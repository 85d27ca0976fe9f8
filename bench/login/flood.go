package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/login"
	"github.com/weir/weir/weirtest"
)

const (
	inventedNames  = 5_000_000
	floodAddresses = 250_000
	// probeEvery is how many invented names come between two rounds of real logins.
	probeEvery = 1000
	// The bounds for strangers at one account.
	hourlyBound, dailyBound = 22, 68
)

// flood fails five million invented names from 250,000 addresses that solve nothing,
// within an hour and over a day of a fake clock. Meanwhile a known device and new devices
// log in, and for a whole day a guesser with a solver works at one account. It fails if
// a login needs more than one challenge, a table passes its cap, or a bound is broken.
func flood(s *rig.Suite) error {
	printed := false
	for _, c := range []struct {
		name      string
		memoryCap int64
		length    time.Duration
	}{
		{"flood in an hour, 128 MiB", store.DefaultMaxBytes, time.Hour},
		{"flood over a day, 128 MiB", store.DefaultMaxBytes, 24 * time.Hour},
		{"flood over a day, 8 MiB", 8 << 20, 24 * time.Hour},
	} {
		if !s.Wants(c.name) {
			continue
		}
		if !printed {
			printed = true
			rig.Header("Five million invented names, and the cap per table", "Counted", "Challenged", "µs each", "Largest table", "All tables",
				"New devices in", "Of those, challenged", "Most guesses in an hour", "In the day")
		}
		runtime.GC()
		if err := floodAt(c.name, c.memoryCap, c.length); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// floodRun is the real people and the guesser during one flood.
type floodRun struct {
	guard *login.Guard
	clock *weirtest.Clock
	owner login.Request

	addresses              int // handed out so far
	newDevices, challenged int
	guesses                []time.Time
}

func floodAt(name string, memoryCap int64, length time.Duration) (err error) {
	begin := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	f := floodRun{clock: weirtest.NewClock(begin), owner: user(inventedNames), addresses: 2 * inventedNames}
	st := memory.New(memory.Options{Clock: f.clock})
	if f.guard, err = login.New("app", login.Options{Store: st, Secret: secret, MemoryCap: memoryCap}); err != nil {
		return err
	}
	if f.owner.Device, err = attempt(f.guard, f.owner, login.Stranger, login.Success); err != nil {
		return err
	}

	counted, start := 0, time.Now()
	for n := range inventedNames {
		r := user(n)
		r.Address = address(n % floodAddresses)
		verdict, err := f.try(r, login.Failure)
		if verdict == login.Allow {
			counted++
		} else if err == nil && verdict != login.Challenge {
			err = fmt.Errorf("name %d was told to %s", n, verdict)
		}
		if err == nil && n%probeEvery == probeEvery-1 {
			err = f.probe(length / (inventedNames / probeEvery))
		}
		if err != nil {
			return err
		}
	}
	elapsed := time.Since(start)

	var largest, total int64
	for _, table := range st.Stats() {
		if table.Bytes > memoryCap || table.Evicted > 0 {
			return fmt.Errorf("%s holds %d bytes, and has dropped %d keys", table.Name, table.Bytes, table.Evicted)
		}
		largest, total = max(largest, table.Bytes), total+table.Bytes
	}
	for f.clock.Now().Before(begin.Add(24 * time.Hour)) {
		if err := f.probe(time.Minute); err != nil {
			return err
		}
	}
	inAnHour := f.mostInAnHour()
	if inAnHour > hourlyBound || len(f.guesses) > dailyBound {
		return fmt.Errorf("the guesser got %d guesses in an hour and %d in the day", inAnHour, len(f.guesses))
	}
	mebibytes := func(n int64) string { return fmt.Sprintf("%.0f MiB", float64(n)/(1<<20)) }
	rig.Row(name, counted, inventedNames-counted, fmt.Sprintf("%.2f", elapsed.Seconds()*1e6/inventedNames),
		mebibytes(largest), mebibytes(total), f.newDevices, f.challenged, inAnHour, len(f.guesses))
	return nil
}

func (f *floodRun) try(r login.Request, outcome login.Outcome) (login.Verdict, error) {
	a, err := f.guard.Begin(ctx, r)
	if err != nil {
		return "", err
	}
	if a.Verdict == login.Allow {
		_, err = a.Finish(ctx, outcome)
	}
	return a.Verdict, err
}

// probe moves the clock on. Then the known device, a new device and the guesser each try once.
func (f *floodRun) probe(step time.Duration) (err error) {
	f.clock.Advance(step)
	if f.owner.Device, err = attempt(f.guard, f.owner, login.KnownDevice, login.Success); err != nil {
		return err
	}

	f.addresses += 2
	newcomer := user(f.addresses)
	verdict, err := f.try(newcomer, login.Success)
	if verdict == login.Challenge {
		f.challenged++
		newcomer.Challenge = newcomer.Account
		verdict, err = f.try(newcomer, login.Success)
	}
	if err != nil {
		return err
	} else if verdict != login.Allow {
		return fmt.Errorf("a new device was told to %s", verdict)
	}
	f.newDevices++

	verdict, err = f.try(login.Request{Account: "victim", Address: address(f.addresses + 1), Vouched: true}, login.Failure)
	if verdict == login.Allow {
		f.guesses = append(f.guesses, f.clock.Now())
	}
	return err
}

func (f *floodRun) mostInAnHour() (most int) {
	first := 0
	for last, at := range f.guesses {
		for at.Sub(f.guesses[first]) > time.Hour {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
