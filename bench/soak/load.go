//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// load is what the clients saw.
type load struct {
	mu       sync.Mutex
	admitted map[string][]span // for each watched key, from sending to the answer
	statuses map[string]int    // "steady 200" and the like; 0 is no answer
	slowest  time.Duration
}

func startLoad(ctx context.Context, clients *sync.WaitGroup, steady, restarted string) *load {
	l := &load{admitted: map[string][]span{}, statuses: map[string]int{}}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: 10 * time.Second}
	every := func(pause time.Duration, do func(i int)) {
		clients.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				do(i)
				time.Sleep(pause)
			}
		})
	}
	for name, addr := range map[string]string{"steady": steady, "restarted": restarted} {
		for caller := range 8 {
			every(10*time.Millisecond, func(int) { l.ask(client, name, addr, "/watched", fmt.Sprint(caller%4)) })
			every(2*time.Millisecond, func(i int) { l.ask(client, name, addr, "/flooded", fmt.Sprint(name, caller, "-", i)) })
		}
		for _, opening := range []string{
			"GET / HTTP/1.1\r\nHost: soak\r\nX-Unfinished",
			"POST /large HTTP/1.1\r\nHost: soak\r\nContent-Length: 1000\r\n\r\nunfinished",
			"GET /large HTTP/1.1\r\nHost: soak\r\n\r\n",
		} {
			every(500*time.Millisecond, func(int) { stall(addr, opening) })
		}
	}
	return l
}

func (l *load) ask(client *http.Client, gateway, addr, path, key string) {
	request, _ := http.NewRequest(http.MethodGet, "http://"+addr+path, nil)
	request.Header.Set("X-Key", key)
	sent, status := time.Now(), 0
	if response, err := client.Do(request); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		status = response.StatusCode
	}
	answered := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.statuses[fmt.Sprint(gateway, " ", status)]++
	if gateway == "steady" {
		l.slowest = max(l.slowest, answered.Sub(sent))
	}
	if path == "/watched" && status == http.StatusOK {
		l.admitted[key] = append(l.admitted[key], span{sent, answered})
	}
}

// stall sends the start of a request, and then neither writes nor reads for longer than
// the gateway should put up with.
func stall(addr, opening string) {
	if conn, err := net.Dial("tcp", addr); err == nil {
		_, _ = io.WriteString(conn, opening)
		time.AfterFunc(time.Minute, func() { conn.Close() })
	}
}
