// Command decide measures the decision service against servers that do nothing: an empty
// grpc-go handler, and an empty net/http handler. Load, servers and Redis share the cores.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

var (
	callers = flag.Int("callers", 128, "calls in flight")
	keys    = flag.Int("keys", 10_000, "different keys")
	empty   = flag.Bool("empty", false, "serve the empty handlers on the two addresses that follow, as the suite does for its baseline")
)

// No limit is reached: a refusal would be less work for the store.
const (
	policy = `
api: {listen: %s}
envoy: {listen: %s, descriptors: %q}
store: %s
limits:
  - {name: per-address, rate: 1000/s, key: ip}
  - {name: user, rate: 1000/s, key: given}
  - {name: team, rate: 1000/s, key: given, algorithm: token-bucket}
  - {name: month, rate: 1000000000/month, key: given, algorithm: fixed}
`
	descriptors = `
domain: bench
descriptors:
  - {key: user, rate_limit: {unit: minute, requests_per_unit: 1000000000}}
  - {key: team, rate_limit: {unit: hour, requests_per_unit: 1000000000}}
  - {key: month, rate_limit: {unit: month, requests_per_unit: 1000000000}}
`
)

var limitNames = []string{"user", "team", "month"}

// contestant is a server with both protocols.
type contestant struct {
	*rig.Process
	http, grpc string
}

type result struct {
	rig.Served
	cpu time.Duration // the server's, for each call
}

type benchmark struct {
	name string
	load func(*rig.Suite, contestant) (rig.Served, error)
}

var benchmarks = []benchmark{
	{"gRPC, 1 descriptor", grpcLoad(1)},
	{"gRPC, 3 descriptors", grpcLoad(3)},
	{"JSON, 1 check", jsonLoad(1)},
	{"JSON, 3 checks", jsonLoad(3)},
	{"forward-auth", forwardAuthLoad},
}

func main() {
	rig.Main(2*time.Second, func(s *rig.Suite) error {
		if *empty {
			return serveEmpty(flag.Arg(0), flag.Arg(1))
		}
		contestants, err := start(s)
		if err != nil {
			return err
		}
		rig.Header("Calls a second", "Empty handler", "Weir, memory", "Ratio", "Weir, Redis", "Ratio", "Server's CPU a call, µs")
		for _, b := range benchmarks {
			if !s.Wants(b.name) {
				continue
			}
			r, err := rig.Alternate(s, len(contestants), func(i int) (result, error) { return b.measure(s, contestants[i]) }, result.Rate)
			if err != nil {
				return fmt.Errorf("%s: %w", b.name, err)
			}
			rig.Row(b.name, rig.Thousands(r[0].PerSecond),
				rig.Thousands(r[1].PerSecond), rig.Ratio(r[1].PerSecond, r[0].PerSecond),
				rig.Thousands(r[2].PerSecond), rig.Ratio(r[2].PerSecond, r[0].PerSecond),
				fmt.Sprintf("%.1f / %.1f / %.1f", r[0].cpu.Seconds()*1e6, r[1].cpu.Seconds()*1e6, r[2].cpu.Seconds()*1e6))
		}
		return nil
	})
}

func (b benchmark) measure(s *rig.Suite, c contestant) (result, error) {
	before, err := c.CPU()
	if err != nil {
		return result{}, err
	}
	served, err := b.load(s, c)
	if err != nil {
		return result{}, err
	}
	if served.Refused > 0 || served.Requests == 0 {
		return result{}, fmt.Errorf("%d of %d calls were refused", served.Refused, served.Requests)
	}
	after, err := c.CPU()
	return result{served, (after - before) / time.Duration(served.Requests)}, err
}

// start returns the empty handlers, Weir in memory, and Weir on Redis.
func start(s *rig.Suite) ([]contestant, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	weir, err := s.Weir()
	if err != nil {
		return nil, err
	}
	redis := rig.FreeAddr()
	if _, err := s.Start(rig.AnyCore, redis, "redis-server", "--bind", "127.0.0.1", "--port", redis[len("127.0.0.1:"):], "--save", ""); err != nil {
		return nil, err
	}
	// With outage: deny, a slow Redis shows as refusals instead of passing for a fast one.
	stores := []string{"", "memory", fmt.Sprintf(`{url: "redis://%s", outage: deny, timeout: 5s}`, redis)}
	contestants := make([]contestant, len(stores))
	for i, store := range stores {
		c := &contestants[i]
		c.http, c.grpc = rig.FreeAddr(), rig.FreeAddr()
		command := []string{self, "-empty", c.http, c.grpc}
		if store != "" {
			file := s.File(fmt.Sprint(i, ".yaml"), fmt.Sprintf(policy, c.http, c.grpc, s.File("descriptors.yaml", descriptors), store))
			command = []string{weir, "serve", "--config", file, "--state-dir", file + ".state"}
		}
		if c.Process, err = s.Start(rig.AnyCore, c.grpc, command...); err != nil {
			return nil, err
		}
	}
	return contestants, nil
}
