// Command llm measures what counting an LLM's tokens adds to the gateway: the time to the
// first token, and processor time over a stream. Its tests call the gateway with the official SDKs.
package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/bench/internal/rig"
)

const policy = `
listen: %s
routes: [{upstream: %q}]
limits: [{name: budget, rate: 100000000000/day, %s}]
`

const streams = 16

type gateway struct {
	*rig.Process
	url string
}

func main() { rig.Main(5*time.Second, run) }

func run(s *rig.Suite) error {
	weir, err := s.Weir()
	if err != nil {
		return err
	}
	upstream := httptest.NewServer(&provider{pace: 2 * time.Millisecond, written: 200})
	defer upstream.Close()
	var gateways []gateway
	for i, cost := range []string{"cost: 1", "cost_from: llm"} {
		addr := rig.FreeAddr()
		file := s.File(fmt.Sprint(i, ".yaml"), fmt.Sprintf(policy, addr, upstream.URL, cost))
		process, err := s.Start(rig.AnyCore, addr, weir, "serve", "--config", file, "--state-dir", filepath.Join(s.Dir, fmt.Sprint(i)))
		if err != nil {
			return err
		}
		gateways = append(gateways, gateway{process, "http://" + addr + "/v1/chat/completions"})
	}
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = streams

	rig.Header("Case", "Counting requests", "Counting tokens", "Added")
	for _, kilobytes := range []int{2, 100, 2000} {
		name, body := fmt.Sprintf("First token, prompt of %d KB", kilobytes), request(kilobytes)
		if err := compare(s, name, func() (pair, error) { return firstToken(gateways, body) }); err != nil {
			return err
		}
	}
	return compare(s, "CPU for each event of a stream", func() (pair, error) { return cpuPerEvent(gateways, s.Time) })
}

// pair is a time without and with the counting of tokens. The two are measured side by side,
// since the difference is smaller than the machine's drift.
type pair [2]time.Duration

func compare(s *rig.Suite, name string, measure func() (pair, error)) error {
	if !s.Wants(name) {
		return nil
	}
	medians, err := rig.Alternate(s, 1, func(int) (pair, error) { return measure() }, func(p pair) float64 { return (p[1] - p[0]).Seconds() })
	if err == nil {
		p := medians[0]
		rig.Row(name, p[0], p[1], fmt.Sprintf("%s (%s)", p[1]-p[0], rig.Ratio(p[1].Seconds(), p[0].Seconds())))
	}
	return err
}

func request(kilobytes int) string {
	prompt := strings.Repeat(`Some words of a \"prompt\", on one line of fifty.\n`, 20*kilobytes)
	return `{"messages":[{"role":"user","content":"` + prompt + `"}],"max_tokens":500,"stream":true,"stream_options":{"include_usage":true}}`
}

func (g gateway) call(body string, read func(*bufio.Reader) error) error {
	answer, err := http.Post(g.url, "application/json", strings.NewReader(body))
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("the gateway answered %s", answer.Status)
	}
	return read(bufio.NewReader(answer.Body))
}

// firstToken returns the medians of calls made one after another.
func firstToken(gateways []gateway, body string) (medians pair, err error) {
	const calls = 41
	var took [len(medians)][calls]time.Duration
	for call := range calls {
		for i, g := range gateways {
			start := time.Now()
			if err := g.call(body, func(answer *bufio.Reader) error {
				_, err := answer.ReadString('\n')
				took[i][call] = time.Since(start).Round(time.Microsecond)
				return err
			}); err != nil {
				return medians, err
			}
		}
	}
	for i := range took {
		slices.Sort(took[i][:])
		medians[i] = took[i][calls/2]
	}
	return medians, nil
}

func cpuPerEvent(gateways []gateway, length time.Duration) (cpu pair, err error) {
	var loads errgroup.Group
	for i, g := range gateways {
		loads.Go(func() (err error) {
			cpu[i], err = g.cpuPerEvent(length)
			return err
		})
	}
	err = loads.Wait()
	return cpu, err
}

func (g gateway) cpuPerEvent(length time.Duration) (time.Duration, error) {
	before, err := g.CPU()
	if err != nil {
		return 0, err
	}
	var callers errgroup.Group
	events, end := make([]int, streams), time.Now().Add(length)
	for i := range events {
		callers.Go(func() (err error) {
			for err == nil && time.Now().Before(end) {
				err = g.call(request(2), func(answer *bufio.Reader) error {
					text, err := io.ReadAll(answer)
					events[i] += strings.Count(string(text), "data: ")
					return err
				})
			}
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		return 0, err
	}
	after, err := g.CPU()
	total := 0
	for _, n := range events {
		total += n
	}
	return (after - before) / time.Duration(total), err
}
