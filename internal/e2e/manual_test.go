package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/weirbin"
)

// Each command on the page is run, the one with --config on the page's policy.
func TestTheManualsExamples(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/gateway.md")
	must(t, err)
	dir, secureAddr := t.TempDir(), testenv.FreeAddr(t)
	secure := certify(t, filepath.Join(dir, "site.pem"))
	must(t, os.Link(filepath.Join(dir, "site.pem"), filepath.Join(dir, "site.key")))
	file := filepath.Join(dir, "weir.yaml")
	text := strings.NewReplacer("http://127.0.0.1:3000", echo(t, "app"), ":8443", secureAddr, "weir.yaml", file).Replace(string(page))
	must(t, os.WriteFile(file, []byte(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(text)[1]), 0o600))

	commands := regexp.MustCompile(`(?m)^weir serve (.*)$`).FindAllStringSubmatch(text, -1)
	equal(t, "the number of commands", len(commands), 3)
	for i, command := range commands {
		flags := strings.Fields(command[1])
		c, url := secure, "https://"+secureAddr
		if flags[0] == "--config" {
			weirbin.Start(t, secureAddr, append([]string{"serve"}, flags...)...)
		} else {
			c, url = client, serveFlags(t, flags...)
		}
		response, err := c.Get(url)
		a := read(t, response, err)
		equal(t, "the upstream", a.seen(t).Name, "app")
		if i == 0 {
			for _, name := range []string{"RateLimit", "RateLimit-Policy", "X-RateLimit-Limit", "X-RateLimit-Remaining"} {
				contains(t, text, name+": "+a.header.Get(name)+"\n")
			}
		}
	}
}
