//go:build unix

package server

import (
	"math"
	"syscall"
)

// reservedFiles are for idle connections to upstreams, the store, and clients on their way in.
// With no file left, no client could be admitted to displace another.
const reservedFiles = 2048

// filesForClients returns how many of the process's open files clients and their requests may hold.
func filesForClients() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt64
	}
	files := int64(min(limit.Cur, math.MaxInt32))
	return max(1, files/2, files-reservedFiles)
}
