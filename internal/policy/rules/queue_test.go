package rules

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

// waiting is a request that is decided on a goroutine of its own.
type waiting struct {
	*Ticket
	leave func()
	done  chan error
}

// send returns once the request is decided or waits. It needs a synctest bubble.
func (r *rig) send(request Request) *waiting {
	ctx, leave := context.WithCancel(r.t.Context())
	w := &waiting{r.Begin(), leave, make(chan error, 1)}
	w.Request, w.MayWait = request, true
	go func() { w.done <- w.Decide(ctx) }()
	synctest.Wait()
	r.clock.Advance(time.Microsecond) // so that arrivals have an order
	return w
}

// wantStates takes a letter for each request: admitted, waiting, refused or left.
func (r *rig) wantStates(want string, requests ...*waiting) {
	r.t.Helper()
	synctest.Wait()
	got := ""
	for _, w := range requests {
		switch {
		case len(w.done) == 0:
			got += "w"
		case !w.Decided:
			got += "l"
		case w.Admitted:
			got += "a"
		default:
			got += "r"
		}
	}
	if got != want {
		r.t.Errorf("the requests are %s, want %s", got, want)
	}
}

func TestRequestsWaitForTheirTurnsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const policy = "limits: [{name: l, rate: 1/s, algorithm: token-bucket, max_wait: 3500ms}, {name: all, rate: 9/hour}]"
		r := newRig(t, policy)
		var all []*waiting
		for range 5 {
			all = append(all, r.send(request("/")))
		}
		r.wantStates("awwwr", all...)
		if wait := all[4].RetryAfter().Round(time.Second); wait != 4*time.Second {
			t.Errorf("the fifth was told to wait %s", wait)
		}
		r.wantStates("a", r.send(request("/", "from: 192.0.2.2")))
		all[2].leave()
		r.wantStates("awlwr", all...)
		r.load(policy)
		all = append(all, r.send(request("/")))
		for _, want := range []string{"aalwrw", "aalarw", "aalara"} {
			r.clock.Advance(time.Second)
			r.wantStates(want, all...)
		}
		r.wantLeft("all", "192.0.2.1", 5)
	})
}

func TestTheNextPlaceGoesToWhoeverHoldsTheFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "limits: [{name: l, key: global, in_flight: 2, max_wait: 2s, max_queue: 3, fair_by: ip}]")
		var heavy []*waiting
		for range 6 {
			heavy = append(heavy, r.send(request("/")))
		}
		r.wantStates("aawwwr", heavy...)
		light := r.send(request("/", "from: 192.0.2.2"))
		r.wantStates("aawwrr", heavy...)
		if holding, queued := r.Limit("l").Load(); holding != 2 || queued != 3 || heavy[4].Decider().Reason != QueueFull {
			t.Errorf("%d hold places and %d wait", holding, queued)
		}
		heavy[0].Close()
		r.wantStates("aww", light, heavy[2], heavy[3])
		light.Close()
		r.wantStates("aw", heavy[2], heavy[3])
		r.clock.Advance(2 * time.Second)
		r.wantStates("r", heavy[3])
		if c := heavy[3].Decider(); c.Reason != TooManyInFlight || c.Wait != time.Second {
			t.Errorf("at its deadline, the last got %+v", c)
		}
		heavy[1].Close()
		heavy[2].Close()
	})
}

func TestARequestThatAnotherLimitRefusesJoinsNoQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "limits: [{name: l, key: global, in_flight: 1, max_wait: 2s}, {name: address, rate: 1/min}]")
		first, other, again := r.send(request("/")), r.send(request("/", "from: 192.0.2.2")), r.send(request("/"))
		r.wantStates("awr", first, other, again)
		r.wantLeft("address", "192.0.2.2", 1)
		first.Close()
		r.wantStates("a", other)
		other.Close()
	})
}

func TestARequestGoesFromOneQueueToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "limits: [{name: places, key: global, in_flight: 1, max_wait: 5s}, {name: rate, rate: 1/s, max_wait: 2s}]")
		first, second := r.send(request("/")), r.send(request("/"))
		r.clock.Advance(time.Second)
		r.wantStates("w", second)
		r.clock.Advance(2 * time.Second)
		r.wantStates("w", second)
		first.Close()
		r.wantStates("a", second)
		second.Close()
	})
}

func TestABodyThatIsSlowToArriveLosesNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "limits: [{name: l, in_flight: 1, max_wait: 2s}]")
		holder := r.send(request("/"))
		for _, c := range []struct {
			multiplexed bool
			length      string
			want        string
		}{{true, "", "a"}, {false, "1000000", "a"}, {false, "", "w"}} {
			upload := request("POST /", "Content-Length: "+c.length)
			body, sender := io.Pipe()
			upload.Body, upload.Multiplexed = new(io.ReadCloser(body)), c.multiplexed
			next := r.send(upload)
			holder.Close()
			r.wantStates(c.want, next)
			r.clock.Advance(3 * time.Second)
			sender.Close()
			r.wantStates("a", next)
			holder = next
		}
		holder.Close()
	})
}
