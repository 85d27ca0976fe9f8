package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
)

func TestAMethodInTheBodyIsLimitedAndTheBodyArrivesWhole(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
auth: {api_keys: [{hash: "sha256:%064d", user: alice}]}
routes:
  - {path: /, upstream: "%[2]s"}
  - {path: /private/small, method: POST, upstream: "%[2]s", max_body: 1KiB}
  - {path: /private, method: DELETE, upstream: "%[2]s", auth: api-key}
limits: [{name: deletes, rate: 3/day, match: {path: /items, method: DELETE}}]
`, 1, echo(t, "app")))
	const form = "application/x-www-form-urlencoded"
	declared := func(path, body string) answer {
		return send(t, http.MethodPost, s.URL+path, body, "Content-Type: "+form)
	}
	chunked := func(path, body string) answer {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+path, io.MultiReader(strings.NewReader(body)))
		must(t, err)
		request.Header.Set("Content-Type", form)
		response, err := client.Do(request)
		return read(t, response, err)
	}
	var upload strings.Builder
	for i := 0; upload.Len() < 3<<20; i++ {
		fmt.Fprintf(&upload, "n=%d&", i)
	}
	large := upload.String()

	equal(t, "the form", declared("/items", "id=7&_method=delete").seen(t).Body, "id=7&_method=delete")
	equal(t, "a large upload is whole", declared("/items", large).seen(t).Body == large, true)
	equal(t, "a large chunked upload is whole", chunked("/items", large).seen(t).Body == large, true)
	equal(t, "a fourth DELETE's status", declared("/items", "_method=delete").status, http.StatusTooManyRequests)
	equal(t, "a plain POST", declared("/items", "id=7").seen(t).Body, "id=7")

	equal(t, "the status without a key", declared("/private", "_method=delete").status, http.StatusUnauthorized)
	equal(t, "a body of max_body", chunked("/private/small", large[:1024]).seen(t).Body, large[:1024])
	equal(t, "the status past max_body", chunked("/private/small", large[:1025]).status, http.StatusRequestEntityTooLarge)
}
