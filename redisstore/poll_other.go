//go:build !unix

package redisstore

import "net"

func polled(conn net.Conn) net.Conn { return conn }
