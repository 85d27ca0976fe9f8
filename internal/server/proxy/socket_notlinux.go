//go:build !linux

package proxy

func unacknowledged(uintptr) int { return 0 }
