package accesslog

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// chunk is a stretch of a log, and what was parsed from it. Its buffers serve the next one too,
// since new ones would keep the collector running all the time.
type chunk struct {
	lineParser
	parsing sync.WaitGroup

	text       []byte
	withinLine bool     // text begins with the rest of a line that is too long
	assumed    logState // at its start

	lines        []parsedLine // numbered from the chunk's start
	lineCount    int64
	entries      []Entry
	headerValues []string
}

type parsedLine struct {
	Line
	repeats int
}

func (c *chunk) parseLines() {
	c.logState, c.lineCount = c.assumed, 0
	c.lines, c.entries, c.headerValues, c.scratch = c.lines[:0], c.entries[:0], c.headerValues[:0], c.scratch[:0]
	text := unsafe.String(&c.text[0], len(c.text))
	if c.withinLine {
		_, text, _ = strings.Cut(text, "\n")
	}
	for raw := range strings.Lines(text) {
		c.lineCount++
		if line := trimLine(raw); line != "" {
			c.untrimmed = raw
			c.add(line, len(raw) >= MaxLine && raw[len(raw)-1] != '\n')
		}
	}
}

func (c *chunk) add(text string, tooLong bool) {
	// When these grow, earlier lines keep pointing into the old arrays.
	c.entries, c.headerValues = slices.Grow(c.entries, 1), slices.Grow(c.headerValues, len(c.headers))
	entries, values := c.entries[:len(c.entries)+1], c.headerValues[:len(c.headerValues)+len(c.headers)]
	c.entry = &entries[len(c.entries)]
	c.entry.Headers = values[len(c.headerValues):]

	err := errTooLong
	if !tooLong {
		err = c.parse(text)
	}
	switch {
	case err == nil:
		c.entries, c.headerValues = entries, values
		c.lines = append(c.lines, parsedLine{Line{c.lineCount, text, c.entry, nil}, c.repeats})
	case errors.Is(err, errNoEntry):
	case strings.ContainsFunc(text, func(r rune) bool { return r < '\a' }):
		c.lines = append(c.lines, parsedLine{Line{c.lineCount, "", nil, errBinary}, 1})
	default:
		c.lines = append(c.lines, parsedLine{Line{c.lineCount, text, nil, err}, 1})
	}
}

// trimLine keeps spaces at the end, where a container runtime may have split a longer line.
// Joined files keep their byte order marks.
func trimLine(raw string) string {
	text := strings.TrimPrefix(raw[skipSpace(raw, 0):], "\ufeff")
	return strings.TrimSuffix(strings.TrimSuffix(text[skipSpace(text, 0):], "\n"), "\r")
}
