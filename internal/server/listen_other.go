//go:build !unix

package server

import "math"

// filesForClients has no limit to keep to on this system.
func filesForClients() int64 { return math.MaxInt64 }
