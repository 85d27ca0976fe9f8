package accesslog

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// escaping is the way in which a server writes a value's awkward characters.
type escaping struct {
	mark byte // what an escape begins with
	// decode appends what the escape at the start of text stands for, and returns the text after it.
	decode func(plain []byte, text string) ([]byte, string)
	// quotes says that no value holds a bare quote.
	quotes bool
	// headersOnly says that the mark stands for itself in other values.
	headersOnly bool
}

var (
	noEscapes    = &escaping{}
	backslashes  = &escaping{mark: '\\', decode: decodeBackslash, quotes: true} // nginx, Apache, JSON and Go
	hashCodes    = &escaping{mark: '#', decode: decodeHex, quotes: true}        // HAProxy
	percentCodes = &escaping{mark: '%', decode: decodeHex}                      // CloudFront
	plusSigns    = &escaping{mark: '+', decode: decodePlus, headersOnly: true}  // IIS
)

func decodeBackslash(plain []byte, text string) ([]byte, string) {
	if len(text) > 1 && (text[1] == '"' || text[1] == '/') {
		return append(plain, text[1]), text[2:]
	}
	if len(text) >= len(`\ud83d\ude00`) && text[1] == 'u' && text[6:8] == `\u` {
		high, _ := strconv.ParseUint(text[2:6], 16, 16) // an error gives no surrogate
		low, _ := strconv.ParseUint(text[8:12], 16, 16)
		if r := utf16.DecodeRune(rune(high), rune(low)); r != utf8.RuneError {
			return utf8.AppendRune(plain, r), text[12:]
		}
	}
	value, isRune, rest, err := strconv.UnquoteChar(text, '"')
	switch {
	case err != nil:
		return append(plain, '\\'), text[1:]
	case isRune:
		return utf8.AppendRune(plain, value), rest
	}
	return append(plain, byte(value)), rest
}

func decodeHex(plain []byte, text string) ([]byte, string) {
	if len(text) > 2 {
		if value, err := strconv.ParseUint(text[1:3], 16, 8); err == nil {
			return append(plain, byte(value)), text[3:]
		}
	}
	return append(plain, text[0]), text[1:]
}

func decodePlus(plain []byte, text string) ([]byte, string) { return append(plain, ' '), text[1:] }

// scratch holds the strings that are built for one line, so that they need no allocation.
type scratch []byte

func (s *scratch) since(start int) string {
	return unsafe.String(unsafe.SliceData((*s)[start:]), len(*s)-start)
}

func (s *scratch) join(first, between, second string) string {
	start := len(*s)
	*s = append(append(append(*s, first...), between...), second...)
	return s.since(start)
}

func (s *scratch) unescape(text string, e *escaping) string {
	at := strings.IndexByte(text, e.mark)
	if at < 0 || e.decode == nil {
		return text
	}
	start := len(*s)
	for ; at >= 0; at = strings.IndexByte(text, e.mark) {
		*s, text = e.decode(append(*s, text[:at]...), text[at:])
	}
	*s = append(*s, text...)
	return s.since(start)
}
