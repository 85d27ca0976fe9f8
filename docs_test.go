package weir_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/weir/weir"

// aroundFragment gives a snippet that is not a whole program the names that it takes for granted.
const aroundFragment = `package main

import (
	"log"
	"net/http"
	"time"

	"` + module + `"
	"` + module + `/httplimit"
)

var (
	handler            http.Handler
	perAddress, perKey *weir.Limiter
	_, _               = log.Fatal, time.Minute
)

func main() {
%s}
`

var (
	goSnippet    = regexp.MustCompile("(?ms)^```go\r?\n(.*?)^```")
	heavyPackage = regexp.MustCompile(`(?im)^.*(redis|rueidis|valkey|grpc|protobuf|yaml|prometheus).*$`)
)

func TestTheDocsSnippetsBuildInAnotherModuleWithoutHeavyDependencies(t *testing.T) {
	root, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	// With Weir's own requirements, the module needs nothing that is not downloaded already.
	files := map[string]string{
		"go.mod": strings.Replace(readFile(t, "go.mod"), module, "example.com/app", 1) +
			fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, root),
		"go.sum": readFile(t, "go.sum"),
	}
	for _, page := range []string{"README.md", "docs/library.md", "docs/middleware.md"} {
		snippets := goSnippet.FindAllStringSubmatch(readFile(t, page), -1)
		if snippets == nil {
			t.Errorf("%s has no Go snippet", page)
		}
		for i, snippet := range snippets {
			program := snippet[1]
			if !strings.HasPrefix(program, "package ") {
				program = fmt.Sprintf(aroundFragment, program)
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
	if err != nil || !strings.Contains(string(compiled), module+"/httplimit") {
		t.Fatalf("%v:\n%s", err, compiled)
	}
	if heavy := heavyPackage.FindAll(compiled, -1); heavy != nil {
		t.Errorf("a program that imports weir and httplimit compiles %s", heavy)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
