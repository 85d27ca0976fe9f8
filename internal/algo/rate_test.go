package algo

import (
	"strings"
	"testing"
	"time"
)

func TestRatesAsPeopleTypeThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"5/s":         {"5/s", "5/sec", "5 / second", "5r/s", "5 req/s", "5rps", "5 per second", "5/1s", "5/1000ms", " 5/S ", "5\u00a0/\u00a0s", "+5/s"},
		"100/min":     {"100/m", "100/minute", "100 per minute", "100 requests per minute", "100 a minute", "100/60s", "100 rpm", "100r/m", "100/1 Minute"},
		"10/30s":      {"10/30s", "10 per 30 seconds", "10 every 30s", "10 in 30 sec", "10/0.5min"},
		"3/90min":     {"3/1h30m", "3/1.5h", "3/1 hour 30 minutes"},
		"1000/day":    {"1000/d", "1,000/day", "1 000 per day", "1_000/24h"},
		"2/hour":      {"2/h", "2/hr", "2 an hour"},
		"2/week":      {"2/7d", "2/w"},
		"1/250ms":     {"1/250ms", "1/0.25s"},
		"10000/month": {"10000/month", "10,000 per month", "10000/1 month", "10000/mo"},
	} {
		for _, spelling := range spellings {
			if rate, err := ParseRate(spelling); err != nil || rate.String() != want {
				t.Errorf("%q reads as %v, %v; want %s", spelling, rate, err, want)
			}
		}
	}
}

func TestBadRatesAreNamedWithAGoodOne(t *testing.T) {
	for _, text := range []string{
		"", "5", "five/s", "5/", "/s", "5/30", "5/fortnight", "0/s", "-1/s", "5/0s", "5/-1s", "1.5/s", "1,5/s", "1.000/day",
		"5/s/s", "1/36500d", "1/99999999999999999999d", "99999999999999999999/s", "1000000000001/s", "5/0.0001s", "5/2 months",
	} {
		_, err := ParseRate(text)
		if err == nil || !strings.Contains(err.Error(), `"`+text+`"`) || !strings.Contains(err.Error(), "/min") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestBadRulesNameTheCause(t *testing.T) {
	for _, c := range []struct {
		algorithm, rate string
		burst           int64
		want            string
	}{
		{"leaky", "5/s", 0, `"leaky"`},
		{"sliding", "5/month", 0, "fixed"},
		{"fixed", "5/s", 9, "token-bucket"},
		{"token-bucket", "5/s", -1, "burst -1"},
		{"token-bucket", "1/day", 4000, "ten years"},
	} {
		if _, err := ParseRule(c.algorithm, c.rate, c.burst); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func FuzzParseRate(f *testing.F) {
	for _, seed := range []string{"5/s", "1,000 per 1h30m", "10r/s", "7/month", "1/1.0005s", "1/0.0015s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rate, err := ParseRate(text)
		if err != nil {
			return
		}
		if again, err := ParseRate(rate.String()); again != rate || rate.Count < 1 || rate.Window < time.Millisecond {
			t.Fatalf("%q reads as %v, which reads as %v, %v", text, rate, again, err)
		}
	})
}
