package floodtest

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	streams   = 250
	bodySize  = 1 << 20
	frameSize = 16 << 10
	formType  = "application/x-www-form-urlencoded"
)

var shortForm = bytes.Repeat([]byte("email&"), bodySize/6)

func (f Flood) secure(socket net.Conn, protocol string) *tls.Conn {
	config := f.TLS.Clone()
	config.ServerName, config.NextProtos = "127.0.0.1", []string{protocol}
	config.CurvePreferences = []tls.CurveID{tls.X25519} // the cheapest handshake
	return tls.Client(socket, config)
}

func (f Flood) idle(socket net.Conn, i int) (net.Conn, error) {
	switch i % 3 {
	case 0:
		return socket, nil
	case 1:
		text := f.secure(socket, "http/1.1")
		_, err := io.WriteString(text, "GET /scarce HTTP/1.1\r\nHost: site\r\n\r\n")
		return text, err
	}
	c := newH2Client(f.secure(socket, "h2"))
	return c, c.out.Flush()
}

func (f Flood) shortBody(socket net.Conn, _ int) (net.Conn, error) {
	text := f.secure(socket, "http/1.1")
	fmt.Fprintf(text, "POST /join HTTP/1.1\r\nHost: site\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n", formType, bodySize)
	_, err := text.Write(shortForm)
	return text, err
}

// largeCookies come to 30 KB, which HTTP/2 compresses to a few bytes after their first use.
var largeCookies = slices.Repeat([]string{"cookie", strings.Repeat("c", 3000)}, 10)

// unreadStreams gives half of the connections a header that Go's server refuses without
// calling a handler, and half of each kind large cookies.
func (f Flood) unreadStreams(socket net.Conn, i int) (net.Conn, error) {
	c := newH2Client(f.secure(socket, "h2"))
	fields := []string{":method", "GET", ":path", "/scarce", []string{"accept", "connection"}[i%2], "any"}
	if i%4 >= 2 {
		fields = append(fields, largeCookies...)
	}
	for range streams {
		c.open(true, fields...)
	}
	return c, c.out.Flush()
}

func (f Flood) shortStreams(socket net.Conn, _ int) (net.Conn, error) {
	c := newH2Client(f.secure(socket, "h2"))
	for range streams {
		c.send(c.open(false, ":method", "POST", ":path", "/join", "content-type", formType), shortForm, false)
	}
	return c, c.out.Flush()
}

// shortCall stops within a large header or a large body, in plain text.
func shortCall(socket net.Conn, i int) (net.Conn, error) {
	rest := "Content-Length: 60001\r\n\r\n" + strings.Repeat(" ", 60000)
	if i%2 == 0 {
		rest = strings.Repeat("A: 1\r\n", 5000)
	}
	_, err := io.WriteString(socket, "POST /v1/check HTTP/1.1\r\nHost: localhost\r\n"+rest)
	return socket, err
}

// call is a gRPC message with half a million empty descriptors.
var call = slices.Concat(binary.BigEndian.AppendUint32([]byte{0}, 1_000_000), bytes.Repeat([]byte{0x12, 0}, 500_000))

func largeCall(socket net.Conn, i int) (net.Conn, error) {
	c := newH2Client(socket)
	id := c.open(false, ":method", "POST", ":path", "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit", "content-type", "application/grpc")
	c.send(id, call[:len(call)-i%2], i%2 == 0)
	return c, c.out.Flush()
}

// h2Client speaks HTTP/2 with a window of 0. Its writer keeps the first error, for Flush.
type h2Client struct {
	net.Conn
	out     *bufio.Writer
	framer  *http2.Framer
	encoder *hpack.Encoder // writes to block
	block   bytes.Buffer
	opened  uint32
	window  int // the connection's, for sending
}

func newH2Client(text net.Conn) *h2Client {
	c := &h2Client{Conn: text, out: bufio.NewWriter(text), window: 65535}
	c.framer, c.encoder = http2.NewFramer(c.out, text), hpack.NewEncoder(&c.block)
	_, _ = c.out.WriteString(http2.ClientPreface)
	_ = c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize})
	return c
}

// open starts a stream with fields given as names and values, the pseudo-fields first.
func (c *h2Client) open(whole bool, fields ...string) (id uint32) {
	c.block.Reset()
	for field := range slices.Chunk(append([]string{":scheme", "https", ":authority", "site"}, fields...), 2) {
		_ = c.encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]})
	}
	id, c.opened = 2*c.opened+1, c.opened+1
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: c.block.Bytes(), EndHeaders: true, EndStream: whole})
	return id
}

// send keeps to the connection's window. A stream's own is as large as any body here.
func (c *h2Client) send(id uint32, data []byte, whole bool) {
	for len(data) > 0 {
		for c.window == 0 {
			_ = c.out.Flush()
			frame, err := c.framer.ReadFrame()
			if err != nil {
				return
			}
			if update, ok := frame.(*http2.WindowUpdateFrame); ok && update.StreamID == 0 {
				c.window += int(update.Increment)
			}
		}
		n := min(len(data), c.window, frameSize)
		_ = c.framer.WriteData(id, whole && n == len(data), data[:n])
		data, c.window = data[n:], c.window-n
	}
}
