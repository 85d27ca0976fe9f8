package api_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/weirbin"
)

func TestExampleClients(t *testing.T) {
	t.Parallel()
	const want = `emails left: 0
the next is refused
after a refund: 20
tokens left: 8766
signed in, with a device token
a mistake is an error
`
	for name, script := range map[string]string{"python3": "example.py", "node": "example.mjs"} {
		t.Run(name, func(t *testing.T) {
			program := testenv.Program(t, name, "install Python 3.11 and Node.js 20, or later")
			weir := weirbin.Serve(t, strings.Replace(readExample(t, "clients/weir.yaml"), "127.0.0.1:8081", "$API, token: a-long-token", 1))
			cmd := exec.Command(program, filepath.Join(examples, "clients", script), "http://"+weir.API)
			cmd.Env = append(os.Environ(), "WEIR_TOKEN=a-long-token", "PYTHONDONTWRITEBYTECODE=1")
			cmd.Stderr = t.Output()
			if got, err := cmd.Output(); err != nil || string(got) != want {
				t.Errorf("%v, and printed:\n%s", err, got)
			}
		})
	}
}

func TestTheManualsCommands(t *testing.T) {
	t.Parallel()
	curl := testenv.Program(t, "curl", "apt-get install curl")
	page := readExample(t, "../docs/api.md")
	policy := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(page)[1]
	weir := weirbin.Serve(t, strings.Replace(policy, "127.0.0.1:8081", "$API", 1))
	commands := regexp.MustCompile(`\$ curl -s http://127.0.0.1:8081(\S+) -d '(.*)'\n(.*\n)`).FindAllStringSubmatch(page, -1)
	if len(commands) == 0 || len(commands) != strings.Count(page, "$ curl") {
		t.Fatalf("understood %d of the page's commands", len(commands))
	}
	for _, command := range commands {
		got, err := exec.Command(curl, "--noproxy", "*", "-s", "http://"+weir.API+command[1], "-d", command[2]).Output()
		if err != nil || string(got) != command[3] {
			t.Errorf("%sgot %s, %v", command[0], got, err)
		}
	}
}
