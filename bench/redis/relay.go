package main

import (
	"bytes"
	"io"
	"net"
	"os"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

// relayCommand makes this program a relay. In a process of its own, its work is not counted as the callers'.
const relayCommand = "relay"

// startRelay puts a node behind a delay.
func startRelay(s *rig.Suite, node server, delay time.Duration) (servers, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	addr := rig.FreeAddr()
	_, err = s.Start(rig.AnyCore, addr, self, relayCommand, addr, node.addr, delay.String())
	return servers{{addr, node.client}}, err
}

// packet is some of Redis's bytes on their way to a client.
type packet struct {
	to    net.Conn
	bytes []byte
	due   time.Time
}

// relay passes connections at one address on to another, and holds every reply back. Its
// arguments are the two addresses and the delay.
func relay(args []string) error {
	delay, err := time.ParseDuration(args[2])
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", args[0])
	if err != nil {
		return err
	}
	packets := make(chan packet, 1<<16)
	go deliver(packets)
	for {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		redis, err := net.Dial("tcp", args[1])
		if err != nil {
			return err
		}
		go func() {
			defer client.Close()
			defer redis.Close()
			// The wrappers rule out splice, which costs more for small messages. Any error ends the connection.
			_, _ = io.Copy(struct{ io.Writer }{redis}, struct{ io.Reader }{client})
		}()
		go func() {
			for buffer := make([]byte, 32<<10); ; {
				n, err := redis.Read(buffer)
				if err != nil {
					return
				}
				packets <- packet{client, bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			}
		}()
	}
}

func deliver(packets <-chan packet) {
	for p := range packets {
		for wait := time.Until(p.due); wait > 0; wait = time.Until(p.due) {
			sleep(wait)
		}
		_, _ = p.to.Write(p.bytes) // the reader meets a closed client too
	}
}
