package api

import (
	"maps"
	"slices"
)

// Paths lists every path that a Service answers.
func (s *Service) Paths() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(s.calls)), maps.Keys(proxies))
}
