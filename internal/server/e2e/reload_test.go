package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func limited(url string, perHour int) string {
	return before(url, fmt.Sprintf("limits: [{name: all, rate: %d/hour}]", perHour))
}

func TestStreamsStayUpAcrossAReload(t *testing.T) {
	t.Parallel()
	events := make(chan string, 1)
	app := upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/socket" {
			if socket, err := websocket.Accept(w, r, nil); err == nil {
				conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
				_, _ = io.Copy(conn, conn)
			}
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for http.NewResponseController(w).Flush() == nil && r.Context().Err() == nil {
			select {
			case event := <-events:
				fmt.Fprintln(w, "data:", event)
			case <-r.Context().Done():
			}
		}
	})
	s := binarytest.Serve(t, limited(app, 2))
	socket, handshake, err := websocket.Dial(t.Context(), "ws://"+s.Listen+"/socket", nil) //nolint:bodyclose // the socket owns it
	must(t, err)
	equal(t, "the handshake's X-RateLimit-Remaining", handshake.Header.Get("X-RateLimit-Remaining"), "1")
	stream, err := client.Get(s.URL + "/events")
	must(t, err)
	lines := bufio.NewReader(stream.Body)
	converse := func(word string) {
		must(t, socket.Write(t.Context(), websocket.MessageText, []byte(word)))
		_, echoed, err := socket.Read(t.Context())
		must(t, err)
		events <- word
		line, err := lines.ReadString('\n')
		must(t, err)
		equal(t, "the echo and the event", string(echoed)+" "+line, word+" data: "+word+"\n")
	}
	converse("before")
	s.Reload(t, limited(echo(t, "another"), 3))
	converse("after")
	equal(t, "passes left of the raised limit", passes(t, 3, s.URL), 1)

	stream.Body.Close()
	s.Stop(t) // an open socket does not hold up the stop
	if _, _, err := socket.Read(t.Context()); err == nil {
		t.Error("the socket outlived the server")
	}
}

func TestABadFileKeepsTheOldPolicy(t *testing.T) {
	t.Parallel()
	app := echo(t, "app")
	s := binarytest.Serve(t, limited(app, 2))
	s.AwaitLog(t, "rtae", func() { s.Write(t, before(app, "limits: [{name: all, rtae: 9/hour}]")) })
	contains(t, s.Output(), "weir.yaml:3:")
	s.AwaitLog(t, "restart to change the gateway listener's address", func() {
		s.Write(t, strings.Replace(limited(app, 9), "$LISTEN", "127.0.0.1:0", 1))
	})
	s.AwaitLog(t, "no such file", func() { must(t, os.Remove(s.Config)) })
	equal(t, "passes under the old policy", passes(t, 3, s.URL), 2)
	s.Reload(t, limited(app, 3))
	equal(t, "passes under the mended one", passes(t, 3, s.URL), 1)
}

func TestAFileWrittenInPiecesLosesNoCount(t *testing.T) {
	t.Parallel()
	app := echo(t, "app")
	s := binarytest.Serve(t, limited(app, 2))
	equal(t, "passes at first", passes(t, 3, s.URL), 2)
	s.AwaitLog(t, "keeping the old policy", func() { s.Write(t, "") })
	equal(t, "passes while the file is empty", passes(t, 1, s.URL), 0)
	s.Reload(t, before(app, "")) // a valid half
	s.Reload(t, limited(app, 2))
	equal(t, "passes once it is whole", passes(t, 1, s.URL), 0)
}

func TestMendingANewlyNamedFileReloads(t *testing.T) {
	t.Parallel()
	app := echo(t, "app")
	s := binarytest.Serve(t, limited(app, 2))
	s.AwaitLog(t, "keys.yaml", func() { s.Write(t, limited(app, 3)+"auth: {api_keys_file: keys.yaml}") })
	s.AwaitLog(t, "policy reloaded", func() {
		entry := fmt.Sprintf(`[{hash: "sha256:%064d", user: alice}]`, 1)
		must(t, os.WriteFile(filepath.Join(filepath.Dir(s.Config), "keys.yaml"), []byte(entry), 0o600))
	})
	equal(t, "passes under the new policy", passes(t, 4, s.URL), 3)
}

func TestARefusedPolicyLeavesTheCountsAlone(t *testing.T) {
	t.Parallel()
	app := echo(t, "app")
	s := binarytest.Serve(t, limited(app, 2))
	equal(t, "passes at first", passes(t, 3, s.URL), 2)
	s.AwaitLog(t, "its own upstream", func() { s.Write(t, before(s.URL, "limits: [{name: all, rate: 2/hour, algorithm: token-bucket}]")) })
	s.Reload(t, limited(app, 2))
	equal(t, "passes once it is put back", passes(t, 1, s.URL), 0)
}

func TestAConfigMapsSymlinkSwapReloads(t *testing.T) {
	t.Parallel()
	dir, addr, app := t.TempDir(), testenv.FreeAddr(t), echo(t, "app")
	publish := func(version string, perHour int) { // as the kubelet does
		must(t, os.Mkdir(filepath.Join(dir, version), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, version, "weir.yaml"), []byte(strings.Replace(limited(app, perHour), "$LISTEN", addr, 1)), 0o600))
		must(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	publish("..1", 1)
	must(t, os.Symlink("..data/weir.yaml", filepath.Join(dir, "weir.yaml")))
	s := binarytest.Server{Process: binarytest.Start(t, addr, "serve", "--config", filepath.Join(dir, "weir.yaml"))}
	equal(t, "passes at first", passes(t, 2, "http://"+addr), 1)
	for perHour := 2; perHour <= 3; perHour++ {
		s.AwaitLog(t, "policy reloaded", func() { publish(fmt.Sprint("..", perHour), perHour) })
		equal(t, "passes after a swap", passes(t, 2, "http://"+addr), 1)
	}
}

func metric(t *testing.T, s *binarytest.Server, name string) int {
	found := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindStringSubmatch(get(t, "http://"+s.Admin+"/metrics").body)
	if found == nil {
		t.Fatalf("there is no metric %s", name)
	}
	n, _ := strconv.Atoi(found[1])
	return n
}

func TestManyReloadsForgetNothingAndLeakNothing(t *testing.T) {
	t.Parallel()
	var lastPeer atomic.Value
	var connections atomic.Int32
	app := upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if lastPeer.Swap(r.RemoteAddr) != r.RemoteAddr {
			connections.Add(1)
		}
	})
	s := binarytest.Serve(t, before(app, `
admin: {listen: $ADMIN}
limits: [{name: bucket, match: {path: /few}, rate: 1/day, burst: 2, algorithm: token-bucket}]`))
	equal(t, "passes at first", passes(t, 3, s.URL+"/few"), 2)
	goroutines := metric(t, s, "go_goroutines")
	descriptors := func() int { // 0 where there is no /proc
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Cmd.Process.Pid))
		return len(open)
	}
	opened := descriptors()
	c := dial(t, s.Listen, "")
	for i := range 500 {
		s.AwaitLog(t, "policy reloaded", func() { s.Signal(t, syscall.SIGHUP) })
		if i%10 == 0 {
			fmt.Fprint(c, requestFor("/")+requestFor("/few"))
			equal(t, "the statuses on one connection", [2]int{c.answer().status, c.answer().status}, [2]int{200, 429})
		}
	}
	if n := connections.Load(); n > 10 {
		t.Errorf("%d connections were made to the upstream", n)
	}
	testenv.Eventually(t, "the goroutines and descriptors to settle", func() bool {
		return metric(t, s, "go_goroutines") <= goroutines+5 && descriptors() <= opened+10
	})
}
