package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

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
// visit returns an error. A line's strings share memory with its neighbours.
func (p *Parser) Read(log io.Reader, visit func(Line) error) error {
	text, err := decode(log)
	if err != nil {
		return err
	}
	chunks := bufio.NewScanner(text)
	chunks.Buffer(make([]byte, MaxLine), MaxLine+1)
	chunks.Split(splitChunks)
	var number int64
	for withinLine := false; chunks.Scan(); {
		for raw := range strings.Lines(chunks.Text()) {
			isTail := withinLine
			if withinLine = raw[len(raw)-1] != '\n'; isTail {
				continue
			}
			number++
			line := Line{Number: number, Text: trim(raw)}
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

// splitChunks yields as many whole lines as there are, so that they share one
// allocation, or else a piece of a line that is too long.
func splitChunks(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if end == 0 && (atEOF || len(data) >= MaxLine) {
		end = len(data)
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// trim also drops the byte order mark of a file that was appended to another, and the
// zeros that a log begins with after logrotate's copytruncate.
func trim(line string) string {
	if c := line[0]; c == 0 || c == 0xef {
		line = strings.TrimLeft(line, "\x00\ufeff")
	}
	return strings.TrimSpace(line)
}
