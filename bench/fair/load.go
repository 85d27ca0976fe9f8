package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	warmUp   = 2500 * time.Millisecond // long enough for a queue to fill
	patience = 10 * time.Second
	// A heavy caller pauses after a refusal, or the load would measure the machine's processors.
	refusalPause = 50 * time.Millisecond
)

// upstream has a fixed number of workers, and adds up the time that they work.
type upstream struct {
	*httptest.Server
	worked atomic.Int64
}

func startUpstream() *upstream {
	u, free := &upstream{}, make(chan struct{}, workers)
	u.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		free <- struct{}{}
		began := time.Now()
		time.Sleep(workTime)
		u.worked.Add(int64(time.Since(began)))
		<-free
		_, _ = io.WriteString(w, "done\n")
	}))
	return u
}

type result struct {
	latencies []time.Duration // of the polite requests, sorted; never for one that failed
	busy      float64
}

func (r result) answered() float64 {
	n, _ := slices.BinarySearch(r.latencies, never)
	return float64(n) / float64(len(r.latencies))
}

func (r result) percentile(p float64) time.Duration {
	return r.latencies[int(p*float64(len(r.latencies)))]
}

// caller has an address of its own, 127.0.group.number.
func caller(group, number int) *http.Client {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, byte(group), byte(number+1))}}
	return &http.Client{Timeout: patience, Transport: &http.Transport{DialContext: dialer.DialContext, MaxIdleConnsPerHost: heavyConnections}}
}

func get(ctx context.Context, client *http.Client, url string) (answered bool) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil) // the URL is the suite's own
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

// load runs the callers. A polite one sends on schedule, whether or not its last request has been answered.
func load(url string, app *upstream, flooded bool, length time.Duration) (r result) {
	ctx, stop := context.WithCancel(context.Background())
	var heavy, polite sync.WaitGroup
	defer heavy.Wait()
	defer stop()
	for i := 0; flooded && i < heavyCallers; i++ {
		client := caller(1, i)
		for range heavyConnections {
			heavy.Go(func() {
				for ctx.Err() == nil {
					if !get(ctx, client, url) {
						time.Sleep(refusalPause)
					}
				}
			})
		}
	}

	start := time.Now().Add(warmUp)
	var mu sync.Mutex
	for i := range politeCallers {
		client := caller(2, i)
		polite.Go(func() {
			for slot := start.Add(-warmUp); slot.Before(start.Add(length)); slot = slot.Add(politeInterval) {
				due := slot.Add(rand.N(politeInterval)) // or the callers would keep in step with the workers
				time.Sleep(time.Until(due))
				polite.Go(func() {
					took := never
					if get(ctx, client, url) {
						took = time.Since(due)
					}
					mu.Lock()
					defer mu.Unlock()
					if due.After(start) {
						r.latencies = append(r.latencies, took)
					}
				})
			}
		})
	}
	time.Sleep(time.Until(start))
	before := app.worked.Load()
	time.Sleep(length)
	r.busy = float64(app.worked.Load()-before) / float64(workers*time.Since(start))
	polite.Wait()
	slices.Sort(r.latencies)
	return r
}
