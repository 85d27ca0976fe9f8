package rules

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules/fields"
)

const errAmbiguousMethod = BadRequest("The body may stand for a method that takes other credentials. Send a small, uncompressed body without _method, or use that method itself.")

// hiddenMethods is what a POST's body asks to be taken for, in its _method field.
type hiddenMethods struct {
	read    bool
	unknown bool // the body cannot be inspected, so it may ask for any method
	names   []string
}

// mayHideMethod reports, without reading it, whether a framework might look for _method in the body.
func (r *Request) mayHideMethod() bool {
	if r.Body == nil || *r.Body == http.NoBody || !strings.EqualFold(r.Method, http.MethodPost) {
		return false
	}
	return r.isUntyped() || slices.ContainsFunc(r.Header["Content-Type"], func(line string) bool {
		line = strings.ToLower(line)
		// Laravel finds JSON's mark anywhere in the line.
		return strings.Contains(line, "/json") || strings.Contains(line, "+json") ||
			strings.Contains(line, "/x-www-form-urlencoded") || strings.Contains(line, "multipart/")
	})
}

func (r *Request) isUntyped() bool {
	return !slices.ContainsFunc(r.Header["Content-Type"], func(line string) bool { return line != "" })
}

// hiddenMethods reads the body, once. It is for requests that mayHideMethod.
// While the body is deferred, it asks for no method.
func (t *Ticket) hiddenMethods() *hiddenMethods {
	if !t.hidden.read && t.mayReadBody() {
		found, err := t.findMethodFields()
		t.hidden.read, t.hidden.unknown = true, err != nil && !errors.Is(err, fields.ErrNoFields)
		for _, field := range found {
			for _, name := range [...]string{field.Value, field.Short} {
				if name != "" {
					t.hidden.names = append(t.hidden.names, name)
				}
			}
		}
	}
	return &t.hidden
}

func (t *Ticket) findMethodFields() (_ []fields.Field, err error) {
	var body *fields.Body
	if t.isUntyped() { // Rails takes it for a form
		header := http.Header{
			"Content-Type":   {"application/x-www-form-urlencoded"},
			"Content-Length": t.Header["Content-Length"], "Content-Encoding": t.Header["Content-Encoding"],
		}
		body, err = fields.Read(header, t.Body, t.engine.settings.Server.MaxInspectedBody)
	} else {
		body, err = t.readBody()
	}
	if err != nil {
		return nil, err
	}
	return body.Find("_method")
}

// bodyMayName reports whether the body may ask for one of methods.
func (t *Ticket) bodyMayName(methods []string) bool {
	hidden := t.hiddenMethods()
	return hidden.unknown || slices.ContainsFunc(hidden.names, func(name string) bool { return takes(methods, name, strings.EqualFold) })
}

// bodyKeepsTo reports whether the body asks for nothing but methods.
func (t *Ticket) bodyKeepsTo(methods []string) bool {
	if methods == nil {
		return true
	}
	hidden := t.hiddenMethods()
	return !hidden.unknown && !slices.ContainsFunc(hidden.names, func(name string) bool { return !takes(methods, name, strings.EqualFold) })
}

// bodyMayChangeAuth reports, without reading it, whether the body may lead to a route that the
// credentials for plain do not satisfy. A route for every method hides those that it outranks.
func (t *Ticket) bodyMayChangeAuth(plain config.AuthMethods) bool {
	if !t.engine.hasAuth || !t.mayHideMethod() {
		return false
	}
	floor := t.literalRank(func(methods []string) bool { return methods == nil })
	return slices.ContainsFunc(t.routeHits, func(h hit) bool {
		wanted := t.engine.settings.Routes[h.id].Auth
		return wanted != 0 && (plain == 0 || plain&^wanted != 0) && h.rank >= floor && (h.Methods == nil || namesOtherMethod(h.Methods))
	})
}

// bodyVoidsExemptions reports whether l is for another method, and the request is exempt
// from it only as the POST that its body may deny being.
func (t *Ticket) bodyVoidsExemptions(l *Limit) bool {
	holds := func(e exemption) bool { return e.covers(&t.Request) && t.bodyKeepsTo(e.methods) }
	return namesOtherMethod(l.Match.Methods) && t.mayHideMethod() &&
		!slices.ContainsFunc(t.engine.exempt, holds) && !slices.ContainsFunc(l.exempt, holds)
}

func namesOtherMethod(methods []string) bool {
	return slices.ContainsFunc(methods, func(method string) bool { return method != http.MethodPost })
}
