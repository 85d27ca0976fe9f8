package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// Each command on the page is run, the one with --config on the page's policy.
func TestTheManualsExamples(t *testing.T) {
	t.Parallel()
	dir, secureAddr := t.TempDir(), testenv.FreeAddr(t)
	secure := certify(t, filepath.Join(dir, "site.pem"))
	must(t, os.Link(filepath.Join(dir, "site.pem"), filepath.Join(dir, "site.key")))
	file := filepath.Join(dir, "weir.yaml")
	here := strings.NewReplacer("http://127.0.0.1:3000", echo(t, "app"), ":8443", secureAddr, "weir.yaml", file)
	text := here.Replace(docstest.Text(t, "docs/gateway.md"))
	must(t, os.WriteFile(file, []byte(here.Replace(docstest.Blocks(t, "docs/gateway.md", "yaml")[0])), 0o600))

	commands := regexp.MustCompile(`(?m)^weir serve (.*)$`).FindAllStringSubmatch(text, -1)
	equal(t, "the number of commands", len(commands), 3)
	for i, command := range commands {
		flags := strings.Fields(command[1])
		c, url := secure, "https://"+secureAddr
		if flags[0] == "--config" {
			binarytest.Start(t, secureAddr, append([]string{"serve"}, flags...)...)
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
