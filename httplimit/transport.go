package httplimit

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/weir/weir"
)

const (
	// longestTravel is how long a call may take to reach the server's own counter.
	longestTravel = 500 * time.Millisecond
	// longestPause bounds what a server's Retry-After can do.
	longestPause = 24 * time.Hour
)

// Transport returns a RoundTripper that makes each call wait for its turn under limiter, in
// order, and then sends it through base. A nil base is [http.DefaultTransport]. Use [Global] for
// one allowance, or ByHeader("Host") for one for each host. On a shared store, the allowance covers every process.
//
// Give the limiter a [weir.SlidingWindow] with the server's own numbers. The server counts a call
// when it arrives, which is some time after it was sent. Transport therefore counts it from when
// its answer begins, or from half a second after it was sent if that is sooner.
//
// A 429 with Retry-After is returned as it is, and holds back the key's further calls for that
// long, in every process, up to a day. A call whose turn would come after its context's deadline,
// or the client's Timeout, fails at once with [context.DeadlineExceeded].
//
// Of the options, [And], [WithCost], [WithPolicyFunc], [Exempt] and [WithLogger] apply.
func Transport(limiter *weir.Limiter, key Key, base http.RoundTripper, options ...Option) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	return &transport{configure(append([]Option{And(limiter, key)}, options...)), base}
}

type transport struct {
	*settings
	base http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.exempts(r, netip.Addr{}) {
		return t.base.RoundTrip(r)
	}
	var a Admission
	if err := t.wait(r, &a); err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // as every RoundTripper must
		}
		return nil, err
	}
	var body *placeHolder
	defer func() {
		if body == nil {
			a.Release()
		}
	}()
	defer t.countUntilArrival(r, &a)()
	response, err := t.base.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusTooManyRequests {
		t.pause(r, a.Results[0].Key, response.Header)
	}
	if err != nil || !t.holdsPlaces || response.Body == nil || response.Body == http.NoBody {
		return response, err
	}
	body = &placeHolder{response.Body, a.reservation}
	if upgraded, ok := response.Body.(io.Writer); ok {
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, upgraded}
	} else {
		response.Body = body
	}
	return response, nil
}

// CloseIdleConnections passes [http.Client.CloseIdleConnections] on.
func (t *transport) CloseIdleConnections() { (&http.Client{Transport: t.base}).CloseIdleConnections() }

func (t *transport) wait(r *http.Request, a *Admission) (err error) {
	if t.err != nil {
		return t.err
	}
	if err := t.prepare(r, netip.Addr{}, a); err != nil {
		return err
	}
	a.checks[0] = a.checks[0].UnlessPaused()
	a.reservation, err = weir.ReserveWait(r.Context(), a.checks...)
	return err
}

// countUntilArrival keeps moving the call's charge to the present, before it can expire, until the call
// must have arrived. The function that it returns says that the answer has begun.
func (t *transport) countUntilArrival(r *http.Request, a *Admission) (answered func()) {
	step := longestTravel
	for i := range a.Results {
		if window := a.Results[i].Policy.Window(); window > 0 {
			step = min(step, max(window/2, longestTravel/20))
		}
	}
	answer, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for left := longestTravel; left > 0; left -= step {
			select {
			case <-answer:
				left = 0
			case <-time.After(min(step, left)):
			}
			if err := a.reservation.Restart(r.Context()); err != nil {
				t.logError(r, err)
			}
		}
	}()
	return func() {
		close(answer)
		<-done
	}
}

func (t *transport) pause(r *http.Request, key string, answer http.Header) {
	if wait := retryAfter(answer); wait > 0 {
		if err := t.limits[0].limiter.Pause(context.WithoutCancel(r.Context()), key, min(wait, longestPause)); err != nil {
			t.logError(r, err)
		}
	}
}

// retryAfter reads seconds or a date, which it measures by the server's own clock if it can.
func retryAfter(answer http.Header) time.Duration {
	text := answer.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); (err == nil || errors.Is(err, strconv.ErrRange)) && seconds > 0 {
		return time.Duration(min(seconds, longestPause.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(answer.Get("Date")); err == nil {
		return until.Sub(now)
	}
	return time.Until(until)
}

// placeHolder is a response's body, which keeps the call's places until it ends or is closed.
type placeHolder struct {
	io.ReadCloser
	reservation *weir.Reservation
}

func (b *placeHolder) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.reservation.Release()
	}
	return n, err
}

func (b *placeHolder) Close() error {
	defer b.reservation.Release()
	return b.ReadCloser.Close()
}
