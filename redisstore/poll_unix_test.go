//go:build unix

package redisstore

import (
	"net"
	"testing"
)

func TestOnlyThisMachineIsPolled(t *testing.T) {
	for addr, want := range map[net.Addr]bool{
		&net.UnixAddr{Name: "/run/redis.sock"}:   true,
		&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}: true,
		&net.TCPAddr{IP: net.IPv6loopback}:       true,
		&net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}: false,
	} {
		if isLocal(addr) != want {
			t.Errorf("%s: want %v", addr, want)
		}
	}
}
