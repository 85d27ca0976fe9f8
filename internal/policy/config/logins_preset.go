package config

import (
	"embed"
	"net/url"
	"path"
	"strings"
)

// A preset is a part of an entry, which the entry's own fields then change.
//
//go:embed presets
var presets embed.FS

// readPreset fills in an entry's preset, wherever among its fields the file names it.
func (l *Login) readPreset(n node) {
	base := "/"
	n.entries(func(name string, _, value node) {
		switch name {
		case "preset":
			oneOf(&l.Preset, "basic", "django", "gitea", "wordpress")(value)
		case "base_path":
			parsed(&base, parsePath)(value)
		}
	})
	if preset, err := presets.ReadFile("presets/" + l.Preset + ".yaml"); err == nil {
		n.doc.parse("preset "+l.Preset, preset, func(root node) { root.fields(l.fields()) })
		l.moveBelow(base)
	}
}

// moveBelow puts a preset's paths below the path at which the app is served.
func (l *Login) moveBelow(base string) {
	var lists [][]string
	for _, match := range l.matches() {
		lists = append(lists, match.Paths)
	}
	if l.Code != nil {
		lists = append(lists, l.Code.Pending.RedirectsTo)
	}
	for _, check := range l.OtherChecks {
		lists = append(lists, check.Success.RedirectsTo)
	}
	if l.Form != nil {
		for i, page := range l.Form.Pages {
			l.Form.Pages[i] = strings.TrimSuffix(base, "/") + page
		}
	}
	if l.Basic != nil {
		lists = append(lists, l.Basic.Retest)
	}
	if l.Basic != nil && l.Basic.TestPage != "" {
		l.Basic.TestPage = (&url.URL{Path: strings.TrimSuffix(base, "/")}).EscapedPath() + l.Basic.TestPage
	}
	for _, paths := range lists {
		for i := range paths {
			paths[i] = path.Join(base, paths[i])
		}
	}
	if l.Preset == "gitea" && base != "/" { // container clients look for a registry only at a site's root
		l.Basic.Paths, l.Basic.Retest = append(l.Basic.Paths, "/v2"), append(l.Basic.Retest, "/v2")
	}
}
