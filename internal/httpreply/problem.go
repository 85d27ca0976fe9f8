// Package httpreply writes what every HTTP front end answers: the RateLimit headers, and the
// problems and pages that refuse a request.
package httpreply

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/httpreply/page"
	"github.com/weir/weir/internal/store"
)

// ProblemJSON is the media type of Problem.JSON.
const ProblemJSON = "application/problem+json"

const problemTypes = "https://iana.org/assignments/http-problem-types#"

// Problem is an answer that says why a request was not served (RFC 9457).
type Problem struct {
	Status int
	// Detail is a sentence for the client. It may be empty.
	Detail string
	// Limits names the limits that refused, the deciding one first.
	Limits []string
	// RetryAfter is stated where it is positive, and with every 429 and 503.
	RetryAfter time.Duration
	// Quota, if it is set, is sent along with Retry-After.
	Quota *Quota
	// SiteHasCORS leaves it to the site's own middleware to say which origins may read the answer.
	SiteHasCORS bool
	// ForLLM adds to the JSON the member "error", from which clients of LLM APIs take their
	// message. A request from OpenAI's or Anthropic's own SDK always gets it.
	ForLLM bool
}

// Error answers with a problem that has only a status and a sentence.
func Error(w http.ResponseWriter, r *http.Request, status int, detail string) {
	Problem{Status: status, Detail: detail}.Write(w, r)
}

// Refusal returns the 429 for a batch that was not admitted.
func Refusal(ops []store.Op) Problem {
	return RefusalOf(appendUsages(make([]Usage, 0, 4), ops), nil)
}

// RefusalOf returns the 429 for usages. It appends the limits' names to names.
func RefusalOf(usages []Usage, names []string) Problem {
	p := Problem{Status: http.StatusTooManyRequests}
	decider := strictest(usages, "")
	if decider == nil {
		return p
	}
	names = append(names, decider.Name)
	for i := range usages {
		if u := &usages[i]; !u.Allowed && !slices.Contains(names, u.Name) {
			names = append(names, u.Name)
		}
	}
	p.Limits, p.RetryAfter = names, decider.RetryAfter()
	if decider.Window == 0 {
		p.Detail = "Too many requests are in progress at once."
	}
	return p
}

// Failure returns the answer for an error from store.Apply: 400 for a cost that can
// never fit, and otherwise 503. It tells nothing of the store's insides.
func Failure(err error) Problem {
	p := Problem{Status: http.StatusServiceUnavailable, Detail: "The rate limit cannot be checked at the moment."}
	if cause, ok := errors.AsType[*store.LimitError](err); ok {
		p.Limits, p.RetryAfter = []string{cause.Name}, cause.Wait
	}
	switch {
	case errors.Is(err, store.ErrCost):
		p.Status, p.Detail = http.StatusBadRequest, "The request's cost can never fit the rate limit."
	case errors.Is(err, store.ErrFull):
		p.Detail = "The rate limit has no room for a new caller at the moment."
	}
	return p
}

// Seconds is the value of Retry-After, or 0 if the problem has none.
func (p Problem) Seconds() int64 {
	if p.RetryAfter > 0 || p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		return max(1, store.Seconds(p.RetryAfter))
	}
	return 0
}

// Write answers r: with a short page for a browser, and otherwise with JSON.
func (p Problem) Write(w http.ResponseWriter, r *http.Request) {
	if !WantsPage(r) {
		p.WriteJSON(w, r)
		return
	}
	p.SetHeaders(w.Header(), r)
	p.writePage(w, r)
}

// WriteJSON answers r with JSON, whoever asks.
func (p Problem) WriteJSON(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	p.SetHeaders(h, r)
	h["Content-Type"] = problemType
	if p.ForLLM = p.ForLLM || isFromSDK(r); p.ForLLM && p.RetryAfter > 0 {
		h.Set("Retry-After-Ms", strconv.FormatInt(milliseconds(p.RetryAfter), 10))
		if p.RetryAfter > longestSDKWait {
			h.Set("X-Should-Retry", "false")
		}
	}
	w.WriteHeader(p.Status)
	body := bodies.Get().(*[512]byte)
	_, _ = w.Write(p.appendJSON(body[:0])) // a client that has gone cannot be told
	bodies.Put(body)
}

var bodies = sync.Pool{New: func() any { return new([512]byte) }}

// Header values that every answer shares. They have no spare capacity, so adding to one copies it.
var (
	problemType = []string{ProblemJSON}
	noStore     = []string{"no-store"}
)

// SetHeaders sets the headers that do not describe a body. In front of a site, whose CORS
// headers cannot reach a refusal, a script of any origin may read an answer that asks it
// to wait, unless it sent credentials.
func (p Problem) SetHeaders(h http.Header, r *http.Request) {
	seconds := p.Seconds()
	if seconds == 0 {
		h["Cache-Control"] = noStore
		return
	}
	own := struct { // one allocation
		quota Quota
		wait  [1]string
	}{wait: [1]string{strconv.FormatInt(seconds, 10)}}
	if p.Quota != nil {
		own.quota = *p.Quota
		own.quota.moveTo(h)
	}
	h["Cache-Control"], h["Retry-After"] = noStore, own.wait[:]
	if expose(h, r) && !p.SiteHasCORS && h.Get("Access-Control-Allow-Origin") == "" && h["Access-Control-Allow-Credentials"] == nil {
		h.Set("Access-Control-Allow-Origin", "*")
	}
}

// WantsPage reports whether r is a browser's request for a document. Browsers put
// HTML first, whereas API clients that accept it list it later.
func WantsPage(r *http.Request) bool {
	accept := r.Header["Accept"]
	return len(accept) > 0 && strings.HasPrefix(accept[0], "text/html") && !strings.Contains(accept[0], "json")
}

// JSON returns the body.
func (p Problem) JSON() []byte { return p.appendJSON(make([]byte, 0, 256)) }

// appendJSON works by hand, since a flood is mostly refusals.
func (p Problem) appendJSON(body []byte) []byte {
	body = append(body, '{')
	switch {
	case len(p.Limits) > 0 && p.Status == http.StatusTooManyRequests:
		body = append(body, `"type":"`+problemTypes+`quota-exceeded","title":"Too Many Requests","status":429`...)
	case len(p.Limits) > 0 && p.Status == http.StatusServiceUnavailable:
		body = append(body, `"type":"`+problemTypes+`temporary-reduced-capacity",`...)
		fallthrough
	default:
		body = append(append(body, `"title":"`...), http.StatusText(p.Status)...)
		body = strconv.AppendInt(append(body, `","status":`...), int64(p.Status), 10)
	}
	if p.Detail != "" {
		body = appendJSONString(append(body, `,"detail":`...), p.Detail)
	}
	if len(p.Limits) > 0 {
		body = appendJSONString(append(body, `,"limit":`...), p.Limits[0])
		body = append(body, `,"violated-policies":[`...)
		for _, name := range p.Limits {
			body = append(appendJSONString(body, name), ',')
		}
		body[len(body)-1] = ']'
	}
	if seconds := p.Seconds(); seconds > 0 {
		body = strconv.AppendInt(append(body, `,"retry_after":`...), seconds, 10)
	}
	if p.ForLLM {
		body = p.appendSDKError(body)
	}
	return append(body, "}\n"...)
}

func appendJSONString(body []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' {
			quoted, _ := json.Marshal(strings.Clone(s)) // a string always marshals
			return append(body, quoted...)
		}
	}
	return append(append(append(body, '"'), s...), '"')
}

// writePage counts any wait down.
func (p Problem) writePage(w http.ResponseWriter, r *http.Request) {
	heading, reason := http.StatusText(p.Status), strings.Clone(p.Detail) // or all of p would escape to the heap
	if reason == "" && len(p.Limits) > 0 {
		reason = "You have reached the limit “" + p.Limits[0] + "”."
	}
	layout, body := page.Plain, "<h1>"+heading+"</h1><p>"+html.EscapeString(reason)+"</p>"
	if seconds := p.Seconds(); seconds > 0 {
		layout, body = page.Waiting, body+page.Countdown("Please try again in", seconds, WaitInWords(seconds))
	}
	layout.Serve(w, p.Status, heading, body+backLink(r))
}

// backLink leads to the page of this site from which a form was sent, if there is one.
func backLink(r *http.Request) string {
	from, err := url.Parse(r.Referer())
	if err != nil || r.Method == http.MethodGet || r.Method == http.MethodHead || from.Host == "" || from.Host != r.Host {
		return ""
	}
	target := from.RequestURI() // escapes any backslash in the path
	if strings.HasPrefix(target, "//") {
		return ""
	}
	return `<a class="button quiet" id="back" href="` + html.EscapeString(target) + `">Go back</a>`
}

// WaitInWords rounds a wait up to what a person would say, such as "3 minutes".
func WaitInWords(seconds int64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch {
	case seconds == 1:
		return "1 second"
	case seconds < 2*minute:
		return fmt.Sprintf("%d seconds", seconds)
	case seconds < 2*hour:
		return fmt.Sprintf("%d minutes", (seconds+minute-1)/minute)
	case seconds < 2*day:
		return fmt.Sprintf("%d hours", (seconds+hour-1)/hour)
	}
	return fmt.Sprintf("%d days", (seconds+day-1)/day)
}
