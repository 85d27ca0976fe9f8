// Command dashboard measures what the dashboard's figures cost the gateway. It loads
// one gateway that has no admin listener, and one whose dashboard is being polled as an
// open page polls it. A gap of a few percent can drown in a machine's noise, so it also
// times the figures' own code, and gives that as a share of the gateway's processor time.
// It needs Linux and wrk.
package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/internal/server/admin/dashboard"
)

const (
	gatewayCore rig.Cores = "0"
	loadCore    rig.Cores = "1"
	connections           = 64
	token                 = "the-benchmark-s-admin-token"
)

type workload struct {
	name, rate string
	callers    int
	refusing   bool
}

// cost is one round of one gateway.
type cost struct {
	rig.Served
	nanosEach float64 // processor time a request
}

func main() { rig.Main(time.Second, run) }

func run(s *rig.Suite) error {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer upstream.Close()
	rig.Header("Requests", "Without, CPU each", "With, CPU each", "Ratio", "The figures' code", "Its share")
	for _, w := range []workload{
		{"admitted", "1000000000/hour", 1, false},
		{"refused, 1 caller", "1/day", 1, true},
		{"refused, 5,000 callers", "1/day", 5000, true}, // more than the table holds
	} {
		if !s.Wants(w.name) {
			continue
		}
		costs, err := w.measure(s, upstream.URL)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		without, with := costs[0].nanosEach, costs[1].nanosEach
		own := w.ownNanos(costs[0].PerSecond)
		rig.Row(w.name, fmt.Sprintf("%.1f µs", without/1000), fmt.Sprintf("%.1f µs", with/1000), rig.Ratio(with, without),
			fmt.Sprintf("%.0f ns", own), fmt.Sprintf("%.1f%%", 100*own/without))
	}
	return nil
}

func (w workload) measure(s *rig.Suite, upstream string) ([]cost, error) {
	binary, err := s.Weir()
	if err != nil {
		return nil, err
	}
	admin := rig.FreeAddr()
	var gateways []*rig.Process
	var loads []rig.Load
	for _, more := range []string{"", fmt.Sprintf("admin: {listen: %q, token: %s}", admin, token)} {
		addr := rig.FreeAddr()
		policy := s.File("weir"+addr+".yaml", fmt.Sprintf(
			"listen: %s\nroutes: [{path: /, upstream: %q}]\nlimits: [{name: api, key: \"query:user\", rate: %s, algorithm: fixed}]\n%s\n", addr, upstream, w.rate, more))
		gateway, err := s.Start(gatewayCore, addr, binary, "serve", "--config", policy, "--state-dir", policy+".state")
		if err != nil {
			return nil, err
		}
		defer gateway.Stop()
		load := rig.Load{URL: "http://" + addr + "/", Connections: connections, Lua: fmt.Sprintf(rotate, w.callers)}
		if _, err := s.Wrk(loadCore, load); err != nil { // warms up, and spends the allowances
			return nil, err
		}
		gateways, loads = append(gateways, gateway), append(loads, load)
	}
	return rig.Alternate(s, len(gateways), func(i int) (cost, error) {
		before, err := gateways[i].CPU()
		if err != nil {
			return cost{}, err
		}
		served, err := s.Wrk(loadCore, loads[i])
		for polls := 0; err == nil && i == 1 && polls < max(1, int(s.Time.Seconds())); polls++ {
			err = poll(admin)
		}
		if err != nil {
			return cost{}, err
		}
		if mostlyRefused := served.Refused > served.Requests*9/10; mostlyRefused != w.refusing {
			return cost{}, fmt.Errorf("%d of %d requests were refused", served.Refused, served.Requests)
		}
		after, err := gateways[i].CPU()
		return cost{served, float64(after-before) / float64(served.Requests)}, err
	}, func(c cost) float64 { return c.nanosEach })
}

// rotate is wrk script that takes so many callers in turn.
const rotate = `
local requests, turn = {}, 0
function init() for i = 1, %d do requests[i] = wrk.format(nil, "/?user=" .. i) end end
function request() turn = turn %% #requests + 1 return requests[turn] end
`

// poll makes the calls that an open page makes each second.
func poll(admin string) error {
	for _, path := range []string{"/v1/status", "/v1/dashboard"} {
		request, err := http.NewRequest(http.MethodGet, "http://"+admin+path, nil)
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, answer.Body)
		if answer.Body.Close(); err != nil || answer.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s, %w", path, answer.Status, err)
		}
	}
	return nil
}

// ownNanos times the board's work in ten seconds of this traffic, and returns it for each request.
func (w workload) ownNanos(perSecond float64) float64 {
	const seconds = 10
	keys := make([]string, w.callers)
	for i := range keys {
		keys[i] = "query:" + strconv.Itoa(i)
	}
	board, each := dashboard.New(func(_, key string) string { return key }), int(perSecond)
	start := time.Now()
	for range seconds {
		for i := 0; w.refusing && i < each; i++ {
			board.Refused("api", keys[i%len(keys)], false)
		}
		board.Figures(httptest.NewRecorder(), nil)
	}
	return float64(time.Since(start)) / float64(seconds*each)
}
