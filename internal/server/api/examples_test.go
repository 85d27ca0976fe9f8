package api_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestExampleClients(t *testing.T) {
	t.Parallel()
	const want = `emails left: 0
the next is refused
after a refund: 20
tokens left: 8766
a second export must wait
the place is free again
signed in, with a device token
a mistake is an error
`
	for name, script := range map[string]string{"python3": "example.py", "node": "example.mjs"} {
		t.Run(name, func(t *testing.T) {
			program := testenv.Program(t, name, "install Python 3.11 and Node.js 20, or later")
			weir := binarytest.Serve(t, strings.Replace(readExample(t, "clients/weir.yaml"), "127.0.0.1:8081", "$API, token: a-long-token", 1))
			cmd := exec.Command(program, filepath.Join(examples, "clients", script), "http://"+weir.API)
			cmd.Env = append(os.Environ(), "WEIR_TOKEN=a-long-token", "PYTHONDONTWRITEBYTECODE=1")
			cmd.Stderr = t.Output()
			if got, err := cmd.Output(); err != nil || string(got) != want {
				t.Errorf("%v, and printed:\n%s", err, got)
			}
		})
	}
}

// curlTheAPI is how each call in the docs starts.
const curlTheAPI = "curl -s http://127.0.0.1:8081"

func pathAndBody(command docstest.Command) (path, body string) {
	path, body, _ = strings.Cut(command.Args, " -d ")
	return path, strings.Trim(body, "'")
}

func TestTheManualsCommands(t *testing.T) {
	t.Parallel()
	curl := testenv.Program(t, "curl", "apt-get install curl")
	policy := docstest.Blocks(t, "docs/api.md", "yaml")[0]
	weir := binarytest.Serve(t, strings.Replace(policy, "127.0.0.1:8081", "$API", 1))
	for _, command := range docstest.Commands(t, "docs/api.md", curlTheAPI) {
		path, body := pathAndBody(command)
		got, err := exec.Command(curl, "--noproxy", "*", "-s", "http://"+weir.API+path, "-d", body).Output()
		if err != nil || string(got) != command.Output {
			t.Errorf("%s\ngot %s, %v", command.Args, got, err)
		}
	}
}
