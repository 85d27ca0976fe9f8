package rules

import (
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules/fields"
)

// Request is what a front end knows of a request. Its Path must not change once it has been matched.
type Request struct {
	Method string
	Host   string // as sent, with any port
	Path   string // as sent, still escaped, without the query
	Query  string // as sent, without the "?"
	Header http.Header
	Addr   netip.Addr // the client's, past any trusted proxies

	// Body points at the body, which is replaced by an equal one if a rule has to read it.
	Body *io.ReadCloser
	// Multiplexed marks HTTP/2, whose client is seen to leave while its body is unread, and may wait for the answer before it sends more.
	Multiplexed bool
	// Lacks is what this front end cannot supply. Limits that need any of it do not apply.
	Lacks config.Needs

	// User and Tier are the verified identity, if any.
	User, Tier string
	Claims     map[string]string // of its token: those that limits are keyed by
	// AuthErr is why authentication failed. AuthFailed narrows the limits to those that are keyed by address.
	AuthErr    error
	AuthFailed bool

	path           readings
	overriding     []fields.Field
	overridesKnown bool
}

func (r *Request) readings() *readings {
	if r.path.main == "" {
		r.path = readPath(r.Path)
	}
	return &r.path
}

// contentLength returns the body's stated length, or -1.
func (r *Request) contentLength() int64 {
	length, err := strconv.ParseInt(r.Header.Get("Content-Length"), 10, 64)
	if err != nil {
		return -1
	}
	return length
}

// hostname is Host without its port, brackets, final dot or capitals.
func (r *Request) hostname() string {
	host := r.Host
	if inner, bracketed := strings.CutPrefix(host, "["); bracketed {
		host, _, _ = strings.Cut(inner, "]")
	} else {
		host, _, _ = strings.Cut(host, ":")
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func (r *Request) appendHeader(found []fields.Field, name string) []fields.Field {
	if name == "Host" {
		return append(found, fields.Field{Value: r.hostname(), Exact: true})
	}
	return fields.AppendHeader(found, r.Header, name)
}

// maxOverrides is fewer than package fields keeps, so no method hides among those that it drops.
const maxOverrides = 16

const errManyMethods = BadRequest("The request overrides its method too many times.")

// overrides returns the methods that a POST asks to be taken for, as many frameworks let it.
func (r *Request) overrides() []fields.Field {
	if !r.overridesKnown && strings.EqualFold(r.Method, http.MethodPost) {
		r.overridesKnown = true
		r.overriding, _ = fields.AppendQuery(nil, r.Query, "_method") // a list there is no method
		for _, name := range [...]string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"} {
			r.overriding = fields.AppendHeader(r.overriding, r.Header, name)
		}
	}
	return r.overriding
}

// BadRequest is a request that cannot be judged. Its text is for the client, and
// quotes nothing from the request.
type BadRequest string

func (e BadRequest) Error() string { return string(e) }

// ErrNoRoute is a request that no route matches.
var ErrNoRoute = errors.New("no route matches the request")

const errAmbiguousPath = BadRequest("The path can be read in ways that lead to different places. Send it without dot segments or encoded separators.")
