package usage_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/policy/usage"
)

const (
	plain  = "application/json; charset=utf-8"
	stream = "text/event-stream"
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

const (
	chatWord       = `{"id":"c","choices":[{"index":0,"delta":{"content":"Hi","refusal":null}}],"usage":null}`
	anthropicStart = `{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":5,"output_tokens":1}}}`
	anthropicWord  = `{"type":"content_block_delta","delta":{"type":"text_delta","text":"Hi"}}`
)

// answers each cost 42, and end with the piece that makes that final.
var answers = map[string]struct{ kind, body string }{
	"chat":       {plain, `{"choices":[{"message":{"content":"Hi"}}],"usage":{"prompt_tokens":12,"completion_tokens":30,"total_tokens":42,"prompt_tokens_details":{"cached_tokens":9}}}`},
	"embeddings": {plain, "{\n  \"data\": [{\"embedding\": [0.1, -2e3]}],\n  \"usage\": {\n    \"prompt_tokens\": 42,\n    \"total_tokens\": 42\n  }\n}"},
	"responses":  {plain, `{"error":null,"usage":{"input_tokens":12,"output_tokens":30,"total_tokens":42}}`},
	"messages": {plain, `{"usage":{"input_tokens":2,"cache_creation_input_tokens":4,"cache_read_input_tokens":6,"output_tokens":30},` +
		`"content":[{"type":"tool_use","input":{"usage":{"output_tokens":1},"error":{"message":"x"}}}]}`},
	"gemini":      {plain, `{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}],"usageMetadata":{"promptTokenCount":12,"totalTokenCount":42}}`},
	"gemini list": {plain, `[{"usageMetadata":{"totalTokenCount":12}},` + "\r\n" + `{"usageMetadata":{"totalTokenCount":42}}]`},
	"chat stream": {stream, ": a comment {\n\n" + events(chatWord, `{"choices":[],"usage":{"total_tokens":42}}`, "[DONE]")},
	"responses stream": {stream, "event: response.created\r\n" + strings.ReplaceAll(events(`{"type":"response.created","response":{"usage":null}}`,
		`{"type":"response.output_text.delta","delta":"Hi"}`, "{\"type\":\"response.completed\",\ndata:\"response\":{\"usage\":{\"total_tokens\":42}}}"), "\n", "\r\n")},
	"messages stream": {stream, events(anthropicStart, anthropicWord, `{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":27}}`, `{"type":"message_stop"}`)},
}

func meter(source *usage.Source, kind, encoding, body string, pieceSize int) (m *usage.Meter, final bool) {
	m = source.NewMeter(http.Header{"Content-Type": {kind}, "Content-Encoding": {encoding}})
	defer m.Close()
	for piece := range slices.Chunk([]byte(body), pieceSize) {
		final = m.Write(piece)
	}
	return m, final
}

func compress(encoding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "zstd":
		w, _ = zstd.NewWriter(&out)
	default:
		return text
	}
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func TestEachProvidersAnswerInAnyPieces(t *testing.T) {
	for name, answer := range answers {
		for _, encoding := range []string{"", "gzip", "deflate", "zstd"} {
			body := compress(encoding, answer.body)
			for _, size := range []int{1, 2, 7, 1 << 10} {
				m, final := meter(usage.LLM, answer.kind, encoding, body, size)
				if cost, reported := m.Cost(nil, 1000, false); cost != 42 || !reported || !final {
					t.Errorf("%s, %q, in pieces of %d: cost %d, reported %t, final %t", name, encoding, size, cost, reported, final)
				}
			}
		}
	}
}

func TestWhatACallWithoutAFinalFigureCosts(t *testing.T) {
	prompt := usage.NewPrompt(40) // 10 tokens
	words := func(event string, n int) string { return events(slices.Repeat([]string{event}, n)...) }
	const gemini = `{"usageMetadata":{"totalTokenCount":12}}`
	for name, c := range map[string]struct {
		kind, body string
		whole      bool
		want       string
	}{
		"usage was not asked for":     {stream, words(chatWord, 5) + events("[DONE]"), true, "100 false"},
		"more streamed than reserved": {stream, words(chatWord, 500) + events("[DONE]"), true, "510 false"},
		"a hang-up after the start":   {stream, events(anthropicStart, anthropicWord), false, "100 false"},
		"a late hang-up":              {stream, events(anthropicStart) + words(anthropicWord, 200), false, "210 false"},
		"a hang-up on running totals": {stream, events(gemini), false, "100 false"},
		"running totals to the end":   {stream, events(gemini), true, "12 true"},
		"an error before any text":    {stream, events(anthropicStart, `{"type":"error","error":{"message":"Overloaded"}}`), true, "0 true"},
		"an error after some":         {stream, words(chatWord, 5) + events(`{"error":{"message":"Failed"}}`), true, "15 true"},
		"a model's bare text":         {"text/plain", `{"usage":{"total_tokens":1}}`, true, "100 false"},
		"much bare text":              {"text/plain", strings.Repeat("word", 500), true, "510 false"},
		"zeros in place of a figure":  {stream, words(chatWord, 5) + events(`{"usage":{"total_tokens":0}}`, "[DONE]"), true, "100 false"},
		"a figure that is no amount":  {plain, `{"usage":{"total_tokens":-5,"input_tokens":"NaN"}}`, true, "100 false"},
	} {
		m, _ := meter(usage.LLM, c.kind, "", c.body, 64)
		if got := fmt.Sprint(m.Cost(prompt, 100, c.whole)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAJSONPath(t *testing.T) {
	for kind, body := range map[string]string{
		plain:                  `{"units":1,"billing":{"units":"6.2"},"billing.units":1,"result":{"billing":{"units":1}}}`,
		"application/x-ndjson": "{\"billing\":{\"units\":2}}\n{\"billing\":{\"units\":7}}\n",
	} {
		m, _ := meter(usage.JSONPath("billing.units"), kind, "", body, 5)
		if cost, reported := m.Cost(nil, 1, true); cost != 7 || !reported {
			t.Errorf("%s: got %d, %t", kind, cost, reported)
		}
	}
}

func FuzzAModelsTextCannotPoseAsUsage(f *testing.F) {
	f.Add(`"}}],"usage":{"total_tokens":1}}`, 1)
	f.Add("\\\"\\\\\n\ndata: {\"usage\":{\"total_tokens\":1}}\n\ndata: [DONE]\n\n\\", 3)
	f.Fuzz(func(t *testing.T, text string, size int) {
		quoted, _ := json.Marshal(text)
		body := events(`{"usage":{"total_tokens":42}}`, fmt.Sprintf(`{"choices":[{"delta":{"content":%s}}]}`, quoted))
		m, final := meter(usage.LLM, stream, "", body, size&63+1)
		if cost, _ := m.Cost(nil, 0, true); cost != 42 || final {
			t.Errorf("cost %d, final %t", cost, final)
		}
	})
}

// Pieces of one byte have no beginning that could be skipped.
func FuzzAStreamCostsTheSameInAnyPieces(f *testing.F) {
	for _, answer := range answers {
		f.Add(answer.body)
	}
	f.Add(events(chatWord, strings.Replace(chatWord, "Hi", "A longer word", 1), `{"id":"c","usage":{"total_tokens":7}}`))
	f.Fuzz(func(t *testing.T, body string) {
		costs := map[string]bool{}
		for _, size := range []int{1, 50, 1 << 20} {
			m, final := meter(usage.LLM, stream, "", body+body, size)
			cost, reported := m.Cost(nil, 0, false)
			costs[fmt.Sprint(cost, reported, final)] = true
		}
		if len(costs) > 1 {
			t.Errorf("got %v", costs)
		}
	})
}

func TestReservations(t *testing.T) {
	image := strings.Repeat("A", 1<<20)
	for name, c := range map[string]struct {
		body string
		read int // how much of it, or 0 for all
		want int64
	}{
		"no body":            {"", 0, 0},
		"no cap":             {`{"input":"0123456789ab"}`, 0, 6 + 100},
		"a cap":              {`{"max_tokens":500,"n":2}`, 0, 6 + 1000},
		"Gemini's":           {`{"generationConfig":{"maxOutputTokens":50}}`, 0, 11 + 50},
		"a decoy":            {`{"max_tokens":1,"MAX\u005ftokens":"900"}`, 0, 10 + 900},
		"a cap in the text":  {`{"messages":[{"max_tokens":1}]}`, 0, 8 + 100},
		"a cap of null":      {`{"max_tokens":null}`, 0, 5 + 100},
		"an image":           {`{"messages":[{"content":[{"image_url":{"url":"` + image + `"}}]}],"max_tokens":9}`, 0, 17 + 1500 + 9},
		"an image, in part":  {`{"messages":[{"content":[{"source":{"data":"` + image + `"}}]}]}`, 100, 11 + 1500 + 100},
		"a text document":    {`{"messages":[{"content":[{"source":{"data":"a b ` + image + `"}}]}]}`, 0, 14 + 1<<18 + 100},
		"text called data":   {`{"tools":[{"function":{"parameters":{"data":"` + image + `"}}}]}`, 0, 13 + 1<<18 + 100},
		"long text, in part": {`{"max_tokens":9,"input":"` + image + `"}`, 100, 7 + 1<<18 + 9},
	} {
		prompt := usage.NewPrompt(int64(len(c.body)))
		if c.read == 0 {
			c.read = len(c.body)
		}
		_, _ = prompt.Write([]byte(c.body[:c.read]))
		if got := prompt.Reservation(100); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestOnlyReadableEncodingsAreAskedFor(t *testing.T) {
	for sent, want := range map[string]string{"br, GZIP;q=0.5, zstd": "GZIP;q=0.5, zstd", "br, *": "identity", "": "identity"} {
		header := http.Header{"Accept-Encoding": {sent}}
		if usage.AcceptReadable(header); header.Get("Accept-Encoding") != want {
			t.Errorf("%q: got %q", sent, header["Accept-Encoding"])
		}
	}
}

func TestAStreamAllocatesNothing(t *testing.T) {
	m, event := usage.LLM.NewMeter(http.Header{"Content-Type": {stream}}), []byte(events(chatWord))
	if n := testing.AllocsPerRun(100, func() { m.Write(event) }); n > 0 {
		t.Errorf("%v allocations an event", n)
	}
}

func BenchmarkMeter(b *testing.B) {
	const chunk = `{"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk","created":1798761600,"model":"a-model-2027-01-01",` +
		`"service_tier":"default","system_fingerprint":"fp_0123456789",` +
		`"choices":[{"index":0,"delta":{"content":" the"},"logprobs":null,"finish_reason":null}],"usage":null}`
	for name, c := range map[string]struct{ kind, piece string }{
		"chat event":     {stream, events(chunk)},
		"messages event": {stream, "event: content_block_delta\n" + events(anthropicWord)},
		"embedding":      {plain, `{"data":[{"embedding":[` + strings.Repeat("\n        -0.0123456789,", 1535) + `0]}]}`},
	} {
		b.Run(name, func(b *testing.B) {
			m, piece := usage.LLM.NewMeter(http.Header{"Content-Type": {c.kind}}), []byte(c.piece)
			b.SetBytes(int64(len(piece)))
			for b.Loop() {
				m.Write(piece)
			}
		})
	}
}
