// Package page gives every page of Weir one look. A page is a single document
// with its styles and script inline, under a Content-Security-Policy that allows
// only those: it makes no outside request, and works saved to a file.
package page

import (
	"crypto/sha256"
	_ "embed" // for the styles and the script
	"encoding/base64"
	"html"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

var (
	//go:embed base.css
	baseStyle string
	//go:embed tool.css
	toolStyle string

	// DOM is a script with helpers that build elements, and keep text as text.
	//
	//go:embed dom.js
	DOM string
)

const (
	logo = `<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 32 32' aria-hidden='true'>` +
		`<rect width='32' height='32' rx='8' fill='rgb(11,110,130)'/>` +
		`<path d='M6 10h7c6 0 3 7 9 7h4M6 16h4c6 0 3 7 9 7h7' fill='none' stroke='white' stroke-width='2.6' stroke-linecap='round'/></svg>`
	icon = `<link rel="icon" href="data:image/svg+xml,` + logo + `">`
)

// Options describes a kind of page. The zero value is one narrow card without
// Weir's name, as suits a page that is shown on somebody else's site.
type Options struct {
	// Tool names one of Weir's own views, such as "Lab". Its pages are wide, have a
	// masthead, and get the styles of tool.css too.
	Tool string
	// Style is CSS to add. The policy forbids style attributes and inline handlers.
	Style string
	// Scripts are ES modules, joined in order into one. Their lines that begin
	// with "import " serve only the type checker, and are dropped.
	Scripts []string
	// Allow holds further policy directives, such as "connect-src 'self'". Each
	// replaces the default of the same name.
	Allow []string
}

// Sources returns the text of embedded files in one folder. It panics if one is missing.
func Sources(files fs.FS, folder string, names ...string) []string {
	sources := make([]string, len(names))
	for i, name := range names {
		text, err := fs.ReadFile(files, folder+"/"+name)
		if err != nil {
			panic(err)
		}
		sources[i] = string(text)
	}
	return sources
}

// Layout wraps bodies into documents. Make it once; it is safe for concurrent use.
type Layout struct {
	policy                          string
	beforeTitle, beforeBody, ending string
}

// New prepares a layout.
func New(o Options) *Layout {
	style, opening, favicon := baseStyle, `<main class="sheet card">`, `<link rel="icon" href="data:,">`
	if o.Tool != "" {
		style, favicon = style+toolStyle, icon
		opening = `<header class="masthead">` + logo + `<b>Weir</b><span>` + html.EscapeString(o.Tool) + `</span></header><main>`
	}
	style, styleHash := inline("style", "", style+o.Style)
	defaults := []string{"default-src 'none'", "base-uri 'none'", "form-action 'self'", "img-src data:", "style-src " + styleHash}
	var script, scriptHash string
	if len(o.Scripts) > 0 {
		script, scriptHash = inline("script", ` type="module"`, join(o.Scripts))
		defaults = append(defaults, "script-src "+scriptHash)
	}
	policy := strings.Join(override(defaults, o.Allow), "; ")
	return &Layout{
		policy: policy + "; frame-ancestors 'none'", // browsers take this one only from a header
		beforeTitle: `<!doctype html><html lang="en"><head><meta charset="utf-8">` +
			`<meta http-equiv="Content-Security-Policy" content="` + html.EscapeString(policy) + `">` +
			`<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="robots" content="noindex"><title>`,
		beforeBody: "</title>" + favicon + style + "</head><body>" + opening + "\n",
		ending:     "\n</main>" + script + "</body></html>\n",
	}
}

// inline returns an element that holds source, and the hash by which a policy allows it.
func inline(tag, attributes, source string) (element, hash string) {
	source = strings.ReplaceAll(source, "\r\n", "\n") // as browsers do before they hash
	sum := sha256.Sum256([]byte(source))
	return "<" + tag + attributes + ">" + source + "</" + tag + ">", "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func join(modules []string) string {
	var joined strings.Builder
	for line := range strings.Lines(strings.Join(modules, "\n")) {
		if !strings.HasPrefix(line, "import ") {
			joined.WriteString(line)
		}
	}
	return joined.String()
}

func override(defaults, directives []string) []string {
	for _, directive := range directives {
		name, _, _ := strings.Cut(directive, " ")
		defaults = slices.DeleteFunc(defaults, func(d string) bool { return strings.HasPrefix(d, name+" ") })
	}
	return append(defaults, directives...)
}

// Render returns a whole document. The title is text; the body is HTML, in which
// the caller has escaped whatever came from outside.
func (l *Layout) Render(title, body string) string {
	return l.beforeTitle + html.EscapeString(title) + l.beforeBody + body + l.ending
}

// Serve answers with the document that Render makes. It may not be cached or framed.
func (l *Layout) Serve(w http.ResponseWriter, status int, title, body string) {
	document := l.Render(title, body)
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(len(document)))
	header.Set("Content-Security-Policy", l.policy)
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, document) // a client that has gone cannot be told
}

// Plain is the layout of one card, without a script.
var Plain = New(Options{})

// Notice answers with a card that holds a heading and paragraphs, all of them text.
func Notice(w http.ResponseWriter, status int, heading string, paragraphs ...string) {
	body := "<h1>" + html.EscapeString(heading) + "</h1>"
	for _, paragraph := range paragraphs {
		body += "<p>" + html.EscapeString(paragraph) + "</p>"
	}
	Plain.Serve(w, status, heading, body)
}
