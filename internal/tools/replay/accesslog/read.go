package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the length of the longest line that is read.
const MaxLine = 256 << 10

var (
	errTooLong  = errors.New("longer than 256 KiB")
	errCutShort = errors.New("the log ends within a line that the container runtime split")
	errBinary   = errors.New("binary data, not text")
)

// Line is a line that is not blank. It has an Entry or an Err.
type Line struct {
	Number int64
	Text   string
	Entry  *Entry
	Err    error
}

// Read calls visit for each line of a log, which may be compressed, until visit returns an
// error. It passes over comments. A line's strings, and its Entry's, are valid only during
// the call: visit clones any that it keeps.
func (p *Parser) Read(log io.Reader, visit func(Line) error) error {
	p.w3c, p.pieces = nil, [2][]byte{}
	return decompress(log, func(plain io.Reader) error {
		return p.readLines(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)), visit)
	})
}

func (p *Parser) readLines(text io.Reader, visit func(Line) error) error {
	chunks := bufio.NewScanner(text)
	chunks.Buffer(make([]byte, MaxLine), MaxLine+1)
	chunks.Split(splitChunks)
	var number int64
	for withinLine := false; chunks.Scan(); {
		chunk := chunks.Bytes() // copying it would keep the collector running all the time
		for raw := range strings.Lines(unsafe.String(&chunk[0], len(chunk))) {
			isTail := withinLine
			if withinLine = raw[len(raw)-1] != '\n'; isTail {
				continue
			}
			number++
			line := Line{Number: number, Text: trimLine(raw)}
			if err := p.visitLine(line, withinLine && len(raw) >= MaxLine, visit); err != nil {
				return err
			}
		}
	}
	if held := slices.Concat(p.pieces[:]...); len(held) > 0 && chunks.Err() == nil {
		return visit(Line{Number: number, Text: string(held), Err: errCutShort})
	}
	return chunks.Err()
}

// trimLine keeps spaces at the end, where a container runtime may have split a longer line.
// Joined files keep their byte order marks.
func trimLine(raw string) string {
	text := strings.TrimPrefix(raw[skipSpace(raw, 0):], "\ufeff")
	return strings.TrimSuffix(strings.TrimSuffix(text[skipSpace(text, 0):], "\n"), "\r")
}

func (p *Parser) visitLine(line Line, tooLong bool, visit func(Line) error) error {
	switch {
	case line.Text == "":
		return nil
	case tooLong:
		line.Err = errTooLong
	default:
		line.Err = p.parse(line.Text)
	}
	switch {
	case line.Err == nil:
		line.Entry = &p.entry
		for ; p.repeats > 1; p.repeats-- {
			if err := visit(line); err != nil {
				return err
			}
		}
	case errors.Is(line.Err, errNoEntry):
		return nil
	case strings.ContainsFunc(line.Text, func(r rune) bool { return r < '\a' }):
		line.Text, line.Err = "", errBinary
	}
	return visit(line)
}

// splitChunks yields as many whole lines as there are, or else a piece of one that is too long.
// It passes over the zeros that a log begins with after logrotate's copytruncate.
func splitChunks(data []byte, atEOF bool) (int, []byte, error) {
	zeros := len(data) - len(bytes.TrimLeft(data, "\x00"))
	data = data[zeros:]
	replaceLoneReturns(data)
	end := bytes.LastIndexByte(data, '\n') + 1
	if end == 0 && (atEOF || len(data) >= MaxLine) {
		end = len(data)
	}
	if end == 0 {
		return zeros, nil, nil
	}
	return zeros + end, data[:end], nil
}

// replaceLoneReturns makes a line end at a carriage return that no newline follows. Servers
// escape any that a client sends.
func replaceLoneReturns(data []byte) {
	for {
		at := bytes.IndexByte(data, '\r')
		if at < 0 || at == len(data)-1 {
			return
		}
		if data[at+1] != '\n' {
			data[at] = '\n'
		}
		data = data[at+1:]
	}
}
