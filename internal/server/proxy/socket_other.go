//go:build !unix

package proxy

// Sockets here cannot be probed without blocking, so every request goes the standard way.
const canProbe = false

func silent(uintptr) bool { return false }

func writeSome(uintptr, []byte) int { return 0 }
