package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the length of the longest line that is read.
const MaxLine = 256 << 10

var errTooLong = errors.New("longer than 256 KiB")

// Line is a line that is not blank. It has an Entry or an Err.
type Line struct {
	Number int64
	Text   string
	Entry  *Entry
	Err    error
}

// Read calls visit for each line of a log, which may be compressed with gzip, until
// visit returns an error. A line's strings, and its Entry's, are valid only during the
// call: visit clones any that it keeps.
func (p *Parser) Read(log io.Reader, visit func(Line) error) error {
	err := p.read(log, visit)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the compressed data is cut short; to replay what is left, pipe it through zcat: %w", err)
	}
	return err
}

func (p *Parser) read(log io.Reader, visit func(Line) error) error {
	text, err := decode(log)
	if err != nil {
		return err
	}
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
			line := Line{Number: number, Text: strings.TrimSpace(strings.TrimPrefix(strings.TrimLeft(raw, "\x00"), "\ufeff"))} // joined files keep their marks
			switch {
			case line.Text == "":
				continue
			case withinLine && len(raw) >= MaxLine:
				line.Err = errTooLong
			default:
				line.Entry, line.Err = p.Parse(line.Text)
			}
			if err := visit(line); err != nil {
				return err
			}
		}
	}
	return chunks.Err()
}

func decode(log io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(log, 64<<10)
	log = buffered
	magic, err := buffered.Peek(2)
	if string(magic) == "\x1f\x8b" {
		log, err = gzip.NewReader(buffered)
	} else if errors.Is(err, io.EOF) {
		err = nil
	}
	return transform.NewReader(log, unicode.BOMOverride(transform.Nop)), err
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
