//go:build linux

// Command soak runs two gateways on one Redis through reloads, restarts, freezes, slow
// clients and a flood of keys. It fails if a limit is exceeded or a resource grows.
// Before that it overloads one gateway, from one address and from a thousand.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

const (
	limit  = 50
	window = 2 * time.Second
	// Each cycle has one freeze of Redis and one restart of the second gateway.
	cycle     = 40 * time.Second
	freezeFor = 4 * time.Second
	recovery  = 5 * time.Second // promised
)

const policy = `
listen: %s
admin: {listen: %s}
store: {url: "redis://%s", memory_cap: 4MiB}
server: {header_timeout: 5s, read_timeout: 5s}
routes: [{upstream: "%s"}]
limits:
  - {name: watched, match: {path: /watched}, key: "header:X-Key", rate: %d/%s}
  - {name: flooded, match: {path: /flooded}, key: "header:X-Key", rate: 5/30s, algorithm: token-bucket}
`

type gateway struct {
	addr, admin string
	args        []string
	*rig.Process
}

func (g *gateway) start(s *rig.Suite) (err error) {
	g.Process, err = s.Start(rig.AnyCore, g.addr, g.args...)
	return err
}

type span struct{ from, to time.Time }

func main() {
	rig.Main(10*time.Minute, func(s *rig.Suite) error {
		if err := overload(s); err != nil || !s.Wants("soak") {
			return err
		}
		return soak(s)
	})
}

func soak(s *rig.Suite) error {
	if s.Time < 4*cycle {
		return fmt.Errorf("-time %s: a soak needs at least %s", s.Time, 4*cycle)
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/large" {
			_, _ = w.Write(make([]byte, 16<<20)) // the client never reads it
		}
	}))
	defer upstream.Close()
	defer upstream.CloseClientConnections() // or Close would wait for the stalled ones
	redisAddr := rig.FreeAddr()
	_, port, _ := strings.Cut(redisAddr, ":")
	redis, err := s.Start(rig.AnyCore, redisAddr, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", s.Dir)
	if err != nil {
		return err
	}
	weir, err := s.Weir()
	if err != nil {
		return err
	}
	var gateways [2]*gateway
	for i := range gateways {
		g := &gateway{addr: rig.FreeAddr(), admin: rig.FreeAddr()}
		file := s.File(fmt.Sprint(i, ".yaml"), fmt.Sprintf(policy, g.addr, g.admin, redisAddr, upstream.URL, limit, window))
		g.args = []string{weir, "serve", "--config", file, "--state-dir", file + ".state"}
		if err := g.start(s); err != nil {
			return err
		}
		gateways[i] = g
	}

	running, stop := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	load := startLoad(running, &clients, gateways[0].addr, gateways[1].addr)
	samples, outages, err := disturb(s, redis, gateways)
	stop()
	if clients.Wait(); err != nil {
		return err
	}
	return errors.Join(reportLoad(load, outages), reportResources(samples))
}

// disturb reloads both gateways every second, and samples the first, which is never restarted.
func disturb(s *rig.Suite, redis *rig.Process, gateways [2]*gateway) (samples [][]sample, outages []span, err error) {
	for round := 0; round < int(s.Time/cycle) && err == nil; round++ {
		samples = append(samples, nil)
		for at := time.Duration(0); at < cycle && err == nil; at += time.Second {
			time.Sleep(time.Second)
			err = errors.Join(gateways[0].Signal(syscall.SIGHUP), gateways[1].Signal(syscall.SIGHUP))
			switch at {
			case 5 * time.Second:
				outages = append(outages, span{from: time.Now()})
				err = errors.Join(err, redis.Signal(syscall.SIGSTOP))
			case 5*time.Second + freezeFor:
				err = errors.Join(err, redis.Signal(syscall.SIGCONT))
				outages[round].to = time.Now().Add(recovery)
			case 25 * time.Second:
				err = errors.Join(err, gateways[1].Signal([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[round%2]))
				gateways[1].Stop()
				err = errors.Join(err, gateways[1].start(s))
			}
			taken, scrapeErr := scrape(gateways[0].admin)
			samples[round], err = append(samples[round], taken), errors.Join(err, scrapeErr)
		}
	}
	return samples, outages, err
}
