package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestTheLLMGuide(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl", "apt-get install curl")
	const page = "docs/guides/llm.md"
	answer := make(chan struct{}, 1)
	provider := upstream(t, func(w http.ResponseWriter, r *http.Request) {
		equal(t, "the key that the provider gets", r.Header.Get("Authorization"), "Bearer provider")
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-answer:
		case <-r.Context().Done():
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"usage":{"total_tokens":1120}}`)
	})
	steps := docstest.Blocks(t, page, "sh")
	equal(t, "the number of steps", len(steps), 3)
	printed := binarytest.Run(t, strings.Fields(steps[0])[1:]...).Stdout
	key, entry := regexp.MustCompile(`weir_\w+`).FindString(printed), regexp.MustCompile(`\{hash: .*\}`)
	policy := entry.ReplaceAllString(examplesOf(t, page, provider)[0], entry.FindString(printed))
	s := binarytest.Serve(t, strings.Replace(policy, "https://api.openai.com", provider, 1))

	answer <- struct{}{}
	run := exec.Command("sh", "-ec", strings.ReplaceAll(steps[2], "127.0.0.1:8080", s.Listen))
	run.Env = append(os.Environ(), "no_proxy=*", "ALICES_KEY="+key)
	output, err := run.Output()
	must(t, err)
	contains(t, string(output), `"total_tokens":1120`, `"remaining":198880`)

	alice := "Authorization: Bearer " + key
	prompt := fmt.Sprintf("%-4000s", `{"max_tokens":500}`)
	call := dial(t, s.Listen, "POST /v1/responses HTTP/1.1\r\nHost: site\r\nContent-Length: 4000\r\n"+alice+"\r\n\r\n"+prompt)
	awaitMetric(t, s, `weir_in_flight{limit="streams"} 1`)
	contains(t, get(t, s.URL+"/.weir/usage", alice).body, fmt.Sprint(`"remaining":`, 198880-1500))
	answer <- struct{}{}
	equal(t, "the call's status", call.answer().status, http.StatusOK)
	contains(t, get(t, s.URL+"/.weir/usage", alice).body, fmt.Sprint(`"remaining":`, 198880-1500+380))

	for path, want := range map[string]int{"/v1/chat/completions": http.StatusTooManyRequests, "/v1/batches": http.StatusNotFound} {
		equal(t, "the status of "+path, send(t, http.MethodPost, s.URL+path, `{"max_tokens":199000}`, alice).status, want)
	}
}
