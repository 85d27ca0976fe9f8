package replay

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store/storekey"
)

const topRows = 10

func (sim *simulator) report(in *loader, options Options) *Report {
	r := &Report{
		Requests: in.requests, Skipped: in.skipped, Refused: sum(sim.refusals), Limits: []Limit{},
		Malformed: sim.malformed, Overflows: sim.overflows, From: utc(in.first), To: utc(in.last), SkippedLines: in.examples,
		ShadowRefused: sum(sim.shadowed), Denied: sim.denied, Logs: in.logs, Warnings: in.warnings(),
		Timeline: Timeline{utc(sim.slots.start), sim.slots.length / 1e6, sim.requests, sim.refusals, sim.shadowed},
	}
	for i := range in.settings.Limits {
		from := &in.settings.Limits[i]
		limit := Limit{Name: from.Name, Key: from.Key.String(), Shadow: from.Shadow, Reason: in.coverage.skipReason(from)}
		if from.HasRate() {
			limit.Rate, limit.Count, limit.Algorithm = from.Rule.Rate().String(), from.Rule.Limit, from.Rule.Kind.String()
		}
		if from.Rule.Kind == algo.Bucket {
			limit.Burst = from.Rule.Capacity
		}
		if judged := sim.engine.Limit(from.Name); judged != nil {
			limit.Judged, limit.Notes = true, in.coverage.caveats(from, in.settings.Exempt)
			sim.stats[judged.Index].summarise(&limit, labeller{from.Key, in.clients.hostNames, options.ShowKeys})
		}
		r.Limits = append(r.Limits, limit)
	}
	return r
}

func utc(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

func sum(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}

func (l *limitStats) summarise(to *Limit, names labeller) {
	l.flush()
	l.recording.Wait()
	to.Requests, to.Refused, to.Callers, to.Timeline = l.requests, sum(l.refusals), int64(l.callers.count()), l.refusals
	peaks, needs := make([]int64, 0, to.Callers), make([]int64, 0, to.Callers)
	for c := range l.callers.all() {
		if d := &c.demand; d.bucket != nil {
			peaks, needs = append(peaks, d.peak), append(needs, d.bucket.count)
		} else if d.peak > 0 {
			peaks, needs = append(peaks, d.peak), append(needs, d.roundedPeak)
		}
	}
	if len(peaks) > 0 {
		slices.Sort(peaks)
		slices.Sort(needs)
		to.Peak, to.Sparing = describePeaks(peaks), l.sparing(peaks, needs)
	}

	to.CallersRefused, to.Bans = int64(len(l.refused)), l.bans
	for _, key := range top(l.refused, topRows, func(r *refusals) int64 { return r.count }) {
		r := l.refused[key]
		to.TopCallers = append(to.TopCallers, Caller{names.label(key), r.caller.requests, r.count, r.caller.demand.peak, utc(r.first), utc(r.last)})
	}
	for _, path := range top(l.paths.counts, topRows, func(count *int64) int64 { return *count }) {
		to.TopPaths = append(to.TopPaths, Path{storekey.Printable(path), *l.paths.counts[path]})
	}
	if l.paths.pruned {
		to.Notes = append(to.Notes, fmt.Sprintf("Over %d different paths were refused, so their counts may be too low.", maxPaths))
	}
}

// quantile returns the least of the sorted values that covers perMille of them.
func quantile(sorted []int64, perMille int) int64 { return sorted[(len(sorted)*perMille+999)/1000-1] }

func describePeaks(peaks []int64) *Peak {
	band := func(peak int64) int { return bits.Len64(uint64(peak - 1)) }
	p := &Peak{Median: quantile(peaks, 500), P99: quantile(peaks, 990), Highest: quantile(peaks, 1000)}
	p.Callers = make([]int64, band(p.Highest)+1)
	for _, peak := range peaks {
		p.Callers[band(peak)]++
	}
	return p
}

// sparing takes each caller's exact peak, and the count that it needs of a bucket or of a
// sliding window in cells.
func (l *limitStats) sparing(peaks, needs []int64) (all []Sparing) {
	rule := l.limit.Rule
	for _, perMille := range []int{990, 999, 1000} {
		rate, burst := rule.Rate(), int64(0)
		if rate.Count = quantile(peaks, perMille); rule.Kind == algo.Bucket || rate.Count > algo.ExactLimit {
			rate.Count = quantile(needs, perMille)
		}
		if rule.Kind == algo.Bucket {
			burst = l.meter.burstFor(rate.Count)
		}
		all = append(all, Sparing{float64(perMille) / 10, rate.String(), burst})
	}
	return all
}

// labeller turns a limit's stored keys into what a reader knows its callers by.
type labeller struct {
	key       config.Key
	hostNames map[string]string
	showKeys  bool
}

func (l labeller) label(key string) string {
	var values []string
	for kind, value := range storekey.KeyParts(key) {
		switch part := l.key[len(values)]; {
		case kind == config.KeyIP.String():
			value = cmp.Or(l.hostNames[value], value)
		case part.Kind == config.KeyGlobal:
			value = "everyone"
		case part.Kind >= config.KeyHeader && !l.showKeys && !isPublicHeader(part):
			value = fmt.Sprintf("sha256:%.4x", sha256.Sum256([]byte(value)))
		}
		values = append(values, storekey.Printable(shorten(value)))
	}
	return strings.Join(values, ", ")
}

func isPublicHeader(part config.KeyPart) bool {
	return part.Kind == config.KeyHeader && slices.Contains([]string{"Host", "Origin", "User-Agent"}, part.Name)
}
