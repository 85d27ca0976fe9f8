package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/floodtest"
)

// filler is an endless body that costs nothing to make.
type filler struct{}

func (filler) Read(p []byte) (int, error) { return len(p), nil }

func peakMemory(t *testing.T, s *binarytest.Server) int {
	mebibytes, err := floodtest.PeakMemory(s.Cmd.Process.Pid)
	must(t, err)
	return mebibytes
}

func TestLargeBodiesPassInFlatMemory(t *testing.T) {
	t.Parallel()
	const up, down = 1 << 30, 256 << 20
	s := binarytest.Serve(t, before(upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = io.CopyN(w, filler{}, down)
			return
		}
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	}), "limits: [{name: all, rate: 9/hour}]"))
	atFirst := peakMemory(t, s)

	response, err := http.Post(s.URL, "application/octet-stream", io.LimitReader(filler{}, up))
	equal(t, "the bytes uploaded", read(t, response, err).body, fmt.Sprint(up))
	response, err = http.Get(s.URL)
	must(t, err)
	defer response.Body.Close()
	n, err := io.Copy(io.Discard, response.Body)
	must(t, err)
	equal(t, "the bytes downloaded", n, down)
	if grown := peakMemory(t, s) - atFirst; grown > 100 {
		t.Errorf("the gateway grew by %d MiB", grown)
	}
}
