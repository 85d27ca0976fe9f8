package render

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/tools/replay"
)

// plot is a bar chart. Places along it are percentages, so that it fits any width
// while its text keeps its size; heights are pixels from the top.
type plot struct {
	Label string // for screen readers
	Bars  []bar
	Rules []rule
	Ticks []tick
	Limit *tick // a vertical line
}

type bar struct {
	X, Width  string
	Y, Height float64
	Tone, Tip string
}

type rule struct {
	Y     float64
	Label string
}

type tick struct{ X, Anchor, Label string }

const plotHeight = 140 // as report.html and report.css have it

func percent(fraction float64) string { return strconv.FormatFloat(100*fraction, 'f', 2, 64) + "%" }

func newTick(fraction float64, label string) tick {
	anchor := "middle"
	if fraction < 0.05 {
		anchor = "start"
	} else if fraction > 0.93 {
		anchor = "end"
	}
	return tick{percent(fraction), anchor, label}
}

// newPlot returns an empty plot, and the round number at its top.
func newPlot(label string, most int64) (p *plot, ceiling int64) {
	power := int64(1)
	for power*10 < most {
		power *= 10
	}
	for _, step := range []int64{10, 8, 6, 4, 2} {
		if step*power >= most {
			ceiling = step * power
		}
	}
	return &plot{Label: label, Rules: []rule{{0, brief(ceiling)}, {plotHeight / 2, brief(ceiling / 2)}, {plotHeight, "0"}}}, ceiling
}

// brief writes 20000 as 20k.
func brief(n int64) string {
	value, prefix := humanize.ComputeSI(float64(n))
	return humanize.FtoaWithDigits(value, 0) + prefix
}

// addBars draws a bar for each count above 0, high enough to be seen.
func (p *plot) addBars(counts []int64, ceiling int64, describe func(i int) (tone, tip string)) {
	slot := 1 / float64(len(counts))
	for i, count := range counts {
		if count > 0 {
			height := max(2, math.Round(plotHeight*float64(count)/float64(ceiling)))
			tone, tip := describe(i)
			p.Bars = append(p.Bars, bar{percent((float64(i) + 0.1) * slot), percent(0.8 * slot), plotHeight - height, height, tone, tip})
		}
	}
}

// addTimes marks two to four round times, in labels short enough for a phone. No step is over
// twice the one before it, or a span could be left with one.
func (p *plot) addTimes(t replay.Timeline) {
	const day = 86400
	start, span := t.Start.Unix(), t.Seconds*int64(len(t.Requests))
	step := int64(1)
	for _, round := range []int64{2, 3, 5, 10, 15, 30, 60, 120, 180, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600, day} {
		if step*4 < span {
			step = round
		}
	}
	step *= (span + 4*step - 1) / (4 * step)
	for at := (start + step - 1) / step * step; at < start+span; at += step {
		layout := "15:04"
		switch {
		case span > 366*day:
			layout = "Jan 2006"
		case step < 60:
			layout = time.TimeOnly
		case at%day == 0:
			layout = "Jan 2"
		}
		p.Ticks = append(p.Ticks, newTick(float64(at-start)/float64(span), time.Unix(at, 0).UTC().Format(layout)))
	}
}

func trafficPlot(t replay.Timeline) *plot {
	p, ceiling := newPlot("Requests and refusals over time", slices.Max(t.Requests))
	over := slices.Clone(t.Refused) // drawn behind the refusals, so that the two stack
	for i, n := range t.ShadowRefused {
		if over[i] += n; n == 0 {
			over[i] = 0
		}
	}
	for _, series := range []struct {
		counts []int64
		tone   string
	}{{t.Requests, "all"}, {over, "warn"}, {t.Refused, "bad"}} {
		p.addBars(series.counts, ceiling, func(i int) (string, string) {
			tip := fmt.Sprintf("%s: %s, %s refused", stamp(t.Slot(i)), count(t.Requests[i], "request"), number(t.Refused[i]))
			if over[i] > 0 {
				tip += ", " + number(t.ShadowRefused[i]) + " over a shadow limit"
			}
			return series.tone, tip
		})
	}
	p.addTimes(t)
	return p
}

func refusalPlot(t replay.Timeline, refused []int64) *plot {
	p, ceiling := newPlot("Refusals over time; the most is "+worst(t, refused), slices.Max(refused))
	p.addBars(refused, ceiling, func(i int) (string, string) {
		return "bad", fmt.Sprintf("%s: %s refused", stamp(t.Slot(i)), number(refused[i]))
	})
	p.addTimes(t)
	return p
}

// peakPlot is on a scale of powers of two, on which each bar ends at its highest peak.
func peakPlot(l replay.Limit) *plot {
	limitAt := math.Log2(float64(l.Count)) + 1
	bands := make([]int64, max(len(l.Peak.Callers), int(limitAt)+1))
	copy(bands, l.Peak.Callers)
	p, ceiling := newPlot("Callers by their peak use", slices.Max(bands))
	p.addBars(bands, ceiling, func(i int) (string, string) {
		return "", fmt.Sprintf("%s with a peak from %s to %s", count(bands[i], "caller"), number(1<<i/2+1), number(1<<i))
	})
	for i := 0; i < len(bands); i += (len(bands) + 5) / 6 {
		p.Ticks = append(p.Ticks, newTick(float64(i+1)/float64(len(bands)), brief(1<<i)))
	}
	if l.Burst == 0 { // no one count divides the callers that a bucket refuses from the rest
		p.Limit = new(newTick(limitAt/float64(len(bands)), "limit "+number(l.Count)))
	}
	return p
}
