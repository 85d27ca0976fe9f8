package admin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store/statedir"
)

func TestACommandFindsAServerThatFlagsStarted(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	start := func(listen, admin string) (dir string, running Announcement) {
		t.Helper()
		dir, err := statedir.DefaultDir(listen)
		if err == nil {
			err = os.MkdirAll(dir, 0o700)
		}
		if err == nil {
			running, err = Announce(dir, admin, false)
		}
		if err != nil {
			t.Fatal(err)
		}
		return dir, running
	}
	want := func(client Client, wantURL, wantDir string) {
		t.Helper()
		if url, dir, err := client.locate(config.Defaults()); url != wantURL || dir != wantDir || err != nil {
			t.Errorf("%+v: got %s in %q (%v), want %s in %q", client, url, dir, err, wantURL, wantDir)
		}
	}
	want(Client{}, "http://127.0.0.1:8082", "")

	killed, _ := start("127.0.0.1:9999", "127.0.0.1:9002")
	if err := os.Chtimes(filepath.Join(killed, urlFile), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	first, _ := start(":9000", "[::]:9002")
	for _, address := range []string{"", "9002", ":9002", "localhost:9002", "http://127.0.0.1:9002/"} {
		want(Client{Address: address}, "http://127.0.0.1:9002", first)
	}
	want(Client{Address: "elsewhere.invalid:9002"}, "http://elsewhere.invalid:9002", "") // which must not get this machine's token

	second, running := start("127.0.0.1:7000", "127.0.0.1:7002")
	want(Client{StateDir: second}, "http://127.0.0.1:7002", second)
	want(Client{StateDir: second, Address: "127.0.0.1:0"}, "http://127.0.0.1:7002", second)
	if _, _, err := new(Client).locate(config.Defaults()); err == nil || !strings.Contains(err.Error(), ":7002 and ") {
		t.Errorf("with two servers: %v", err)
	}
	if err := running.Close(); err != nil {
		t.Fatal(err)
	}
	want(Client{}, "http://127.0.0.1:9002", first)
	if url, _, err := (&Client{StateDir: second}).locate(config.Defaults()); err == nil || !strings.Contains(err.Error(), second) {
		t.Errorf("a folder whose server has stopped leads to %q (%v)", url, err)
	}
}
