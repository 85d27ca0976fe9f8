package envoy

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/testutil/docstest"
)

func TestMistakesAreNamed(t *testing.T) {
	inLimit := func(fields string) string { return "domain: d\ndescriptors:\n- key: k\n  rate_limit: {" + fields + "}" }
	for text, want := range map[string]string{
		"":                                 "names no domain",
		"- a":                              "as a file that begins",
		"domain: d\ndescriptors: {key: k}": "as a list",
		"domain: d\ndescriptors: [{key: k, rate_limit: 5/s}]":                                    "as a limit, such as",
		"domain: d\ndescriptors: [{key: 'path_/a/*'}]":                                           "a key cannot hold a wildcard",
		"apiVersion: v1\nkind: ConfigMap\ndata: {config.yaml: 'domain: d'}\n---\napiVersion: v1": "a Kubernetes manifest",
		"descriptors: []":                              "names no domain",
		"domain: [":                                    "limits.yaml",
		"domain: d\n---\ndomain: e":                    "one domain",
		"domain: d\ndescriptor: []":                    `line 2: unknown field "descriptor"`,
		"domain: d\ndescriptors: [a]":                  "line 2: cannot read !!str `a` as a descriptor",
		"domain: d\ndescriptors: [null]":               "descriptor 1 has no key",
		"domain: d\ndescriptors: [{value: v}]":         "descriptor 1 has no key",
		"domain: d\ndescriptors: [{key: k}, {key: k}]": "envoy/d/k: this key and value appear twice",
		"domain: d\ndescriptors: [{key: k, value: v, share_threshold: true}]":                                        "needs a value with a wildcard",
		"domain: d\ndescriptors: &a [{key: k, descriptors: *a}]":                                                     "contains itself",
		"domain: d\ndescriptors: " + strings.Repeat("[{key: k, descriptors: ", 70) + "[]" + strings.Repeat("}]", 70): "nest at most 64",
		inLimit("requests_per_unit: 5"):                                                                              `unit "": use second`,
		inLimit("unit: fortnight"):                                                                                   `envoy/d/k: unit "fortnight"`,
		inLimit("unit: day, request_per_unit: 5"):                                                                    `line 4: unknown field "request_per_unit"`,
		inLimit("unit: day, requests_per_unit: -1"):                                                                  "use a whole number",
		inLimit("unit: day, requests_per_unit: 1.5"):                                                                 "use a whole number",
		inLimit("unit: day, requests_per_unit: 4294967296"):                                                          "use a whole number",
		inLimit("unit: day, requests_per_unit: many"):                                                                "line 4: cannot read !!str `many` as a number",
		inLimit("unit: year, unit_multiplier: 11"):                                                                   "ten years",
		inLimit("unit: day, unlimited: true"):                                                                        "has no unit",
		inLimit("unit: day, rate: 5/s"):                                                                              "in place of unit",
		inLimit("rate: fast"):                                                                                        "such as 5/s",
		inLimit("rate: 5/s, algorithm: leaky"):                                                                       "unknown algorithm",
		inLimit("rate: 5/s, burst: 9"):                                                                               "only the token-bucket",
		inLimit("rate: 5/s, charged: never"):                                                                         "before or after",
		inLimit("unit: day, name: n, replaces: [{name: n}]"):                                                         "another limit",
		inLimit("unit: day, name: n, replaces: [{name: \"\"}]"):                                                      "another limit",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	values := []string{"1.10", "007", "0x1F", "True", "no", "1e3", "2030-01-01", "12345678901234567890123"}
	var file string
	for _, value := range values {
		file += fmt.Sprintf("- {key: 1, value: %s, rate_limit: {unit: day, requests_per_unit: 2}}\n", value)
	}
	r := newRig(t, file)
	for _, value := range values {
		r.expect("ok: 1", "1="+value)
	}
}

func TestOlderYAMLAndUnusedFieldsAreAccepted(t *testing.T) {
	r := newRig(t, `
- key: a
  shadow_mode: yes
  detailed_metric: true
  value_to_metric: on
  metadata: {anything: [1, {at: all}]}
  rate_limit: &daily {unit: day, requests_per_unit: 1}
- key: b
  rate_limit: {<<: *daily, requests_per_unit: 3}
- key: c
  rate_limit:
`)
	r.expect("ok: 0 2 none", "a +5", "b", "c")
}

func TestAMisplacedFieldIsIgnoredWithAWarning(t *testing.T) {
	loaded, err := loadText(t, "domain: d\ndescriptors:\n- key: k\n  rate_limit:\n    unit: day\n    shadow_mode: true")
	if err != nil {
		t.Fatal(err)
	}
	if warnings := loaded.Warnings(); loaded.limits[0].shadow || len(warnings) != 1 || !strings.Contains(warnings[0], "line 6: shadow_mode has no effect") {
		t.Errorf("got %q", warnings)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "domain: café\ndescriptors:\n  - key: k\n    rate_limit:\n      unit: day\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide, "---\n" + clean + "---\n"} {
		loaded, err := loadText(t, text)
		if err != nil || loaded.Summary() != "domains: café; limits: 1" {
			t.Errorf("%q: got %v, %v", text, loaded, err)
		}
	}
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "no descriptor file") {
		t.Errorf("an empty folder: got %v", err)
	}
	write(t, dir, "README.md", "# Limits")
	write(t, dir, "a.yaml~", "domain: a")
	nested := write(t, dir, "more/b", "domain: b")
	mounted := filepath.Join(dir, "a.yaml") // as Kubernetes mounts a ConfigMap
	if err := os.Symlink(write(t, dir, "..data/a.yaml", "domain: a"), mounted); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(dir)
	if err != nil || !slices.Equal(loaded.Files(), []string{mounted, nested}) {
		t.Fatalf("got %v, %v", loaded, err)
	}
	write(t, dir, "z.yaml", "domain: a")
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), `z.yaml: domain "a" is in an earlier file`) {
		t.Errorf("a repeated domain: got %v", err)
	}
}

func TestAliasesCannotMultiplyAFile(t *testing.T) {
	text := "domain: d\ndescriptors:\n- {key: k0, descriptors: &l0 [{key: a}, {key: b}]}\n"
	for i := 1; i < 40; i++ {
		text += fmt.Sprintf("- {key: k%d, descriptors: &l%[1]d [{key: a, descriptors: *l%d}, {key: b, descriptors: *l%[2]d}]}\n", i, i-1)
	}
	if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), "alias") {
		t.Errorf("got %v", err)
	}
}

// Whatever loads can be bound, and answers a call.
func FuzzFile(f *testing.F) {
	f.Add("domain: edge\ndescriptors:\n"+counting, "route +9")
	f.Add("domain: edge\ndescriptors: [{key: a, value: '*b*', share_threshold: true, descriptors: [{key: c, rate_limit: {unlimited: true}}]}]", "a=b c @1")
	observer := telemetry.New(io.Discard, config.Log{})
	f.Fuzz(func(t *testing.T, text, descriptor string) {
		loaded := &Descriptors{domains: map[string]*node{}}
		if loaded.parse("fuzz.yaml", []byte(text)) != nil {
			return
		}
		bound, err := (&binder{store: memory.New(memory.Options{}), observer: observer}).catalog(Policy{Descriptors: loaded})
		if err != nil {
			t.Fatal(err)
		}
		var c call
		if c.read(bound, request(descriptor, descriptor, "group")) != nil {
			return
		}
		if err := c.decide(t.Context()); err != nil || len(c.answer().GetStatuses()) != 3 {
			t.Fatal(err)
		}
	})
}

func TestTheManualsFile(t *testing.T) {
	_, descriptors, _ := strings.Cut(docstest.Blocks(t, "docs/envoy.md", "yaml")[1], "domain: edge\ndescriptors:\n")
	r := newRig(t, descriptors)
	r.expect("ok: 99 4 500000", "remote_address=192.0.2.1", "path=/login remote_address=192.0.2.1", "user=alice +0")
	if name := `envoy/edge/path="/login"/remote_address`; !strings.Contains(docstest.Text(t, "docs/envoy.md"), name) || r.service.binder.observer.Counts()[name].Admitted != 1 {
		t.Errorf("the page and the metrics do not both name %s", name)
	}
}
