package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// Each order reaches one replica once, while reloads replace the upstreams, one replica
// refuses connections, and the others hang up on some orders after they have taken them.
func TestNoOrderIsLostOrTakenTwiceWhileReplicasChange(t *testing.T) {
	t.Parallel()
	const secret = "the-providers-key"
	var taken sync.Map
	var orders atomic.Int64
	replica := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if _, again := taken.LoadOrStore(r.URL.Path, true); again || r.Header.Get("Authorization") != secret {
			t.Errorf("%s came again, or without the key", r.URL.Path)
		}
		if strings.HasSuffix(r.URL.Path, "99") {
			panic(http.ErrAbortHandler)
		}
	}
	a, b, dead := upstream(t, replica), upstream(t, replica), "http://"+testenv.FreeAddr(t)
	policy := func(minutes int, replicas ...string) string {
		return fmt.Sprintf(`{listen: "$LISTEN", log: {access: true}, routes: [{upstream: ["%s"], timeout: %dmin, set_headers: {Authorization: %s}}]}`,
			strings.Join(replicas, `", "`), minutes, secret)
	}
	s := binarytest.Serve(t, policy(1, a))

	var clients sync.WaitGroup
	var stopped atomic.Bool
	defer clients.Wait()
	defer stopped.Store(true)
	for _, size := range []int{0, 100, 100, 64 << 10} {
		clients.Go(func() {
			for !stopped.Load() && !t.Failed() {
				path, want := fmt.Sprint("/", orders.Add(1)), http.StatusOK
				if strings.HasSuffix(path, "99") {
					want = http.StatusBadGateway
				}
				response, err := client.Post(s.URL+path, "text/plain", strings.NewReader(strings.Repeat("x", size)))
				if err != nil {
					t.Error(err)
					return
				}
				body, _ := io.ReadAll(response.Body)
				response.Body.Close()
				if _, arrived := taken.Load(path); !arrived || response.StatusCode != want || strings.Contains(string(body), secret) {
					t.Errorf("order %s of %d bytes: got %d %s, want %d; taken: %v", path, size, response.StatusCode, body, want, arrived)
				}
			}
		})
	}
	for _, next := range []string{policy(1, dead, a, b), policy(2, dead, a, b), policy(2, b)} {
		s.Reload(t, next)
		from := orders.Load()
		testenv.Eventually(t, "more orders", func() bool { return orders.Load() > from+200 || t.Failed() })
	}
	contains(t, s.Output(), "the upstream failed", "out of rotation")
	equal(t, "the key is in the log", strings.Contains(s.Output(), secret), false)
}
