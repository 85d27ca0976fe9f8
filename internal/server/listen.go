package server

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

// Listen opens the address that a setting names.
func Listen(setting, addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err == nil {
		return listener, nil
	}
	host, port, _ := net.SplitHostPort(addr)
	example := "127.0.0.1:8080"
	if number, _ := strconv.Atoi(port); errors.Is(err, syscall.EADDRINUSE) {
		example = net.JoinHostPort(host, strconv.Itoa(max(8080, (number+10)%(1<<16))))
	}
	if detail, ok := errors.AsType[*net.OpError](err); ok {
		err = detail.Err
	}
	return nil, fmt.Errorf("cannot listen on %s (%w): set %s to a free address of this machine, such as %s", addr, err, setting, example)
}
