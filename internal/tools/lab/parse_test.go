package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseTimes(t *testing.T) {
	for text, want := range map[string]string{
		"0.8,0.84,1.02":        "[800ms 840ms 1.02s]",
		"2; 1,\r\n.5\t1e1,":    "[500ms 1s 2s 10s]",
		"90ms,1.5s,1min,1h30m": "[90ms 1.5s 1m0s 1h30m0s]",
		"1.005,8.2,-0":         "[0s 1.005s 8.2s]", // none is exact in binary
		"0.8 s, 90 ms 2 min 3": "[90ms 800ms 3s 2m0s]",
		"1 h 30 min, 1 h, 9 s": "[9s 1h0m0s 1h30m0s]",
		"1 s 2 s 1h 30min":     "[1s 2s 30m0s 1h0m0s]",
		"0.30000000000000004":  "[300ms]",
		"1798871095.123456":    "[499686h24m55.123456s]",
		"":                     "[]",
	} {
		if times, err := ParseTimes(text); err != nil || fmt.Sprint(times) != want {
			t.Errorf("%q: got %v, %v; want %s", text, times, err, want)
		}
	}
}

func TestParseTimesNamesTheBadOne(t *testing.T) {
	for _, bad := range []string{"soon", "-1", "-1s", "NaN", "Inf", "1e400", "5e9", "s", "1.2.3", "99999999weeks"} {
		_, err := ParseTimes("0," + bad)
		if err == nil || !strings.Contains(err.Error(), `"`+bad+`"`) || !strings.Contains(err.Error(), "0.8,0.84") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func FuzzParseTimes(f *testing.F) {
	for _, seed := range []string{"0.8,0.84", "1h30m 90ms", "90061.000001 s", "3e9;0x1p-2", "-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		times, err := ParseTimes(text)
		if err != nil {
			return
		}
		var written []string
		for _, at := range times {
			if at < 0 || at%time.Microsecond != 0 {
				t.Fatalf("%q gives the time %v", text, at)
			}
			if again, err := ParseTimes(Seconds(at).String()); err != nil || !slices.Equal(again, []time.Duration{at}) {
				t.Fatalf("%s reads back as %v, %v", Seconds(at), again, err)
			}
			written = append(written, Seconds(at).number())
		}
		if again, err := ParseTimes(strings.Join(written, ",")); err != nil || !slices.Equal(again, times) {
			t.Fatalf("%q gives %v, which reads back as %v, %v", text, times, again, err)
		}
	})
}
