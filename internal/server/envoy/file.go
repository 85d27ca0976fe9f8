package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const maxFileBytes = 16 << 20

// Descriptors is a set of descriptor files, read and validated.
type Descriptors struct {
	domains  map[string]*node
	limits   []*limit
	warnings []string
	files    []string
}

// Files lists the files that were read.
func (d *Descriptors) Files() []string { return d.files }

// Summary says in one line what the files hold.
func (d *Descriptors) Summary() string {
	return fmt.Sprintf("domains: %s; limits: %d", strings.Join(slices.Sorted(maps.Keys(d.domains)), ", "), len(d.limits))
}

// Warnings names the fields that stand where they have no effect.
func (d *Descriptors) Warnings() []string { return d.warnings }

// Load reads a descriptor file, or every one below a folder, whatever its name ends in.
func Load(path string) (*Descriptors, error) {
	files, err := listFiles(path)
	if err != nil {
		return nil, fmt.Errorf("descriptors: %w", err)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("descriptors: %s holds no descriptor file", path)
	}
	d := &Descriptors{domains: map[string]*node{}, files: files}
	for _, name := range files {
		text, err := readFile(name)
		if err == nil {
			err = d.parse(name, text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return d, nil
}

// listFiles leaves out hidden names: editors keep copies under them, and Kubernetes
// keeps there the targets of a mounted folder's links. It also leaves out Markdown, and backups that end in "~".
func listFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); name[0] == '.' || strings.HasSuffix(name, "~") || strings.EqualFold(filepath.Ext(name), ".md") {
			continue
		}
		below, err := listFiles(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		files = append(files, below...)
	}
	return files, nil
}

func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("the file is over %d MiB: split it by domain", maxFileBytes>>20)
	}
	return text, err
}

// The shape of a file. Other holds the fields that mean nothing in their place.
type (
	domainFields struct {
		Domain      string
		Descriptors []*descriptorFields
		Other       map[string]yaml.Node `yaml:",inline"`
	}

	descriptorFields struct {
		Key, Value     string
		RateLimit      *limitFields `yaml:"rate_limit"`
		Descriptors    []*descriptorFields
		ShadowMode     bool `yaml:"shadow_mode"`
		QuotaMode      bool `yaml:"quota_mode"`
		ShareThreshold bool `yaml:"share_threshold"`
		// These three feed StatsD and dynamic metadata, which Weir does not send.
		DetailedMetric bool `yaml:"detailed_metric"`
		ValueToMetric  bool `yaml:"value_to_metric"`
		Metadata       yaml.Node
		Other          map[string]yaml.Node `yaml:",inline"`
	}

	limitFields struct {
		Name, Unit      string
		RequestsPerUnit *float64 `yaml:"requests_per_unit"`
		UnitMultiplier  *float64 `yaml:"unit_multiplier"`
		Unlimited       bool
		Replaces        []replacesFields
		// Weir's own.
		Rate, Algorithm, Charged string
		Burst                    int64
		Other                    map[string]yaml.Node `yaml:",inline"`
	}

	replacesFields struct {
		Name  string
		Other map[string]yaml.Node `yaml:",inline"`
	}
)

// envoyFields is the flat list against which envoyproxy/ratelimit checks names, so
// files in use may hold any of them at any depth.
var envoyFields = []string{
	"domain", "descriptors", "key", "value", "rate_limit", "shadow_mode", "quota_mode", "share_threshold",
	"detailed_metric", "value_to_metric", "metadata", "name", "unit", "requests_per_unit", "unlimited", "replaces",
}

// plainWords turns the Go types in the YAML library's errors into examples.
var plainWords = strings.NewReplacer(
	"yaml: construct errors: ", "", "cannot construct", "cannot read",
	"into envoy.domainFields", "as a file that begins with domain: edge",
	"into []*envoy.descriptorFields", "as a list, such as [{key: user}]",
	"into envoy.descriptorFields", "as a descriptor, such as {key: user}",
	"into envoy.limitFields", "as a limit, such as {unit: minute, requests_per_unit: 10}",
	"into []envoy.replacesFields", "as a list, such as [{name: default}]",
	"into envoy.replacesFields", "as an entry, such as {name: default}",
	"into float64", "as a number, such as 10", "into int64", "as a number, such as 10",
	"into bool", "as true or false", "into string", "as text",
)

// parser adds one file to a set.
type parser struct {
	*Descriptors
	file string
}

func (d *Descriptors) parse(file string, text []byte) error {
	var documents []*domainFields
	if err := yaml.Load(text, &documents, yaml.WithV3Defaults(), yaml.WithAllDocuments(), yaml.WithUniqueKeys(false)); err != nil {
		return errors.New(plainWords.Replace(err.Error()))
	}
	documents = slices.DeleteFunc(documents, func(document *domainFields) bool { return document == nil })
	if slices.ContainsFunc(documents, func(document *domainFields) bool { return document.Other["apiVersion"].Value != "" }) {
		return errors.New("this is a Kubernetes manifest, not a descriptor file: mount the ConfigMap as a volume and name that folder, " +
			"or save the text under its data, from \"domain:\" on, as a file")
	}
	if len(documents) > 1 {
		return errors.New("a file holds one domain: move what follows the --- line to a file of its own")
	}
	fields := cmp.Or(append(documents, &domainFields{})...)
	p := parser{d, file}
	if err := p.checkOther(fields.Other, "domain and descriptors"); err != nil {
		return err
	}
	switch {
	case fields.Domain == "":
		return errors.New("the file names no domain: begin it with a line such as \"domain: edge\"")
	case d.domains[fields.Domain] != nil:
		return fmt.Errorf("domain %q is in an earlier file too: keep each domain in one file", fields.Domain)
	}
	root := &node{path: "envoy/" + pathPart(fields.Domain)}
	d.domains[fields.Domain] = root
	return p.addChildren(root, fields.Descriptors)
}

func (p parser) checkOther(other map[string]yaml.Node, known string) error {
	for _, name := range slices.Sorted(maps.Keys(other)) {
		if !slices.Contains(envoyFields, name) {
			return fmt.Errorf("line %d: unknown field %q: the fields here are %s", other[name].Line, name, known)
		}
		p.warnings = append(p.warnings, fmt.Sprintf("%s: line %d: %s has no effect at this depth", p.file, other[name].Line, name))
	}
	return nil
}

func (p parser) addChildren(parent *node, descriptors []*descriptorFields) error {
	for i, fields := range descriptors {
		fields = cmp.Or(fields, &descriptorFields{})
		if err := p.checkOther(fields.Other, "key, value, rate_limit, descriptors, shadow_mode, quota_mode and share_threshold"); err != nil {
			return err
		}
		if fields.Key == "" {
			return fmt.Errorf("%s: descriptor %d has no key: give it one, such as \"key: remote_address\"", parent.path, i+1)
		}
		child, err := parent.add(fields.Key, fields.Value, fields.ShareThreshold)
		if err == nil && fields.RateLimit != nil {
			err = p.setLimit(child, fields)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", child.path, err)
		}
		if err := p.addChildren(child, fields.Descriptors); err != nil {
			return err
		}
	}
	return nil
}

func (p parser) setLimit(n *node, descriptor *descriptorFields) error {
	fields := descriptor.RateLimit
	if err := p.checkOther(fields.Other, "unit, requests_per_unit, unit_multiplier, unlimited, name, replaces, rate, algorithm, burst and charged"); err != nil {
		return err
	}
	l, err := fields.limit()
	if err != nil {
		return err
	}
	for _, replaced := range fields.Replaces {
		if err := p.checkOther(replaced.Other, "name"); err != nil {
			return err
		}
		if replaced.Name == "" || replaced.Name == fields.Name {
			return errors.New("each entry of replaces needs the name of another limit, such as \"- name: default\"")
		}
		l.replaces = append(l.replaces, replaced.Name)
	}
	l.table, l.index = tableName(n.path), len(p.limits)
	l.shadow, l.quota, l.shared, l.keyed = descriptor.ShadowMode, descriptor.QuotaMode, n.shared, n.keyed
	n.limit, p.limits = l, append(p.limits, l)
	return nil
}
