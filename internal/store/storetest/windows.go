package storetest

import (
	"fmt"
	"math/rand/v2"
	"sort"
	"time"

	"github.com/weir/weir/internal/store"
)

func hourAndSecond(w *World, algorithm string) {
	hour, second := w.Bind("api", algorithm, "3/hour"), w.Bind("api", algorithm, "10/s")
	admitted := 0
	for range 100 {
		if w.Take(hour, "k").Allowed {
			admitted++
		}
		w.Clock.Advance(time.Second)
		if !w.Take(second, "k").Allowed {
			w.T.Fatalf("at %v, 10/s refused one request a second", w.Clock.Now().Sub(Start))
		}
		w.Clock.Advance(time.Second)
	}
	if admitted != 3 {
		w.T.Fatalf("3/hour admitted %d", admitted)
	}
	w.Do(store.Op{Limit: second, Key: "k", Verb: store.Reset})
	w.Remaining(hour, "k", 3)
}

// sharedName mixes limits of one name at random. What each admits must also pass a model
// of that limit alone.
func sharedName(w *World, algorithm string) {
	random := rand.New(rand.NewPCG(11, 12))
	var limits []*store.Limit
	var alone []*model
	for _, rate := range []string{"3/s", "4/7s", "9/min", "12/5min"} {
		limit := w.Bind("a", algorithm, rate)
		limits, alone = append(limits, limit), append(alone, &model{rule: limit.Rule})
	}
	admitted := make([]int, len(limits))
	for range 500 {
		w.Clock.Advance(store.Micros(random.Int64N(1 << (14 + random.IntN(12)))))
		i, now := random.IntN(len(limits)), w.Clock.Now().UnixMicro()
		if !w.Take(limits[i], "k").Allowed {
			continue
		}
		if alone[i].advance(limits[i].Rule, now); alone[i].spare(now) < 1 {
			w.T.Fatalf("at %v, %s admitted too much", w.Clock.Now().Sub(Start), limits[i].Rule.Rate())
		}
		alone[i].spend(1, now)
		admitted[i]++
	}
	for i, n := range admitted {
		if n < 30 {
			w.T.Errorf("%s admitted only %d", limits[i].Rule.Rate(), n)
		}
	}
}

func (w *World) bindIn(zone, rate string) *store.Limit {
	rule, err := Rule(w.T, "fixed", rate, 0).In(zone)
	if err != nil {
		w.T.Fatal(err)
	}
	return w.BindRule(zone+rate, rule)
}

func daylightSaving(w *World) {
	for _, c := range []struct {
		zone, rate, start string
		hours             float64
	}{
		{"America/Havana", "1/day", "2028-03-12T01:00:00-04:00", 23}, // the day has no midnight
		{"Europe/Berlin", "1/day", "2028-03-26T00:00:00+01:00", 23},
		{"Australia/Lord_Howe", "1/day", "2028-04-02T00:00:00+11:00", 24.5},
		{"Europe/Berlin", "1/month", "2028-10-01T00:00:00+02:00", 31*24 + 1},
		{"America/Havana", "1/day", "2028-11-05T00:00:00-04:00", 25}, // the day has two
		{"Asia/Kolkata", "1/day", "2028-12-31T00:00:00+05:30", 24},
	} {
		start, err := time.Parse(time.RFC3339, c.start)
		if err != nil {
			w.T.Fatal(err)
		}
		limit, length := w.bindIn(c.zone, c.rate), time.Duration(c.hours*float64(time.Hour))
		w.Clock.Set(start.Add(-time.Microsecond))
		w.Passes(limit, "k", 0)
		w.Refused(limit, "k", time.Microsecond)
		w.Clock.Set(start)
		w.Passes(limit, "k", 0)
		w.Refused(limit, "k", length)
		w.Clock.Advance(length)
		w.Remaining(limit, "k", 1)
	}
}

// timeZones looks, near changes of the clocks up to the year 2070, for the moment at which
// package time first shows a later date.
func timeZones(w *World) {
	random := rand.New(rand.NewPCG(13, 14))
	zones := []string{"Europe/Berlin", "America/Havana", "America/Santiago", "Africa/Cairo", "Pacific/Chatham", "America/Nuuk"}
	for step := range 80 {
		zone := zones[random.IntN(len(zones))]
		location, err := time.LoadLocation(zone)
		if err != nil {
			w.T.Fatal(err)
		}
		_, change := w.Clock.Now().AddDate(0, 0, 5).In(location).ZoneBounds()
		now := change.Add(store.Micros(random.Int64N(60*3600e6)) - 30*time.Hour)
		w.Clock.Set(now)
		for rate, layout := range map[string]string{"1/day": time.DateOnly, "1/month": "2006-01"} {
			second := now.Truncate(time.Second).In(location)
			date := func(seconds int) string { return second.Add(time.Duration(seconds) * time.Second).Format(layout) }
			seconds := sort.Search(32*24*3600, func(seconds int) bool { return date(seconds) > date(0) })
			want := second.Add(time.Duration(seconds) * time.Second).Sub(now)
			if got := w.Passes(w.bindIn(zone, rate), fmt.Sprint(step), 0).ResetAfter; got != want {
				w.T.Fatalf("%s at %v resets after %v, want %v", rate, now.In(location), got, want)
			}
		}
	}
}
