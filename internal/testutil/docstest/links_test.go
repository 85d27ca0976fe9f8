package docstest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // with a colon, it leads to another site
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// matches returns the first group of each match in a page, outside its code blocks.
func matches(t *testing.T, pattern *regexp.Regexp, page string) (found []string) {
	t.Helper()
	for _, match := range pattern.FindAllStringSubmatch(fenced.ReplaceAllString(Text(t, page), ""), -1) {
		found = append(found, match[1])
	}
	return found
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	for _, title := range matches(t, heading, page) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkResolvesAndTheReadmeListsEveryPage(t *testing.T) {
	tree := os.DirFS(root)
	docs, err := fs.Glob(tree, "docs/*.md")
	if err != nil || docs == nil {
		t.Fatalf("no docs: %v", err)
	}
	guides, _ := fs.Glob(tree, "docs/guides/*.md") // the pattern is good
	docs = append(docs, guides...)
	listed := matches(t, link, "README.md")
	for _, page := range docs {
		if !slices.Contains(listed, page) {
			t.Errorf("the README does not link to %s", page)
		}
	}
	for _, page := range append(docs, "README.md", "CHANGELOG.md") {
		for _, target := range matches(t, link, page) {
			name, anchor, _ := strings.Cut(target, "#")
			file := page
			if name != "" {
				file = path.Join(path.Dir(page), name)
			}
			if _, err := fs.Stat(tree, file); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			} else if anchor != "" && !slices.Contains(anchors(t, file), anchor) {
				t.Errorf("%s links to %s, but the headings there are %s", page, target, anchors(t, file))
			}
		}
	}
}
