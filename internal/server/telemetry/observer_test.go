package telemetry

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store/memory"
)

type rig struct {
	*Observer
	t      *testing.T
	engine *rules.Engine

	mu    sync.Mutex
	lines []string
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, string(line))
	return len(line), nil
}

func (r *rig) logged(text string) (lines []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.lines {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (r *rig) wantLines(text string, want int) {
	r.t.Helper()
	if got := r.logged(text); len(got) != want {
		r.t.Errorf("%d lines hold %s, want %d, in:\n%s", len(got), text, want, r.logged(""))
	}
}

func newRig(t *testing.T, policy string) *rig {
	t.Helper()
	settings, err := config.Parse("weir.yaml", []byte("routes: [{upstream: 'a:1'}]\n"+policy))
	if err != nil {
		t.Fatal(err)
	}
	r, st := &rig{t: t}, memory.New(memory.Options{})
	r.Observer = New(r, settings.Log)
	r.WatchStore(func() StoreHealth { return StoreHealth{Up: true, Tables: st.Stats()} })
	if r.engine, err = rules.New(settings, st, rules.Options{Meter: r.Meter}); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) serve(request rules.Request) {
	ticket, start, status := r.engine.Begin(), r.Start(), http.StatusOK
	defer ticket.Close()
	ticket.Request = request
	_, err := ticket.Route()
	if err == nil {
		err = ticket.Decide(r.t.Context())
	}
	if r.Decided(ticket, err); !ticket.Admitted {
		status = http.StatusTooManyRequests
	}
	r.Served(ticket, status, 2, start)
}

func TestAFloodIsThinnedAndHidesNoOtherLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
limits:
  - {name: flooded, rate: 1/hour, match: {path: /a}}
  - {name: quiet, rate: 1/hour, match: {path: /b}}
  - {name: trial, rate: 1/hour, match: {path: /c}, shadow: true}`)
		for range 1001 {
			r.serve(rules.Request{Path: "/a"})
		}
		for _, path := range []string{"/b", "/b", "/c", "/c"} {
			r.serve(rules.Request{Path: path})
		}
		r.wantLines("msg=refused limit=flooded retry_after=3600", linesPerPeriod)
		r.wantLines("msg=refused limit=quiet", 1)
		r.wantLines(`msg="would refuse" limit=trial`, 1)
		r.wantLines("msg=request", 0)

		time.Sleep(thinningPeriod + time.Second)
		r.wantLines("lines left out", 1)
		r.wantLines("about=flooded count=990", 1)
		r.serve(rules.Request{Path: "/a"})
		r.wantLines("limit=flooded", linesPerPeriod+1)
	})
}

func TestLogsHoldNoSecretAndClientsTextStaysText(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		r := newRig(t, "log: {access: true, format: "+format+"}\nlimits: [{name: l, rate: 1/hour, key: [header:X-Api-Key, query:token]}]")
		request := rules.Request{
			Method: "GET", Host: "a\x1b[2J\nlevel=ERROR", Path: "/page;session=hunter2", Query: "token=hunter2",
			Header: http.Header{"X-Api-Key": {"hunter2"}, "Cookie": {"s=hunter2"}},
		}
		r.serve(request)
		r.serve(request)
		request.Query, request.Path = "token=hunter2&token=x", "/"+strings.Repeat("x", 50_000)
		r.serve(request)
		r.wantLines("", 5)
		r.wantLines("two different values", 1)
		r.wantLines("hunter2", 0)
		for _, line := range r.logged("") {
			if len(line) > 600 || strings.ContainsAny(line[:len(line)-1], "\x1b\n") || json.Valid([]byte(line)) != (format == "json") {
				t.Errorf("a %s line is %.700q", format, line)
			}
		}
	}
}

func TestAReloadChangesWhatIsLogged(t *testing.T) {
	r := newRig(t, "log: {refusals: false}")
	r.Refused("l", time.Second)
	r.Reloaded(nil, errors.New("a mistake"))
	if r.wantLines("", 0); r.Policy().Error != "a mistake" {
		t.Errorf("after a bad reload: %+v", r.Policy())
	}
	r.Reloaded(config.Defaults(), nil)
	r.Refused("l", 1400*time.Millisecond)
	if r.wantLines("limit=l retry_after=2", 1); r.Policy().Error != "" {
		t.Errorf("after a good reload: %+v", r.Policy())
	}
}

func TestMetricsCountAndTheirSeriesDoNotFollowClients(t *testing.T) {
	r := newRig(t, "limits: [{name: l, rate: 1/hour}, {name: trial, rate: 10/hour, key: global, shadow: true}]")
	var series []int
	for i := range 2000 {
		text := fmt.Sprint(i)
		r.serve(rules.Request{Method: text, Host: text, Path: "/" + text, Addr: netip.AddrFrom4([4]byte{10, 0, byte(i / 200), byte(i % 200 / 2)})})
		if i == 0 || i == 1999 {
			count, err := testutil.GatherAndCount(r.Registry)
			if series = append(series, count); err != nil {
				t.Fatal(err)
			}
		}
	}
	if series[0] != series[1] {
		t.Errorf("the series went from %d to %d", series[0], series[1])
	}
	families, _ := r.Registry.Gather()
	got := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := family.GetName()
			for _, label := range metric.GetLabel() {
				name += " " + label.GetValue()
			}
			got[name] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
		}
	}
	for name, want := range map[string]float64{
		"weir_decisions_total l admitted": 1000, "weir_decisions_total l refused": 1000,
		"weir_decisions_total trial admitted": 10, "weir_decisions_total trial refused": 0, "weir_decisions_total trial would_refuse": 2000 - 19, // it had room until its tenth pass
		"weir_requests_total / 2xx": 1000, "weir_requests_total / 4xx": 1000, "weir_request_duration_seconds": 2000,
		"weir_memory_keys l": 1000, "weir_store_up": 1, "weir_policy_current": 1,
	} {
		if value, ok := got[name]; !ok || value != want {
			t.Errorf("%s is %v, want %v", name, value, want)
		}
	}
	if problems, err := testutil.GatherAndLint(r.Registry); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v %v", problems, err)
	}
}
