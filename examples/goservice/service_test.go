package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/weirtest"
)

const guide = "docs/guides/go-service.md"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheGuideShowsThisCode(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	source := squeeze(string(must(os.ReadFile("service.go"))) + string(must(os.ReadFile("main.go"))))
	for _, block := range docstest.Blocks(t, guide, "go") {
		if !strings.Contains(source, squeeze(block)) {
			t.Errorf("the example has no such code:\n%s", block)
		}
	}
}

func TestTheGuidesCommandsPrintWhatItShows(t *testing.T) {
	vendor := httptest.NewServer(standInVendor)
	defer vendor.Close()
	handler, server, err := newServers(weir.NewMemoryStore(weirtest.NewClock(time.Now())), vendor.URL)
	if err != nil {
		t.Fatal(err)
	}
	web, listener := httptest.NewServer(handler), must(net.Listen("tcp", "127.0.0.1:0"))
	defer web.Close()
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	for _, command := range docstest.Commands(t, guide, "") {
		var got string
		if key, isCall := strings.CutPrefix(command.Args, "go run ./examples/goservice -call "); isCall {
			if got, err = call(t.Context(), listener.Addr().String(), key); err != nil {
				got = err.Error() + "\nexit status 1"
			}
		} else {
			got = curl(web.URL, command.Args)
		}
		if strings.TrimSpace(got) != strings.TrimSpace(command.Output) {
			t.Errorf("%s printed\n%s\nwant\n%s", command.Args, got, command.Output)
		}
	}
}

// curl does what the guide's uses of curl and grep do.
func curl(server, command string) (output string) {
	command, pattern, _ := strings.Cut(command, " | grep ^")
	_, path, _ := strings.Cut(command, "127.0.0.1:8080")
	request := must(http.NewRequest(http.MethodGet, server+path, nil))
	if _, key, found := strings.Cut(command, "X-Api-Key: "); found {
		key, _, _ = strings.Cut(key, "'")
		request.Header.Set("X-Api-Key", key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	for line := range strings.Lines(string(must(io.ReadAll(response.Body)))) {
		if strings.HasPrefix(line, pattern) {
			output += line
		}
	}
	return output
}
