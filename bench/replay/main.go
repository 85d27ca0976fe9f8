// Command replay measures weir replay on one core, on generated logs of several sizes.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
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
	name           string
	lines, callers int
	policy         string
}

var scenarios = []scenario{
	{"1M lines, 10,000 callers", 1e6, 1e4, oneLimit},
	{"10M lines, 10,000 callers", 1e7, 1e4, oneLimit},
	{"1M lines, 10,000 callers, four limits", 1e6, 1e4, fourLimits},
	{"2M lines, 1,000,000 callers", 2e6, 1e6, oneLimit},
}

var keep = flag.String("logs", "", "a `folder` in which to keep the generated logs between runs")

func main() { rig.Main(time.Second, run) }

func run(s *rig.Suite) error {
	weir, err := s.Weir()
	if err != nil {
		return err
	}
	rig.Header("Case", "Lines a second", "Ratio to a million", "Peak memory", "Refused")
	for _, c := range scenarios {
		if !s.Wants(c.name) {
			continue
		}
		log := filepath.Join(cmp.Or(*keep, s.Dir), fmt.Sprintf("%d-%d.log", c.lines, c.callers))
		if _, err := os.Stat(log); err != nil {
			if err := c.generate(log); err != nil {
				return err
			}
		}
		results, err := rig.Alternate(s, 1, func(int) (result, error) { return c.measure(s, weir, log) }, func(r result) float64 { return r.perSecond })
		if err != nil {
			return err
		}
		r := results[0]
		rig.Row(c.name, rig.Thousands(r.perSecond), rig.Ratio(r.perSecond, 1e6), fmt.Sprint(r.peakKiB>>10, " MiB"), fmt.Sprint(100*r.Refused/r.Requests, "%"))
	}
	return nil
}

type result struct {
	Requests, Refused int
	perSecond         float64
	peakKiB           int64
}

func (c scenario) measure(s *rig.Suite, weir, log string) (r result, err error) {
	cmd := s.Command("0", weir, "replay", "--json", "--config", s.File("weir.yaml", c.policy), log)
	cmd.Stderr = os.Stderr
	start := time.Now()
	output, err := cmd.Output()
	if err != nil {
		return r, err
	}
	r.perSecond, r.peakKiB = float64(c.lines)/time.Since(start).Seconds(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if err = json.Unmarshal(output, &r); err == nil && r.Requests != c.lines {
		err = fmt.Errorf("%s: %d requests were read", c.name, r.Requests)
	}
	return r, err
}

// generate writes a thousand combined lines for each second. A fifth come from ten busy
// callers, and one in ten is written up to five minutes late.
func (c scenario) generate(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	w, random := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(1, 2))
	requests := []string{"GET /api/orders/%d?expand=items", "GET /static/app.%d.js", "GET /blog/post-%d/", "POST /login?next=%d"}
	start := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for i := range c.lines {
		caller, second := random.IntN(c.callers), i/1000
		if random.IntN(5) == 0 {
			caller %= 10
		}
		if random.IntN(10) == 0 {
			second -= random.IntN(300)
		}
		fmt.Fprintf(w, `10.%d.%d.%d - - [%s] "`+requests[random.IntN(len(requests))]+` HTTP/1.1" 200 %d "https://shop.example/catalogue" `+
			`"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"`+"\n",
			caller>>16, caller>>8&255, caller&255, start.Add(time.Duration(second)*time.Second).Format("02/Jan/2006:15:04:05 -0700"),
			random.IntN(5000), random.IntN(100_000))
	}
	return w.Flush()
}
