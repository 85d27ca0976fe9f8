// Package usage reads what a call costs from its request and its answer, as they pass:
// an LLM's tokens, or a number at a path in JSON. It holds no body, and delays none.
package usage

import (
	"bytes"
	"mime"
	"net/http"
	"strings"
)

// Fields of an answer. The amounts come first.
const (
	total field = iota + 1
	input
	output
	cacheWrite
	cacheRead
	amounts // how many places they need

	generated
	eventType
	failure
)

// Source says where answers state their cost.
type Source struct {
	paths *path
	model bool // an answer in plain text is what a model wrote
}

// LLM reads the answers of OpenAI's chat, completions, responses and embeddings, of
// Anthropic's messages, and of Gemini. Only the provider writes at these paths: a model's
// text is within strings, and its tools' arguments are under other members.
var LLM = func() *Source {
	fields := map[string]field{"type": eventType, "error.message": failure, "usageMetadata.totalTokenCount": total}
	for _, usage := range []string{"usage.", "response.usage.", "message.usage."} {
		for name, f := range map[string]field{
			"total_tokens": total, "prompt_tokens": input, "input_tokens": input, "completion_tokens": output, "output_tokens": output,
			"cache_creation_input_tokens": cacheWrite, "cache_read_input_tokens": cacheRead,
		} {
			fields[usage+name] = f
		}
	}
	for _, message := range []string{"choices.delta.", "choices.message."} {
		for name := range strings.FieldsSeq("content refusal reasoning reasoning_content tool_calls.function.arguments function_call.arguments") {
			fields[message+name] = generated
		}
	}
	for name := range strings.FieldsSeq("choices.text delta delta.text delta.thinking delta.partial_json content.text output.content.text candidates.content.parts.text") {
		fields[name] = generated
	}
	return &Source{paths: tree(fields), model: true}
}()

// JSONPath reads the number at a path such as "usage.units". Arrays add no level, and the last number counts.
func JSONPath(names string) *Source { return &Source{paths: tree(map[string]field{names: total})} }

// Meter reads one answer. It belongs to one goroutine at a time, and must be closed.
type Meter struct {
	scanner scanner
	decoder *decoder // nil for an answer that is not compressed
	ignored bool     // the answer is of no kind that is read, or cannot be decompressed
	prose   bool     // it is plain text
	lines   bool     // it is a series of documents, each on its own line
	events  bool     // those lines are an event stream's
	line    eventLine

	amounts            [amounts]int64
	reported           bool
	textBytes, textRun int64 // of what the model wrote: its size, and how many pieces
	last, failed       bool  // an event has said that it is the last, or that the upstream failed
}

// NewMeter returns the meter for an answer with a header.
func (s *Source) NewMeter(header http.Header) *Meter {
	m := &Meter{}
	m.scanner.root, m.scanner.found = s.paths, m.found
	m.scanner.reset()
	kind, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	m.events = kind == "text/event-stream"
	m.lines = m.events || strings.HasSuffix(kind, "ndjson") || strings.HasSuffix(kind, "jsonl")
	m.prose = s.model && !m.lines && strings.HasPrefix(kind, "text/") && !strings.HasSuffix(kind, "json")
	m.ignored = !m.lines && !m.prose && !strings.HasSuffix(kind, "json")
	if encoding := strings.ToLower(header.Get("Content-Encoding")); encoding != "" && encoding != "identity" && !m.ignored {
		m.decoder = newDecoder(encoding, m.read)
		m.ignored = m.decoder == nil
	}
	return m
}

// Write takes the next piece of the answer's body, and reports whether the cost is now final.
func (m *Meter) Write(piece []byte) (final bool) {
	switch {
	case m.ignored:
	case m.decoder != nil:
		m.decoder.write(piece)
	default:
		m.read(piece)
	}
	return m.last || !m.lines && m.scanner.ended && m.reported
}

// Close frees the meter. Cost still works.
func (m *Meter) Close() {
	if m.decoder != nil {
		m.decoder.close()
	}
}

// Cost returns what the call costs, and whether that is the upstream's own figure.
// whole says that the answer reached its end. The prompt may be nil.
//
// Without a final figure, as when the client hangs up or does not ask for one, the call
// costs what was reserved, or more if more was streamed.
func (m *Meter) Cost(prompt *Prompt, reserved int64, whole bool) (cost int64, reported bool) {
	a := &m.amounts
	stated := max(a[total], a[input]+a[output]+a[cacheWrite]+a[cacheRead])
	// Most streams send a token in each event, so short ones are not undercounted.
	written := max(m.textRun, (m.textBytes+bytesPerToken-1)/bytesPerToken)
	switch {
	case m.failed && written == 0:
		return 0, true
	case m.failed:
		return max(stated, prompt.Tokens()+written), true
	case m.reported && (whole || m.Write(nil)) && (stated > 0 || written == 0): // some servers send zeros for no figure
		return stated, true
	}
	return max(reserved, stated, prompt.Tokens()+written), false
}

func (m *Meter) found(f field, token []byte, length int) {
	switch f {
	case generated:
		if string(token) != "null" {
			m.textBytes, m.textRun = m.textBytes+int64(length), m.textRun+1
		}
	case failure:
		m.failed = true
	case eventType:
		switch string(token) {
		case "message_stop", "response.completed", "response.incomplete":
			m.line.last = true
		case "error", "response.failed":
			m.failed = true
		}
	default: // a stream's figures are running totals
		if n, ok := amount(token); ok {
			m.amounts[f], m.reported = n, true
		}
	}
}

// eventLine is how far the current line of an event stream has been read.
type eventLine struct {
	start  [len(lastLine)]byte
	length int
	last   bool // its event ends the stream
}

const (
	dataField = "data:"
	lastLine  = "data: [DONE]"
)

func (m *Meter) read(text []byte) {
	switch {
	case m.prose:
		m.textBytes += int64(len(text))
	case m.events:
		m.readEvents(text)
	default:
		m.scanner.scan(text)
	}
}

func (m *Meter) readEvents(text []byte) {
	for line := range bytes.Lines(text) {
		l := &m.line
		if l.length < len(l.start) {
			copy(l.start[l.length:], line)
		}
		if skip := max(0, len(dataField)-l.length); skip < len(line) && string(l.start[:len(dataField)]) == dataField {
			m.scanner.scanEvent(line[skip:])
		}
		if l.length += len(line); line[len(line)-1] == '\n' {
			m.endLine()
		}
	}
}

func (m *Meter) endLine() {
	l := &m.line
	if l.start[0] == '\n' || l.start[0] == '\r' { // an event's data can span lines, up to an empty one
		m.scanner.reset()
	}
	m.last = m.last || l.last && m.scanner.depth == 0 || string(l.start[:]) == lastLine
	*l = eventLine{last: l.last}
}
