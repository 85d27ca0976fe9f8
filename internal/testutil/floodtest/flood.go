// Package floodtest overloads a Weir on loopback in several ways at once, while ordinary
// clients count their answers. It needs Linux, where all of 127.0.0.0/8 is loopback.
package floodtest

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Limits is the part of a policy that the clients expect.
const Limits = `
limits:
  - {name: scarce, match: {path: /scarce}, rate: 5/min}
  - {name: join, match: {path: /join}, key: "field:email", rate: 3/hour}
  - {name: calls, match: {path: /calls}, key: "header:X-Key", rate: 5/min}
`

// Descriptors is a file for the Envoy listener.
const Descriptors = "domain: edge\ndescriptors: [{key: remote_address, rate_limit: {unit: minute, requests_per_unit: 5}}]\n"

// Flood describes a load. Its counts are of connections, each opened again when it is closed, once all have been tried.
type Flood struct {
	// Gateway speaks TLS and the others plain text. All are on 127.0.0.1.
	Gateway, API, Envoy, Admin string
	TLS                        *tls.Config
	// Addresses is how many the hoarding clients come from.
	Addresses int
	// Idle connections stop before the handshake, after a request, or after HTTP/2's preface.
	Idle int
	// Unread connections open 250 streams and take no answer's body.
	Unread int
	// Bodies are of 1 MiB and stop just short of their end. One more connection has 250 of them.
	Bodies int
	// Calls to the Envoy service are of 1 MB, and every other one stops short.
	Calls int
	// Stalled connections go to each of the API and the admin listener, and stop within a header or a body.
	Stalled int
	// Time is how long the flood goes on once every connection has been tried.
	Time time.Duration
}

// Result counts the ordinary clients' requests.
type Result struct {
	Asked, Answered int64
	// LastFailure is empty if all were answered.
	LastFailure string
}

// maxOpening bounds the connections that are being set up, so that the flood does not starve its own machine.
const maxOpening = 128

// Run returns when the flood is over and all its connections are closed.
func (f Flood) Run(ctx context.Context) Result {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var running, tried sync.WaitGroup
	tried.Add(f.Idle + f.Unread + f.Bodies + 1 + f.Calls + 2*f.Stalled)
	var started atomic.Int64
	opening := make(chan struct{}, maxOpening)
	hoard := func(count int, addr string, open func(net.Conn, int) (net.Conn, error)) {
		for i := range count {
			n := int(started.Add(1)) % f.Addresses
			running.Go(func() {
				done := sync.OnceFunc(tried.Done)
				defer done()
				for ctx.Err() == nil {
					opening <- struct{}{}
					hold(ctx, net.IP{127, 1, byte(n / 250), byte(1 + n%250)}, addr, func(socket net.Conn) (net.Conn, error) { return open(socket, i) }, func() {
						<-opening
						done()
					})
					tried.Wait()
					pause(ctx, time.Second)
				}
			})
		}
	}
	ordinary := f.startOrdinary(ctx, &running)
	hoard(f.Unread, f.Gateway, f.unreadStreams)
	hoard(f.Bodies, f.Gateway, f.shortBody)
	hoard(1, f.Gateway, f.shortStreams)
	hoard(f.Calls, f.Envoy, largeCall)
	hoard(f.Stalled, f.API, shortCall)
	hoard(f.Stalled, f.Admin, shortCall)
	hoard(f.Idle, f.Gateway, f.idle)
	tried.Wait()
	pause(ctx, f.Time)
	stop()
	running.Wait()
	return ordinary.Result
}

// hold opens a connection, and keeps it until the server closes it or ctx ends.
func hold(ctx context.Context, from net.IP, addr string, open func(net.Conn) (net.Conn, error), opened func()) {
	socket, err := dial(ctx, from, addr)
	if err != nil {
		opened()
		return
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	_ = socket.(*net.TCPConn).SetLinger(0) // or the ports would run out
	_ = socket.SetDeadline(time.Now().Add(5 * time.Second))
	text, err := open(socket)
	if opened(); err == nil {
		_ = socket.SetDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, text)
	}
}

func dial(ctx context.Context, from net.IP, addr string) (net.Conn, error) {
	return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: from}}).DialContext(ctx, "tcp", addr)
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// PeakMemory returns the most memory that a process has had resident, in MiB.
func PeakMemory(pid int) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kibibytes int
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kibibytes)
	return kibibytes >> 10, err
}
