package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// provider answers as OpenAI's chat and Anthropic's messages do, and adds up what it would bill.
type provider struct {
	// pace is the time between tokens, and written how many of them an answer has.
	pace    time.Duration
	written int
	billed  atomic.Int64
}

// promptBytesPerToken is denser than the gateway's estimate, as code and JSON are.
const promptBytesPerToken = 3.5

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var call struct {
		Stream  bool
		Options struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	if err := json.Unmarshal(body, &call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	prompt := int(float64(len(body)) / promptBytesPerToken)
	p.billed.Add(int64(prompt + p.written))
	openAI := strings.HasSuffix(r.URL.Path, "/chat/completions")
	usage := fmt.Sprintf(`"usage":{"input_tokens":%d,"output_tokens":%d}`, prompt, p.written)
	if openAI {
		usage = fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, prompt, p.written, prompt+p.written)
	}
	switch {
	case !call.Stream:
		time.Sleep(p.pace * time.Duration(p.written))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"1",%s}`, usage)
	case openAI:
		p.streamChat(w, usage, call.Options.IncludeUsage)
	default:
		p.streamMessage(w, prompt)
	}
}

func (p *provider) send(w http.ResponseWriter, event string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, event, "\n\n")
	_ = http.NewResponseController(w).Flush() // the client may have hung up
	time.Sleep(p.pace)
}

func (p *provider) streamChat(w http.ResponseWriter, usage string, includeUsage bool) {
	const chunk = `data: {"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk","created":1798761600,` +
		`"model":"a-model-2027-01-01","service_tier":"default","system_fingerprint":"fp_0123456789",`
	for range p.written {
		p.send(w, chunk+`"choices":[{"index":0,"delta":{"content":" the"},"logprobs":null,"finish_reason":null}],"usage":null}`)
	}
	if includeUsage {
		p.send(w, chunk+`"choices":[],`+usage+"}")
	}
	p.send(w, "data: [DONE]")
}

func (p *provider) streamMessage(w http.ResponseWriter, prompt int) {
	event := func(kind, rest string) { p.send(w, fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q%s}", kind, rest)) }
	event("message_start", fmt.Sprintf(`,"message":{"id":"1","usage":{"input_tokens":%d,"output_tokens":1}}`, prompt))
	for range p.written {
		event("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":" the"}`)
	}
	event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":%d}`, p.written))
	event("message_stop", "")
}
