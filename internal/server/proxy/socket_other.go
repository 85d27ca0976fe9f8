//go:build !unix

package proxy

// Sockets here cannot be probed without blocking, so every request goes through the Transport.
const canProbe = false

func idleAndOpen(uintptr) bool { return false }

func writeSome(uintptr, []byte) int { return 0 }
