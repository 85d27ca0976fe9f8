package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/clientip"
)

// Flags describes one limit, and perhaps one upstream, without a file.
type Flags struct {
	Listen, Upstream, Store string
	Limit, Algorithm        string
	Burst                   int64
	Key                     string // ip if empty
	TrustedProxies          []string
	Admin                   string // the admin listener's address, if any
}

// FlagLimitName is the name of the limit that Flags describes.
const FlagLimitName = "default"

// Settings builds what a file with the same values would. Without Upstream there is
// no gateway, as a replay needs none. Each error names its flag.
func (f Flags) Settings() (*Settings, error) {
	s := Defaults()
	var errs []error
	note := func(flag string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("--%s: %w", flag, err))
		}
	}
	var err error
	if f.Upstream != "" {
		route := s.newRoute()
		for text := range strings.SplitSeq(f.Upstream, ",") {
			note("upstream", route.addUpstream(strings.TrimSpace(text)))
		}
		s.Routes = []Route{route}
		s.Gateway.Listen, err = ParseListen(cmp.Or(f.Listen, DefaultListen))
		note("listen", err)
	}
	if f.Admin != "" {
		s.Admin.Listen, err = ParseListen(f.Admin)
		note("admin", err)
	}
	s.Store.URL, err = parseStore(f.Store)
	note("store", err)
	for _, text := range f.TrustedProxies {
		prefix, err := clientip.ParseRange(text)
		note("trusted-proxies", err)
		s.TrustedProxies = append(s.TrustedProxies, prefix)
	}

	limit := s.newLimit()
	limit.Name = FlagLimitName
	limit.Key[0], err = ParseKeyPart(cmp.Or(f.Key, "ip"))
	note("key", err)
	kind, kindErr := algo.ParseKind(f.Algorithm)
	note("algorithm", kindErr)
	rate, err := algo.ParseRate(f.Limit)
	note("limit", err)
	if kindErr == nil && err == nil {
		limit.Rule, err = algo.NewRule(kind, rate, f.Burst)
		errs = append(errs, err)
	}
	s.Limits = []Limit{limit}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return s, nil
}
