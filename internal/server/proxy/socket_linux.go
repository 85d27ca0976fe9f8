package proxy

import "golang.org/x/sys/unix"

// unacknowledged returns how many of the bytes written to a TCP socket its peer has not acknowledged.
func unacknowledged(fd uintptr) int {
	n, _ := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) // 0 claims nothing
	return n
}
