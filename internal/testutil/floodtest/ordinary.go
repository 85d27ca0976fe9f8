package floodtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Each ordinary client has an address of its own, and asks for several things at once, as a browser does.
const ordinaryClients, parallelRequests = 6, 4

type tally struct {
	mu sync.Mutex
	Result
}

// startOrdinary starts clients that keep HTTP/1 connections, that use HTTP/2, and that connect for each request.
func (f Flood) startOrdinary(ctx context.Context, running *sync.WaitGroup) *tally {
	t := &tally{}
	for i := range ordinaryClients {
		transport := &http.Transport{
			TLSClientConfig: f.TLS.Clone(), MaxIdleConnsPerHost: parallelRequests,
			ForceAttemptHTTP2: i%3 == 1, DisableKeepAlives: i%3 == 2,
			DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
				return dial(ctx, net.IP{127, 2, 0, byte(1 + i)}, addr)
			},
		}
		client := &http.Client{Transport: transport, Timeout: 20 * time.Second}
		for range parallelRequests {
			running.Go(func() {
				defer transport.CloseIdleConnections()
				for turn := 0; ctx.Err() == nil; turn++ {
					t.count(f.ask(client, turn))
					pause(ctx, 100*time.Millisecond)
				}
			})
		}
	}
	return t
}

// ask turns to the API and the admin listener once in five times each.
func (f Flood) ask(client *http.Client, turn int) (err error) {
	var answer *http.Response
	switch turn % 5 {
	case 1:
		answer, err = client.Post("http://"+f.API+"/v1/check", "application/json", strings.NewReader(`{"checks":[{"limit":"calls","key":"`+rand.Text()+`"}]}`))
	case 3:
		answer, err = client.Get("http://" + f.Admin + "/healthz")
	case 2:
		answer, err = client.Post("https://"+f.Gateway+"/join", formType, strings.NewReader("email="+rand.Text()+"&note="+strings.Repeat("x", 4000)))
	default:
		answer, err = client.Get("https://" + f.Gateway)
	}
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err == nil && answer.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s %s", answer.Proto, answer.Status, body)
	}
	return err
}

func (t *tally) count(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Asked++; err == nil {
		t.Answered++
	} else {
		t.LastFailure = err.Error()
	}
}
