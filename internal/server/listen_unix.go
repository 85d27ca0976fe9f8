//go:build unix

package server

import (
	"math"
	"syscall"
)

// connectionsWithinFileLimit returns the most connections that leave a quarter of the
// process's files for other work. With none left, no client could be admitted to displace another.
func connectionsWithinFileLimit() int64 {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return math.MaxInt64
	}
	return int64(min(files.Cur, math.MaxInt32) / 4 * 3)
}
