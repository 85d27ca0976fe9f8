//go:build unix

package proxy

import "syscall"

const canProbe = true

// idleAndOpen reports whether a non-blocking socket is open and has nothing to read.
// If it had something, that is lost.
func idleAndOpen(fd uintptr) bool {
	var one [1]byte
	_, err := syscall.Read(int(fd), one[:])
	return err == syscall.EAGAIN
}

// writeSome returns how much of p a non-blocking socket took at once.
func writeSome(fd uintptr, p []byte) int {
	n, _ := syscall.Write(int(fd), p) // writing the rest reports the error
	return max(n, 0)
}
