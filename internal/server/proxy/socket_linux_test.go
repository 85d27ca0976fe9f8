package proxy

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// Across a network, an upstream's close and the next request can pass each other on the way.
func TestARequestThatCrossedACloseIsKnownToBeUnreceived(t *testing.T) {
	t.Parallel()
	w := rig{t, true, time.Minute}
	for _, closesFirst := range []bool{true, false} {
		u := w.upstream("http", w.script(func(_ int, c wire) {
			if !closesFirst {
				c.request()
			}
		}))
		c, err := u.only().fastPath.dial(t.Context()) // a new connection is not probed
		w.must(err)
		if closesFirst {
			_, _ = c.socket.Read(make([]byte, 1))
		}
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		a := &attempt{call: &call{w: httptest.NewRecorder(), r: r, target: Target{Path: "/"}}, replica: u.only()}
		a.address(&c.request, &c.url, u)
		w.equal("the request is known to be unreceived", errors.Is(c.exchange(a), errUnreceived), closesFirst)
	}
}
