// Command replay measures weir replay, on generated logs of each format and several sizes.
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

const oneLimit = `limits: [{name: per-address, rate: 100/min, key: ip}]`

const fourLimits = `
limits:
  - {name: per-address, rate: 100/min, key: ip}
  - {name: api, match: {path: /api}, rate: 5/s, algorithm: token-bucket, burst: 10, key: ip}
  - {name: login, match: {method: POST, path: /login}, rate: 5/min, key: ip}
  - {name: site, rate: 2000/s, algorithm: fixed, key: global}`

type scenario struct {
	format         *format
	lines, callers int
	policy         string
}

func (c scenario) name() string {
	name := fmt.Sprintf("%s, %dk lines, %dk callers", c.format.name, c.lines/1000, c.callers/1000)
	if c.policy == fourLimits {
		name += ", four limits"
	}
	return name
}

func scenarios() []scenario {
	combined := &formats[0]
	all := []scenario{
		{combined, 1e7, 1e4, oneLimit},
		{combined, 1e6, 1e4, fourLimits},
		{combined, 2e6, 1e6, oneLimit},
	}
	for i := range formats {
		all = append(all, scenario{&formats[i], 5e4, 1e3, oneLimit}, scenario{&formats[i], 1e6, 1e4, oneLimit})
	}
	return all
}

var (
	keep  = flag.String("logs", "", "a `folder` in which to keep the generated logs between runs")
	cores = flag.String("cores", "0,1", "the processors that weir may use, as a `list` for taskset")
)

func main() { rig.Main(time.Second, run) }

func run(s *rig.Suite) error {
	weir, err := s.Weir()
	if err != nil {
		return err
	}
	rig.Header("Case", "Lines a second", "Target", "Ratio", "Peak memory", "Refused")
	for _, c := range scenarios() {
		if !s.Wants(c.name()) {
			continue
		}
		log := filepath.Join(cmp.Or(*keep, s.Dir), fmt.Sprintf("%s-%d-%d.log", c.format.name, c.lines, c.callers))
		if _, err := os.Stat(log); err != nil {
			if err := c.generate(log); err != nil {
				return err
			}
		}
		results, err := rig.Alternate(s, 1, func(int) (result, error) { return c.measure(s, weir, log) }, func(r result) float64 { return r.perSecond })
		if *keep == "" {
			_ = os.Remove(log) // together they take several gigabytes
		}
		if err != nil {
			return err
		}
		r, target := results[0], 5e5
		if c.format == &formats[0] {
			target = 1e6
		}
		rig.Row(c.name(), rig.Thousands(r.perSecond), rig.Thousands(target), rig.Ratio(r.perSecond, target), fmt.Sprint(r.peakKiB>>10, " MiB"), fmt.Sprint(100*r.Refused/r.Requests, "%"))
	}
	return nil
}

type result struct {
	Requests, Refused int
	perSecond         float64
	peakKiB           int64
}

func (c scenario) measure(s *rig.Suite, weir, log string) (r result, err error) {
	cmd := s.Command(rig.Cores(*cores), weir, "replay", "--json", "--config", s.File("weir.yaml", c.policy), "--format", c.format.flag, log)
	cmd.Stderr = os.Stderr
	start := time.Now()
	output, err := cmd.Output()
	if err != nil {
		return r, err
	}
	r.perSecond, r.peakKiB = float64(c.lines)/time.Since(start).Seconds(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if err = json.Unmarshal(output, &r); err == nil && r.Requests != c.lines {
		err = fmt.Errorf("%s: %d requests were read", c.name(), r.Requests)
	}
	return r, err
}
