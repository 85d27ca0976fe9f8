package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Bounds on a policy.
const (
	maxFileSize   = 8 << 20
	maxMergeDepth = 32
	maxValues     = 1_000_000 // with aliases expanded
)

// Load reads a policy file. What is wrong inside the file comes as Mistakes.
func Load(path string) (*Settings, error) { return load(path, (*Settings).read) }

// LoadLimits reads only what decides a request's limits, so that a policy can be studied
// on a machine without its secrets, keys and certificates.
func LoadLimits(path string) (*Settings, error) { return load(path, (*Settings).readOnlyLimits) }

// LoadAdmin reads only what finds a running server: its addresses and its admin listener.
// So it works without the server's other secrets, and while the rest of the file has a mistake.
func LoadAdmin(path string) (*Settings, error) { return load(path, (*Settings).readOnlyAdmin) }

func load(path string, read func(*Settings, node)) (*Settings, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, data, read)
}

// Parse is Load for the contents of a file.
func Parse(path string, data []byte) (*Settings, error) { return parse(path, data, (*Settings).read) }

func parse(path string, data []byte, read func(*Settings, node)) (*Settings, error) {
	s := Defaults()
	s.File = path
	l := &loader{}
	l.parse(path, data, func(root node) {
		if root.value == nil {
			root.fail("the file is empty", "a policy can be as short as limits: [{name: all, rate: 100/min, key: ip}]")
		}
		read(s, root)
	})
	if len(l.mistakes) > 0 {
		slices.SortStableFunc(l.mistakes, func(a, b Mistake) int {
			return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
		})
		return nil, slices.Compact(l.mistakes) // an alias repeats its anchor's mistakes
	}
	s.Files = append([]string{path}, l.files...)
	return s, nil
}

// loader gathers what reading a policy finds.
type loader struct {
	mistakes Mistakes
	files    []string
	values   int
}

// document is one YAML file.
type document struct {
	*loader
	path string
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB, the most for a policy's file", path, maxFileSize>>20)
	}
	return data, err
}

// decodeText undoes a byte order mark, UTF-16 and Windows line ends.
func decodeText(data []byte) string {
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // bad bytes become U+FFFD
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
}

// Space that looks harmless and that YAML does not take for space: tabs at the end of a line,
// and no-break spaces where text from a web page has them, in indents and after punctuation.
var (
	lineEnds    = regexp.MustCompile(`(?m)[ \t\x{A0}]+$`)
	pastedSpace = regexp.MustCompile(`(?m)(^|[-:,])[ \x{A0}]*\x{A0}`)
)

func tidySpace(source string) string {
	return pastedSpace.ReplaceAllStringFunc(lineEnds.ReplaceAllString(source, ""), func(space string) string {
		return strings.ReplaceAll(space, "\u00A0", " ")
	})
}

// parse gives read a file's one document, unless the file is not YAML.
func (l *loader) parse(path string, data []byte, read func(node)) {
	doc := &document{loader: l, path: path}
	source := maskVariables(tidySpace(decodeText(data)))
	decoder := yaml.NewDecoder(strings.NewReader(source))
	root := node{doc: doc, at: doc.position(1, 1), name: "the file"}
	for {
		var next yaml.Node
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			read(root)
			return
		} else if err != nil {
			doc.failSyntax(err, source)
			return
		}
		for _, body := range next.Content {
			if body := root.child(body, root.at, root.name); root.value == nil {
				root = body
			} else if body.value != nil {
				doc.failAt(doc.position(next.Line, next.Column), "a second YAML document", "remove this line")
			}
		}
	}
}

// colonAtEnd finds a URL that ends in a colon, which YAML takes for the start of a value.
var colonAtEnd = regexp.MustCompile(`(?m)[\s,{]\w+://[^\s"']*:\s*($|[,}#])`)

func (d *document) failSyntax(err error, source string) {
	at, problem := d.position(1, 1), err.Error()
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		at, problem = d.position(syntax.Mark.Line, syntax.Mark.Column), syntax.Message
		if from := syntax.ContextMark.Line; from > 0 && from != at.Line {
			problem += fmt.Sprintf(", %s from line %d", syntax.ContextMsg, from)
		}
	}
	if strings.Contains(problem, "unknown anchor") { // whose name may be a secret that starts with *
		problem = "unknown anchor"
	}
	if lines := strings.Split(source, "\n"); at.Line <= len(lines) && colonAtEnd.MatchString(lines[at.Line-1]) {
		d.failAt(at, "a value that ends in a colon needs quotes", `write it as in store: "redis://cache:6379?prefix=shop:"`)
		return
	}
	d.failAt(at, problem, `indent evenly with spaces and no tabs, close each bracket and quote, and quote a value that holds ": " or starts with * or &`)
}

func (d *document) position(line, column int) Position {
	return Position{d.path, max(line, 1), max(column, 1)}
}

func (d *document) failAt(at Position, problem, hint string) {
	d.mistakes = append(d.mistakes, Mistake{at, problem, hint})
}

// resolve makes a path that the document names absolute.
func (d *document) resolve(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(d.path), path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// YAML would take the braces of ${NAME} for a mapping inside [ ] or { }. So they are
// swapped for private characters while it parses, which keeps every column, and
// variables are expanded afterwards, so that their values are never read as YAML.
var (
	variable       = regexp.MustCompile(`\$\{(\w+(?::-[^{}\n]*)?)\}`)
	maskedVariable = regexp.MustCompile(`\$?\$\x{E000}([^\x{E001}]*)\x{E001}`)
)

func maskVariables(source string) string {
	return variable.ReplaceAllString(source, "$$\uE000${1}\uE001")
}

// expandVariables replaces ${NAME} and ${NAME:-default}; $${NAME} stands for ${NAME} itself.
func expandVariables(masked string) (text string, unset []string) {
	if !strings.Contains(masked, "$") {
		return masked, nil
	}
	text = maskedVariable.ReplaceAllStringFunc(masked, func(use string) string {
		inner := maskedVariable.FindStringSubmatch(use)[1]
		if strings.HasPrefix(use, "$$") {
			return "${" + inner + "}"
		}
		name, fallback, optional := strings.Cut(inner, ":-")
		if os.Getenv(name) == "" && !optional {
			unset = append(unset, name)
		}
		return cmp.Or(os.Getenv(name), fallback)
	})
	return text, unset
}
