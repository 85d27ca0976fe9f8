package proxy

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

// resetting starts an h2c upstream that resets each stream with code, once it has the whole request.
func (t rig) resetting(code http2.ErrCode, received *atomic.Int32) *Upstream {
	return t.upstream("h2c", t.script(func(_ int, c wire) {
		_, _ = io.CopyN(io.Discard, c.in, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(c, c.in)
		_ = framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			if request, ok := frame.(interface{ StreamEnded() bool }); ok && request.StreamEnded() {
				received.Add(1)
				_ = framer.WriteRSTStream(frame.Header().StreamID, code)
			}
		}
	}))
}

func TestAnUnsafeRequestIsNotSentAgainAfterItsStreamIsReset(t *testing.T) {
	t.Parallel()
	w := rig{t, false, time.Minute}
	for _, code := range []http2.ErrCode{http2.ErrCodeProtocol, http2.ErrCodeInternal, http2.ErrCodeCancel} {
		for _, request := range []string{post, "DELETE / HTTP/1.1\r\nHost: site\r\n\r\n"} {
			var received atomic.Int32
			answer, _ := w.frontFor(w.resetting(code, &received), w.resetting(code, &received)).ask(request)
			w.equal("the status after "+code.String(), answer.StatusCode, 502)
			w.equal("the times sent", received.Load(), int32(1))
		}
	}
}

func TestAnUpgradeReachesAnUpstreamThatOtherwiseSpeaksHTTP2(t *testing.T) {
	t.Parallel()
	w := rig{t, false, time.Minute}
	secure := w.overHTTP2(new(app).ServeHTTP)
	secure.upstream.only().upgrades.TLSClientConfig.RootCAs = secure.upstream.tls.RootCAs
	for _, f := range []*front{secure, w.frontFor(w.upstream("h2c", w.app("a").addr()))} {
		for _, upgrade := range []string{"websocket", "tcp"} {
			answer, _ := f.ask(get)
			w.equal("the protocol of a GET", answer.Header.Get("Proto"), "HTTP/2.0")
			answer, _ = f.ask(upgradeTo(upgrade))
			w.equal("the protocol of an upgrade to "+upgrade, answer.Header.Get("Proto"), "HTTP/1.1")
		}
	}
}

func TestUpgradesEjectNoReplicaThatSpeaksOnlyHTTP2(t *testing.T) {
	t.Parallel()
	w := rig{t, false, time.Minute}
	f := w.frontFor(w.upstream("h2c", w.script(func(_ int, c wire) { c.request() })))
	for range failuresToEject {
		answer, _ := f.ask(upgradeTo("websocket"))
		w.equal("the status", answer.StatusCode, http.StatusBadGateway)
	}
	w.equal("the state", f.upstream.only().state.Load(), int32(stateUp))
}

func upgradeTo(protocol string) string {
	return "GET / HTTP/1.1\r\nHost: site\r\nConnection: Upgrade\r\nUpgrade: " + protocol + "\r\n\r\n"
}
