package config

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// CORS says which other origins' scripts may call a route and read its answers.
type CORS struct {
	// Origins are in the form that browsers send. Each may have one *, and * alone is every origin.
	Origins     []string
	Credentials bool // scripts may send cookies
	Methods     []string
	Headers     []string // that scripts may send; nil for any
	Expose      []string // that scripts may read, besides Weir's own
	MaxAge      time.Duration
}

// DefaultCORSMaxAge is how long a browser may remember the answer to a preflight.
const DefaultCORSMaxAge = 10 * time.Minute

func readCORS(n node) *CORS {
	c := &CORS{
		Methods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
		MaxAge:  DefaultCORSMaxAge,
	}
	found := n.fields(fields{
		"origins":        someOf(&c.Origins, parseOrigin),
		"credentials":    boolean(&c.Credentials),
		"methods":        someOf(&c.Methods, parseCORSMethod),
		"headers":        someOf(&c.Headers, parseHeaderName),
		"expose_headers": listOf(&c.Expose, parseHeaderName),
		"max_age":        span(&c.MaxAge),
	}, `origins: ["https://app.example"]`)
	if c.Credentials && slices.Contains(c.Origins, "*") {
		found["credentials"].fail("credentials would let every site act as the signed-in user", "list the origins, or remove credentials")
	}
	return c
}

func parseCORSMethod(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) || text == "*" {
		return "", fmt.Errorf("%q is not a method: write one such as POST", text)
	}
	return strings.ToUpper(text), nil
}

// originPattern allows a * for the subdomains or for the port.
var originPattern = regexp.MustCompile(`^([a-z][a-z0-9+.-]*)://((?:\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5}|:\*)?/?$`)

// parseOrigin drops a final slash and a default port, which browsers never send.
func parseOrigin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	parts := originPattern.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || strings.Count(text, "*") > 1 {
		return "", fmt.Errorf("%q is not an origin: write a scheme and an ASCII host with no path, such as https://app.example or https://*.app.example", text)
	}
	scheme, host, port := parts[1], parts[2], parts[3]
	if scheme+port == "http:80" || scheme+port == "https:443" {
		port = ""
	}
	return scheme + "://" + host + port, nil
}
