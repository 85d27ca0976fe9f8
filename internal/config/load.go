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

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Bounds on a policy.
const (
	maxFileSize = 8 << 20
	maxNesting  = 32
	maxValues   = 2_000_000 // with aliases expanded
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
	l.parse(path, data, func(root node) { read(s, root) })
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
	path    string
	targets map[*ast.AliasNode]ast.Node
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

func (l *loader) parse(path string, data []byte, read func(node)) {
	doc := &document{loader: l, path: path, targets: map[*ast.AliasNode]ast.Node{}}
	body, ok := doc.parseYAML(maskVariables(decodeText(data)))
	if ok {
		ast.Walk(&aliasBinder{doc: doc, anchors: map[string]ast.Node{}}, body)
		read(doc.node(body, body.GetToken(), "the file"))
	}
}

func (d *document) parseYAML(source string) (body ast.Node, ok bool) {
	tokens := lexer.Tokenize(source)
	if deep := tooDeep(tokens); deep != nil {
		d.failAt(deep, fmt.Sprintf("nested more than %d deep", maxNesting), "close each [ and { that you open")
		return nil, false
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		var at *token.Token
		problem := "this is not YAML"
		if syntax, ok := errors.AsType[yaml.Error](err); ok {
			at, problem = syntax.GetToken(), syntax.GetMessage()
		}
		d.failAt(at, problem, `indent with spaces, write each field once as name: value, and quote a value that holds ": " or starts with * or &`)
		return nil, false
	}
	for _, doc := range file.Docs {
		switch _, directive := doc.Body.(*ast.DirectiveNode); {
		case doc.Body == nil || directive:
		case body != nil:
			d.failAt(doc.Start, "a second YAML document", "remove this line")
		default:
			body = doc.Body
		}
	}
	if body == nil {
		d.failAt(nil, "the file is empty", "a policy can be as short as limits: [{name: all, rate: 100/min, key: ip}]")
	}
	return body, body != nil
}

// tooDeep returns the token at which brackets, or the dashes of one line, pass maxNesting.
func tooDeep(tokens token.Tokens) *token.Token {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		default:
			dashes = 0
		}
		if brackets+dashes > maxNesting {
			return t
		}
	}
	return nil
}

func (d *document) position(t *token.Token) Position {
	if t == nil {
		return Position{d.path, 1, 1}
	}
	return Position{d.path, max(t.Position.Line, 1), max(t.Position.Column, 1)}
}

func (d *document) failAt(t *token.Token, problem, hint string) {
	d.mistakes = append(d.mistakes, Mistake{d.position(t), problem, hint})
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

// aliasBinder points each alias at the latest anchor of its name that ends before it,
// so that no value can contain itself.
type aliasBinder struct {
	doc     *document
	anchors map[string]ast.Node
}

func (b *aliasBinder) Visit(n ast.Node) ast.Visitor {
	switch n := n.(type) {
	case *ast.AnchorNode:
		ast.Walk(b, n.Value)
		b.anchors[n.Name.GetToken().Value] = n.Value
		return nil
	case *ast.AliasNode:
		b.doc.targets[n] = b.anchors[n.Value.GetToken().Value]
	}
	return b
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
