// Package docstest gives tests the examples in the README and the docs, so that what is shown is what is run.
package docstest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// root is the module's folder, found before any test changes the working one.
var root = func() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}()

// Text returns a page, such as "docs/api.md", with Unix line ends.
func Text(t testing.TB, page string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, page))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")

// Blocks returns a page's code blocks in one language. The test fails if there is none.
func Blocks(t testing.TB, page, language string) (blocks []string) {
	t.Helper()
	for _, block := range fenced.FindAllStringSubmatch(Text(t, page), -1) {
		if block[1] == language {
			blocks = append(blocks, block[2])
		}
	}
	if blocks == nil {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

// A Command is a line typed at a prompt, and what the page shows that it prints.
type Command struct{ Args, Output string }

var prompt = regexp.MustCompile(`(?m)^\$ `)

// Commands returns the commands in a page's console blocks, without the start that they share,
// such as "weir replay ". The test fails if one starts otherwise, since nothing would run it.
func Commands(t testing.TB, page, start string) (commands []Command) {
	t.Helper()
	for _, shown := range prompt.Split(strings.Join(Blocks(t, page, "console"), ""), -1)[1:] {
		line, output, _ := strings.Cut(shown, "\n")
		args, ok := strings.CutPrefix(line, start)
		if !ok {
			t.Fatalf("%s: %q does not start with %q", page, line, start)
		}
		commands = append(commands, Command{args, output})
	}
	if len(commands) == 0 {
		t.Fatalf("%s shows no command", page)
	}
	return commands
}
