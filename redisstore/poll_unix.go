//go:build unix

package redisstore

import (
	"errors"
	"net"
	"syscall"
	"time"
)

const (
	// pollFor covers a round trip within one machine.
	pollFor = 120 * time.Microsecond
	// restFor reads do not poll after one that polled in vain, so with a slow Redis
	// polling costs about a microsecond a call.
	restFor = 100
)

// pollingConn asks for a reply for a moment before it sleeps. With Redis on the same
// machine, waking a thread takes longer than the reply does.
type pollingConn struct {
	net.Conn
	raw  syscall.RawConn
	rest int
}

// polled leaves a connection to another machine as it is: polling would spend a core
// on the network's delay.
func polled(conn net.Conn) net.Conn {
	if socket, ok := conn.(syscall.Conn); ok && isLocal(conn.RemoteAddr()) {
		if raw, err := socket.SyscallConn(); err == nil {
			return &pollingConn{Conn: conn, raw: raw}
		}
	}
	return conn
}

func isLocal(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return !ok || tcp.IP.IsLoopback()
}

func (c *pollingConn) Read(buffer []byte) (n int, err error) {
	if c.rest > 0 {
		c.rest--
		return c.Conn.Read(buffer)
	}
	_ = c.raw.Read(func(fd uintptr) bool { // the ordinary read below meets any error again
		for start := time.Now(); time.Since(start) < pollFor; {
			if n, err = syscall.Read(int(fd), buffer); !errors.Is(err, syscall.EAGAIN) {
				break
			}
		}
		return true
	})
	if n > 0 {
		return n, nil
	}
	c.rest = restFor
	return c.Conn.Read(buffer)
}
