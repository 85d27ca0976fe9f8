package usage

import (
	"bytes"
	"strings"
	"sync"
)

const (
	// bytesPerToken is the usual ratio for English, and is near enough for code and JSON.
	bytesPerToken = 4
	// mediaBytes is what an inline image or file counts as: 1,500 tokens, about a large image's cost.
	mediaBytes = 1500 * bytesPerToken
	// maxChoices is the most answers that one call can ask for.
	maxChoices = 128
)

// Fields of a request.
const (
	outputCap field = iota + 1
	choices
	media
)

// promptPaths names each place for media in full. Elsewhere, as in a tool's schema, a member
// called data or url is text that the model reads.
var promptPaths = func() *path {
	fields := map[string]field{}
	for f, names := range map[field]string{
		outputCap: `max_tokens max_completion_tokens max_output_tokens generationConfig.maxOutputTokens
			generationConfig.max_output_tokens generation_config.maxOutputTokens generation_config.max_output_tokens`,
		choices: `n generationConfig.candidateCount generationConfig.candidate_count
			generation_config.candidateCount generation_config.candidate_count`,
		media: `messages.content.image_url.url messages.content.input_audio.data messages.content.file.file_data
			input.content.image_url input.content.file_data input.output.image_url input.output.file_data input.result
			messages.content.source.data messages.content.content.source.data messages.content.source.content.source.data
			contents.parts.inlineData.data contents.parts.inline_data.data contents.parts.functionResponse.parts.inlineData.data`,
	} {
		for name := range strings.FieldsSeq(names) {
			fields[name] = f
		}
	}
	return tree(fields)
}()

// isMedia tells base64 from the plain text that Anthropic's documents have in the same place.
func isMedia(f field, start []byte) bool { return f == media && bytes.IndexByte(start, ' ') < 0 }

// Prompt estimates what a call to an LLM will cost, from as much of its body as has been
// written to it. It is safe for concurrent use, since an answer can end during an upload.
type Prompt struct {
	mu      sync.Mutex
	scanner scanner
	// declared is the body's stated length, and uncounted the bytes of media beyond mediaBytes each.
	declared, written, uncounted int64
	outputCap, choices           int64
}

// NewPrompt takes the body's length, or a negative number if that is not known.
func NewPrompt(length int64) *Prompt {
	p := &Prompt{declared: length, choices: 1}
	p.scanner.root, p.scanner.found = promptPaths, p.found
	p.scanner.reset()
	return p
}

// Write takes the next piece of the body. It never fails.
func (p *Prompt) Write(piece []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scanner.scan(piece)
	p.written += int64(len(piece))
	return len(piece), nil
}

// found takes the largest of repeated members, since servers differ in which they obey.
func (p *Prompt) found(f field, token []byte, length int) {
	if f == media {
		if isMedia(f, token) {
			p.uncounted += int64(max(0, length-mediaBytes))
		}
	} else if n, ok := amount(token); ok && f == outputCap {
		p.outputCap = max(p.outputCap, n)
	} else if ok {
		p.choices = max(p.choices, min(n, maxChoices))
	}
}

// Tokens estimates the prompt alone. A nil Prompt has none.
func (p *Prompt) Tokens() int64 {
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	size := max(p.declared, p.written)
	if s := &p.scanner; s.quoted && s.at != nil && isMedia(s.at.field, s.start()) { // so what is unread is taken for more of it
		size = p.written - int64(s.length) + min(size-p.written+int64(s.length), mediaBytes)
	}
	return (size - p.uncounted + bytesPerToken - 1) / bytesPerToken
}

// Reservation is the prompt plus the most that the call lets the model write. Where it
// names no such cap, fallback stands for one. A request without a body reserves nothing.
func (p *Prompt) Reservation(fallback int64) int64 {
	tokens := p.Tokens()
	if tokens == 0 {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.outputCap > 0 {
		fallback = p.outputCap
	}
	return tokens + fallback*p.choices
}
