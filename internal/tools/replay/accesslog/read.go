package accesslog

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"runtime"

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

// Parser reads logs, one at a time. It tells each line's format from the line itself, so that logs can be mixed.
type Parser struct {
	buffer []byte
	chunks []*chunk
}

// maxChunks is how many chunks are parsed at once. With more, the one goroutine that visits their lines falls behind.
const maxChunks = 8

// NewParser returns a parser that finds the given request headers, whose names are in canonical
// form. A format is in the syntax of nginx's log_format, and replaces the built-in ones unless it is empty.
func NewParser(format string, headers []string) (*Parser, error) {
	formats, err := compileFormats(format, headers)
	if err != nil {
		return nil, err
	}
	p := &Parser{buffer: make([]byte, MaxLine)}
	for range min(2*runtime.GOMAXPROCS(0)-1, maxChunks) {
		p.chunks = append(p.chunks, &chunk{lineParser: lineParser{formatSet: formats, values: make([]string, int(firstHeader)+len(headers))}})
	}
	return p, nil
}

// Line is a line that is not blank. It has an Entry or an Err.
type Line struct {
	Number int64
	Text   string
	Entry  *Entry
	Err    error
}

// Read calls visit for each line of a log in order, until visit returns an error. The log may be
// compressed, and comments are passed over. A line's strings, and its Entry's, are valid only
// during the call: visit clones any that it keeps.
func (p *Parser) Read(log io.Reader, visit func(Line) error) error {
	return decompress(log, func(plain io.Reader) error {
		r := reader{Parser: p, visit: visit}
		defer r.wait()
		return r.read(transform.NewReader(plain, unicode.BOMOverride(transform.Nop)))
	})
}

// reader parses several chunks of a log at once, and visits their lines in order.
type reader struct {
	*Parser
	visit func(Line) error

	started, finished int   // chunks
	lines             int64 // in the finished chunks
	state             logState
}

func (r *reader) read(text io.Reader) error {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(r.buffer, MaxLine+1)
	scanner.Split(splitChunks)
	for withinLine := false; scanner.Scan(); r.started++ {
		if err := r.finishAllBut(len(r.chunks) - 1); err != nil {
			return err
		}
		c := r.chunks[r.started%len(r.chunks)]
		c.text, c.withinLine, c.assumed = append(c.text[:0], scanner.Bytes()...), withinLine, logState{w3c: r.state.w3c}
		withinLine = c.text[len(c.text)-1] != '\n'
		c.parsing.Go(c.parseLines)
	}
	if err := cmp.Or(r.finishAllBut(0), scanner.Err()); err != nil {
		return err
	}
	if held := r.state.pieces[0] + r.state.pieces[1]; held != "" {
		return r.visit(Line{Number: r.lines, Text: held, Err: errCutShort})
	}
	return nil
}

// finishAllBut visits the lines of the oldest chunks, until n are left.
func (r *reader) finishAllBut(n int) error {
	for ; r.started-r.finished > n; r.finished++ {
		c := r.chunks[r.finished%len(r.chunks)]
		if c.parsing.Wait(); c.assumed != r.state { // an earlier chunk has changed how this one reads
			c.assumed = r.state
			c.parseLines()
		}
		for i := range c.lines {
			line := &c.lines[i]
			line.Number += r.lines
			for range line.repeats {
				if err := r.visit(line.Line); err != nil {
					return err
				}
			}
		}
		r.state, r.lines = c.logState, r.lines+c.lineCount
	}
	return nil
}

func (r *reader) wait() {
	for _, c := range r.chunks {
		c.parsing.Wait()
	}
}

// minChunk is enough text to be worth a goroutine.
const minChunk = MaxLine * 3 / 4

// splitChunks yields as many whole lines as there are, or else a piece of one that is too long.
// It passes over the zeros that a log begins with after logrotate's copytruncate.
func splitChunks(data []byte, atEOF bool) (int, []byte, error) {
	if len(data) < minChunk && !atEOF {
		return 0, nil, nil
	}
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
