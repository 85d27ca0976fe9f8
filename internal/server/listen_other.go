//go:build !unix

package server

import "math"

// connectionsWithinFileLimit has no limit to keep to on this system.
func connectionsWithinFileLimit() int64 { return math.MaxInt64 }
