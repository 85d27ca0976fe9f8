package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// TestMain moves to the product's module, where the binary is built.
func TestMain(m *testing.M) {
	if err := os.Chdir("../.."); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// call is one request of an SDK.
type call struct {
	url, prompt     string
	most            int64
	stream, noUsage bool
	retries         int
}

// An sdk makes a call, and returns the status and the message of a refusal.
type sdk func(context.Context, call) (status int, message string)

var sdks = map[string]sdk{"OpenAI": callOpenAI, "Anthropic": callAnthropic}

func callOpenAI(ctx context.Context, c call) (int, string) {
	client := openai.NewClient(openaioption.WithBaseURL(c.url+"/v1"), openaioption.WithAPIKey("key"), openaioption.WithMaxRetries(c.retries))
	params := openai.ChatCompletionNewParams{
		Model: "m", MaxCompletionTokens: openai.Int(c.most), Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(c.prompt)},
	}
	var err error
	if c.stream {
		params.StreamOptions.IncludeUsage = openai.Bool(!c.noUsage)
		err = drain(client.Chat.Completions.NewStreaming(ctx, params))
	} else {
		_, err = client.Chat.Completions.New(ctx, params)
	}
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		return refusal.StatusCode, refusal.Message
	}
	return outcome(err)
}

func callAnthropic(ctx context.Context, c call) (int, string) {
	client := anthropic.NewClient(anthropicoption.WithBaseURL(c.url), anthropicoption.WithAPIKey("key"), anthropicoption.WithMaxRetries(c.retries))
	params := anthropic.MessageNewParams{
		Model: "m", MaxTokens: c.most, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(c.prompt))},
	}
	var err error
	if c.stream {
		err = drain(client.Messages.NewStreaming(ctx, params))
	} else {
		_, err = client.Messages.New(ctx, params)
	}
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok {
		return refusal.StatusCode, refusal.Error()
	}
	return outcome(err)
}

func drain(stream interface {
	Next() bool
	Err() error
	Close() error
}) error {
	defer stream.Close()
	for stream.Next() {
		continue
	}
	return stream.Err()
}

func outcome(err error) (int, string) {
	if err != nil {
		return 0, err.Error()
	}
	return http.StatusOK, ""
}

func serve(t *testing.T, p *provider, limit, store string) *binarytest.Server {
	upstream := httptest.NewServer(p)
	t.Cleanup(upstream.Close)
	return binarytest.Serve(t, "listen: $LISTEN\nadmin: {listen: $ADMIN}\nstore: "+store+"\nroutes: [{upstream: '"+upstream.URL+"'}]\nlimits: [{name: tokens, "+limit+"}]")
}

// left returns what the budget has left.
func left(t *testing.T, s *binarytest.Server) int64 {
	t.Helper()
	var report struct{ Limits []struct{ Remaining int64 } }
	printed := binarytest.Run(t, "key", "show", "tokens", "127.0.0.1", "--json", "--state-dir", s.StateDir).Stdout
	if err := json.Unmarshal([]byte(printed), &report); err != nil {
		t.Fatal(err, printed)
	}
	return report.Limits[0].Remaining
}

func TestCallsSettleToTheProvidersFigure(t *testing.T) {
	p := &provider{written: 30}
	s := serve(t, p, "rate: 10000000/day, cost_from: llm", "memory")
	for name, sdk := range sdks {
		for _, c := range []call{{prompt: "Hi"}, {prompt: "Hi", stream: true}, {prompt: strings.Repeat("long ", 400_000), stream: true}} {
			c.url, c.most = s.URL, 2000
			if status, message := sdk(t.Context(), c); status != http.StatusOK {
				t.Fatalf("%s: %d %s", name, status, message)
			}
			if spent := 10_000_000 - left(t, s); spent != p.billed.Load() {
				t.Fatalf("%s, stream %t, %d bytes: %d spent and %d billed", name, c.stream, len(c.prompt), spent, p.billed.Load())
			}
		}
	}
}

func TestAClientThatHidesItsUsagePaysItsReservation(t *testing.T) {
	s := serve(t, &provider{written: 100, pace: 5 * time.Millisecond}, "rate: 10000/day, cost_from: llm", "memory")
	callOpenAI(t.Context(), call{url: s.URL, most: 2000, stream: true, noUsage: true})
	client := anthropic.NewClient(anthropicoption.WithBaseURL(s.URL), anthropicoption.WithAPIKey("key"))
	stream := client.Messages.NewStreaming(t.Context(), anthropic.MessageNewParams{Model: "m", MaxTokens: 3000})
	stream.Next()
	stream.Close()
	testenv.Eventually(t, "the missing cost to be logged", func() bool { return strings.Contains(s.Output(), "cost") })
	s.Stop(t) // so that both calls have been settled
	s.Start(t)
	if got := left(t, s); got > 5000 || got < 4900 {
		t.Errorf("%d tokens are left, want a little under 5000", got)
	}
}

func TestRefusalsAreReadableAndRetriedAsTold(t *testing.T) {
	for name, sdk := range sdks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, &provider{written: 900}, "rate: 1000/3s, cost_from: llm", "memory")
			c, began := call{url: s.URL, most: 900}, time.Now()
			sdk(t.Context(), c)
			if status, message := sdk(t.Context(), c); status != http.StatusTooManyRequests || !strings.Contains(message, "Try again in") {
				t.Errorf("over the budget: %d %q", status, message)
			}
			// An SDK's own first pause is half a second, which would be too short.
			c.retries = 1
			if status, message := sdk(t.Context(), c); status != http.StatusOK {
				t.Errorf("after one retry: %d %q", status, message)
			}
			t.Logf("the retry passed %s after the first call, in a window of 3s", time.Since(began).Round(time.Millisecond))
			c.most = 2000
			if status, message := sdk(t.Context(), c); status != http.StatusBadRequest || !strings.Contains(message, "max_tokens") {
				t.Errorf("larger than the whole budget: %d %q", status, message)
			}
		})
	}
}

func TestARefusalForADayIsShownAndNotSleptThrough(t *testing.T) {
	for name, sdk := range sdks {
		s := serve(t, &provider{written: 900}, "rate: 1000/day, cost_from: llm", "memory")
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		c := call{url: s.URL, most: 900, retries: 2}
		sdk(ctx, c)
		if status, message := sdk(ctx, c); status != http.StatusTooManyRequests || !strings.Contains(message, "Try again in") {
			t.Errorf("%s: %d %q", name, status, message)
		}
		cancel()
	}
}

func TestAThousandParallelCallsOnTwoInstancesKeepToTheBudget(t *testing.T) {
	const budget, most = 100_000, 500
	prompt := strings.Repeat("word ", 200)
	for name, written := range map[string]int{"answers that use their cap": most, "short answers": most / 10} {
		t.Run(name, func(t *testing.T) {
			p := &provider{written: written, pace: 200 * time.Microsecond}
			store := "{url: '" + redistest.Start(t).URL() + "', timeout: 30s}"
			urls := []string{serve(t, p, "rate: 100000/day, cost_from: llm", store).URL, serve(t, p, "rate: 100000/day, cost_from: llm", store).URL}
			var admitted atomic.Int64
			send := func(i int) bool {
				sdk := []sdk{callOpenAI, callAnthropic}[i%2]
				status, message := sdk(t.Context(), call{url: urls[i/2%2], prompt: prompt, most: most, stream: i%8 < 2})
				if status == http.StatusOK {
					admitted.Add(1)
				} else if status != http.StatusTooManyRequests {
					t.Errorf("%d %s", status, message)
				}
				return status == http.StatusOK
			}
			var callers sync.WaitGroup
			for i := range 1000 {
				callers.Go(func() { send(i) })
			}
			callers.Wait()
			bodyBytes := float64(len(prompt) + 150)
			estimatesError := admitted.Load() * int64(bodyBytes/promptBytesPerToken-bodyBytes/4+1)
			inParallel := p.billed.Load()
			if inParallel > budget+estimatesError {
				t.Errorf("%d tokens were billed, over %d and the estimates' error of %d", inParallel, budget, estimatesError)
			}
			for i := 0; send(i); i++ {
				continue
			}
			t.Logf("billed %d in parallel, where the estimates' error is %d, and %d with a patient client", inParallel, estimatesError, p.billed.Load())
			if p.billed.Load() < budget*9/10 {
				t.Error("a patient client could not use 90% of the budget")
			}
		})
	}
}
