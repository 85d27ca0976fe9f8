// Package http1 reads and writes HTTP/1.1 messages for the fast paths, with net/http's results
// in a fraction of its time. It handles only a plain message, whose header has arrived whole,
// is strictly well formed and states any body's length. Every other one goes to net/http untouched.
package http1

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	// maxFields is the most lines in a plain header.
	maxFields = 64
	// spareFields is the room in a request's header for what a proxy adds.
	spareFields = 4
)

// head is a plain message up to its body.
type head struct {
	start  string // the first line
	size   int
	header http.Header // without a request's Host
	host   string
	length int64 // -1 if none is stated
	close  bool
}

// parse reports whether text begins with a plain head.
func (h *head) parse(text []byte, isRequest bool) bool {
	var ends [maxFields + 1]int32 // where each line ends, after its CRLF
	lines := 0
	for start := 0; ; lines++ {
		end := start + bytes.IndexByte(text[start:], '\n') + 1
		if end < start+2 || text[end-2] != '\r' || lines == len(ends) {
			return false
		}
		if end == start+2 {
			h.size = end
			break
		}
		ends[lines], start = int32(end), end
	}
	if lines == 0 {
		return false
	}
	room := lines - 1
	if isRequest {
		room += spareFields - 1
	}
	h.start, h.header, h.length = string(text[:ends[0]-2]), make(http.Header, room), -1
	values := make([]string, lines-1)
	for i := range values {
		// Each line is a string of its own, so that whoever keeps one value does not keep them all.
		name, value, ok := splitField(string(text[ends[i] : ends[i+1]-2]))
		if values[i] = value; !ok || !h.add(name, values[i:i+1:i+1], isRequest) {
			return false
		}
	}
	return isText(h.start)
}

// add reports whether the message is still plain.
func (h *head) add(name string, value []string, isRequest bool) bool {
	switch name {
	case "Transfer-Encoding", "Pragma": // net/http rewrites the header for these
		return false
	case "Content-Length":
		length, err := strconv.ParseUint(value[0], 10, 63)
		if err != nil || h.length >= 0 {
			return false
		}
		h.length = int64(length)
	case "Connection":
		h.close = h.close || httpguts.HeaderValuesContainsToken(value, "close")
	case "Host":
		if isRequest {
			first := h.host == ""
			h.host = value[0]
			return first && h.host != ""
		}
	}
	if earlier, repeated := h.header[name]; repeated {
		value = append(earlier, value...)
	}
	h.header[name] = value
	return true
}

// splitField returns a line's canonical name and its value, if both are valid.
func splitField(line string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(line, ":")
	for value != "" && isBlank(value[0]) {
		value = value[1:]
	}
	for value != "" && isBlank(value[len(value)-1]) {
		value = value[:len(value)-1]
	}
	return http.CanonicalHeaderKey(name), value, ok && httpguts.ValidHeaderFieldName(name) && isText(value)
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// isText reports whether s has no control character but tabs. It passes over eight printable bytes at a time.
func isText(s string) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; len(s) >= 8; s = s[8:] {
		word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		if ((word-' '*ones)|(word+ones)|word)&highBits != 0 { // a byte below the space, or from DEL up
			break
		}
	}
	return httpguts.ValidHeaderFieldValue(s)
}

// AppendField appends a header's line, unless it is invalid and so could be read as something else.
func AppendField(out []byte, name, value string) (_ []byte, valid bool) {
	if !httpguts.ValidHeaderFieldName(name) || !isText(value) {
		return out, false
	}
	return append(append(append(append(out, name...), ": "...), value...), "\r\n"...), true
}
