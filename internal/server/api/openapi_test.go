package api_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// contract sends calls, and holds each request and its answer against the OpenAPI file.
type contract struct {
	instance
	file *openapi3.T
	seen map[string]bool // "PATH" and "OPERATION STATUS"
}

func (c contract) send(line, body string, status int, headers ...string) result {
	c.t.Helper()
	answer := c.instance.send(line, body, append(headers, "Content-Type: application/json")...).expect(status, "")
	method, path, _ := strings.Cut(line, " ")
	input := &openapi3filter.RequestValidationInput{
		Request: answer.Request.Clone(context.Background()),
		Route:   &routers.Route{Spec: c.file, PathItem: c.file.Paths.Value(path)},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	}
	if proxy, found := strings.CutPrefix(path, "/v1/forward-auth/"); found {
		input.Route.PathItem, input.PathParams = c.file.Paths.Value("/v1/forward-auth/{proxy}"), map[string]string{"proxy": proxy}
	}
	if input.Route.PathItem == nil {
		c.t.Fatalf("the file lacks %s", path)
	}
	input.Route.Operation = input.Route.PathItem.GetOperation(method)
	input.Request.Body = io.NopCloser(strings.NewReader(body))
	if err := openapi3filter.ValidateRequest(c.t.Context(), input); (err != nil) != (status == http.StatusBadRequest) {
		c.t.Errorf("%s: the server said %d, and the file %v", answer.sent, status, err)
	}
	output := &openapi3filter.ResponseValidationInput{RequestValidationInput: input, Status: answer.StatusCode, Header: answer.Header}
	if err := openapi3filter.ValidateResponse(c.t.Context(), output.SetBodyBytes([]byte(answer.text))); err != nil {
		c.t.Errorf("%s: %v", answer.sent, err)
	}
	c.seen[path], c.seen[fmt.Sprint(input.Route.Operation.OperationID, " ", status)] = true, true
	return answer
}

func TestTheOpenAPIFileDescribesTheServer(t *testing.T) {
	file := must(openapi3.NewLoader().LoadFromFile("../../../api/openapi.yaml"))
	if err := file.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	weir, clock := inMemory(t, limits+`
logins: [{name: app}]
routes: [{path: /private, auth: api-key}]
auth: {api_keys: [{user: alice, hash: "sha256:`+strings.Repeat("1", 64)+`"}]}`)
	c := contract{weir, file, map[string]bool{}}
	c.decisions()
	c.logins(clock.Advance)
	c.forwardAuth()

	for _, path := range weir.service.Paths() {
		if !c.seen[path] {
			t.Errorf("%s was not held against the file", path)
		}
		if !strings.Contains(path, "forward-auth") {
			c.send("POST "+path, `{}`, 400)
		}
	}
	for _, item := range file.Paths.Map() {
		for _, operation := range item.Operations() {
			for status := range operation.Responses.Map() {
				if answer := operation.OperationID + " " + strings.Replace(status, "default", "400", 1); !c.seen[answer] {
					t.Errorf("the server never gave %s", answer)
				}
			}
		}
	}
}

func (c contract) decisions() {
	const body = `{"checks":[{"limit":"burst","key":"a","cost":2,"tier":"pro"}],"details":true,"receipt":true}`
	receipt := c.send("POST /v1/check", body, 200).field("receipt")
	c.send("POST /v1/check", body, 429)
	c.send("POST /v1/charge", body, 200)
	c.send("POST /v1/peek", `{"checks":[{"limit":"monthly"}]}`, 200)
	c.send("POST /v1/refund", `{"receipt":"`+receipt+`"}`, 200)
	c.send("POST /v1/check", `{"checks":[{"limit":"monthly","cost":-1}]}`, 400)
	c.send("POST /v1/check", `{"checks":[{"limit":"monthly","other":1}]}`, 400)
	lease := c.send("POST /v1/check", `{"checks":[{"limit":"monthly"}],"lease":true}`, 200).field("lease")
	lease = c.send("POST /v1/renew", `{"lease":"`+lease+`"}`, 200).field("lease")
	c.send("POST /v1/release", `{"lease":"`+lease+`"}`, 200)
	c.send("POST /v1/check", body, 403, "Origin: null")
}

func (c contract) logins(advance func(time.Duration)) {
	const alice = `"login":"app","account":"alice"`
	const attempt = `{` + alice + `,"address":"192.0.2.1"`
	finish := func(begun result, outcome string, status int) result {
		return c.send("POST /v1/login/finish", `{"attempt":"`+begun.field("attempt")+`","outcome":"`+outcome+`"}`, status)
	}
	for range 5 {
		advance(time.Minute)
		finish(c.send("POST /v1/login/begin", attempt+`}`, 200), "failure", 200)
	}
	c.send("POST /v1/login/begin", attempt+`}`, 429).expect(429, `"wait"`)
	advance(time.Minute)
	c.send("POST /v1/login/begin", attempt+`,"challenge":"wrong"}`, 429).expect(429, `"altcha"`)
	finish(c.send("POST /v1/login/begin", attempt+`,"challenge":true,"password":"right","basic":false}`, 200), "second_factor", 200)
	code := c.send("POST /v1/login/code", attempt+`}`, 200)
	device := finish(code, "success", 200).field("device")
	finish(code, "success", 409)
	c.send("POST /v1/login/begin", attempt+`,"device":"`+device+`"}`, 200)

	const guess = `{"login":"app","account":"bob","address":"198.51.100.1","device":""}`
	for range 20 {
		c.instance.send("POST /v1/login/code", guess)
	}
	c.send("POST /v1/login/code", guess, 429)

	c.send("POST /v1/login/challenge", `{`+alice+`}`, 200)
	pass := `{"login":"app","pass":"` + c.send("POST /v1/login/pass", `{`+alice+`}`, 200).field("pass")
	c.send("POST /v1/login/redeem", pass+`","device":"`+device+`"}`, 200)
	c.send("POST /v1/login/redeem", pass+`","network":"192.0.2.1"}`, 409)
	c.send("POST /v1/login/revoke", `{`+alice+`}`, 200)
}

func (c contract) forwardAuth() {
	for range 5 {
		c.send("GET /v1/forward-auth/caddy", "", 200, forwardedHeaders("192.0.2.1")...)
	}
	c.send("GET /v1/forward-auth/traefik", "", 429, forwardedHeaders("192.0.2.1")...)
	c.send("GET /v1/forward-auth/nginx", "", 403, forwardedHeaders("192.0.2.1")...)
	c.send("GET /v1/forward-auth/caddy", "", 401, "X-Forwarded-For: 192.0.2.2", "X-Forwarded-Method: GET", "X-Forwarded-Uri: /private")
	c.send("GET /v1/forward-auth/caddy", "", 400)
}
