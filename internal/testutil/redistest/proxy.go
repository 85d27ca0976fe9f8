package redistest

import (
	"bytes"
	"io"
	"net"
	"regexp"
	"sync/atomic"
	"time"
)

// Proxy stands before a node, as a load balancer or a network would.
type Proxy struct {
	addr   string
	target atomic.Pointer[Node]
	cuts   atomic.Int64
	delay  atomic.Int64
}

// StartProxy relays connections to n until the test ends.
func (n *Node) StartProxy() *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { listener.Close() })
	p := &Proxy{addr: listener.Addr().String()}
	p.target.Store(n)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client)
		}
	}()
	return p
}

// URL names the proxy for redisstore.Open.
func (p *Proxy) URL() string { return "redis://" + p.addr }

// PointAt sends new connections to another node. Open ones stay as they are.
func (p *Proxy) PointAt(n *Node) { p.target.Store(n) }

// CutNextReply closes a connection when a script has run, in place of passing on its reply.
func (p *Proxy) CutNextReply() { p.cuts.Store(1) }

// DelayReplies holds each reply back, as a long way would.
func (p *Proxy) DelayReplies(delay time.Duration) { p.delay.Store(int64(delay)) }

// bulkString finds the start of a script's reply, which may follow another reply in one read.
var bulkString = regexp.MustCompile(`(?m)^\$\d`)

func (p *Proxy) relay(client net.Conn) {
	server, err := net.Dial("tcp", p.target.Load().Addr)
	if err != nil {
		client.Close()
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // any end of it ends the relay
	}()
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	replies := make(chan chunk, 1024)
	defer close(replies)
	go func() {
		defer client.Close()
		for reply := range replies {
			time.Sleep(time.Until(reply.due))
			_, _ = client.Write(reply.bytes) // the copy above meets a closed client too
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if hasString := bulkString.Match(buffer[:n]); err != nil || hasString && p.cuts.CompareAndSwap(1, 0) {
			return
		}
		replies <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(p.delay.Load()))}
	}
}
