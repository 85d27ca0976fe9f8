package weir_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/docstest"
)

const module = "github.com/weir/weir"

// aroundFragment gives a snippet that is not a whole program the names that it takes for granted.
const aroundFragment = `package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"` + module + `"
	"` + module + `/httplimit"
)

var (
	handler            http.Handler
	perAddress, perKey *weir.Limiter
	client             *http.Client
	ctx                context.Context
	_, _, _, _         = log.Fatal, fmt.Println, time.Minute, httplimit.New
)

func main() {
%s}
`

// aroundRedis and aroundLogin do the same for the pages of packages that may be heavy.
const (
	aroundRedis = `package snippet

import (
	"context"
	"time"

	"` + module + `"
	"` + module + `/redisstore"
)

func _(ctx context.Context) (*weir.Limiter, error) {
%s	return limiter, err
}
`
	aroundLogin = `package snippet

import (
	"context"
	"net/netip"
	"time"

	"` + module + `"
	"` + module + `/login"
)

var (
	passwordIsRight     func(name, password string) bool
	tooMany             func(time.Duration) error
	wrongNameOrPassword func() error
)

func _(ctx context.Context, store weir.Store, secret []byte, addr netip.Addr, name, password, cookie string) error {
%s	_ = result.Device
	return err
}
`
)

var heavyPackage = regexp.MustCompile(`(?im)^.*(redis|rueidis|valkey|grpc|protobuf|yaml|prometheus).*$`)

func TestTheDocsSnippetsBuildInAnotherModuleWithoutHeavyDependencies(t *testing.T) {
	compiled := compile(t, map[string]string{"README.md": aroundFragment, "docs/library.md": aroundFragment, "docs/middleware.md": aroundFragment})
	if heavy := heavyPackage.FindAllString(compiled, -1); heavy != nil || !strings.Contains(compiled, module+"/httplimit") {
		t.Errorf("a program that imports weir and httplimit compiles %s among\n%s", heavy, compiled)
	}
}

func TestTheRedisAndLoginSnippetsBuildInAnotherModule(t *testing.T) {
	compile(t, map[string]string{"docs/redis.md": aroundRedis, "docs/logins.md": aroundLogin})
}

// compile builds each page's Go snippets, with what goes around its fragments, and lists the packages that took.
func compile(t *testing.T, pages map[string]string) string {
	t.Helper()
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	// With Weir's own requirements, the module needs nothing that is not downloaded already.
	files := map[string]string{
		"go.mod": strings.Replace(docstest.Text(t, "go.mod"), module, "example.com/app", 1) +
			fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, root),
		"go.sum": docstest.Text(t, "go.sum"),
	}
	for page, around := range pages {
		for i, program := range docstest.Blocks(t, page, "go") {
			if !strings.HasPrefix(program, "package ") {
				program = fmt.Sprintf(around, program)
			}
			files[fmt.Sprintf("%s-%d/main.go", page, i+1)] = program
		}
	}
	app := t.TempDir()
	for name, text := range files {
		path := filepath.Join(app, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	// -export compiles every package, and spares the time of linking.
	list := exec.CommandContext(t.Context(), "go", "list", "-buildvcs=false", "-export", "-deps", "./...")
	list.Dir, list.Env = app, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=")
	compiled, err := list.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, compiled)
	}
	return string(compiled)
}

func TestTheAdaptersUseOnlyWhatAnyProgramCan(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Imports}}", "./httplimit", "./grpclimit").CombinedOutput()
	if err != nil || strings.Contains(string(imports), "/internal/") {
		t.Errorf("%v: %s", err, imports)
	}
}
