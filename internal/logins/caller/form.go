package caller

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
)

// SendForm loads the login page for its cookies and hidden fields, and sends the credentials.
func (c *Caller) SendForm(ctx context.Context, form *config.LoginForm, account, password string, asJSON bool) (*evidence.Answer, error) {
	page := c.site.ResolveReference(&url.URL{Path: slices.Concat(form.Pages, form.Paths)[0]})
	at, text, err := c.load(ctx, page)
	if err != nil {
		return nil, err
	}
	c.readForm(form, at, text)

	target := *cmp.Or(c.action, c.site.ResolveReference(&url.URL{Path: form.Paths[0]}))
	r := &http.Request{Method: http.MethodPost, URL: &target, Header: http.Header{"Referer": {page.String()}}}
	if form.Methods != nil {
		r.Method = form.Methods[0]
	}
	values, query := url.Values{}, target.Query()
	maps.Copy(values, c.hidden)
	for place, value := range map[config.KeyPart]string{form.Account: account, form.Password: password} {
		switch place.Kind {
		case config.KeyHeader:
			r.Header.Set(place.Name, value)
		case config.KeyQuery:
			query.Set(place.Name, value)
		default:
			values.Set(place.Name, value)
		}
	}
	target.RawQuery = query.Encode()
	kind, body := "application/x-www-form-urlencoded", values.Encode()
	if asJSON {
		kind, body = "application/json", toJSON(values)
	}
	r.Header.Set("Content-Type", kind)
	return c.send(ctx, r, body)
}

// readForm notes the action and the hidden fields of the form that asks for the name.
func (c *Caller) readForm(form *config.LoginForm, at *url.URL, page string) {
	document, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return
	}
	for element := range document.Descendants() {
		if element.Type != html.ElementNode || element.Data != "form" {
			continue
		}
		hidden, asksName := url.Values{}, false
		for input := range element.Descendants() {
			asksName = asksName || attribute(input, "name") == form.Account.Name
			if attribute(input, "type") == "hidden" {
				hidden.Add(attribute(input, "name"), attribute(input, "value"))
			}
		}
		action, err := at.Parse(attribute(element, "action"))
		if asksName && err == nil && rules.NewMatcher(config.Match{Paths: form.Paths, Exact: true}).Literal(&rules.Request{Path: action.EscapedPath()}) {
			c.action, c.hidden = action, hidden
			return
		}
	}
	// Someone who is signed in is often shown no form, and the last one's CSRF token has been replaced.
	for field := range c.hidden {
		for name, value := range c.cookies {
			if strings.Contains(field, "csrf") && strings.Contains(name, "csrf") {
				c.hidden.Set(field, value)
			}
		}
	}
}

func attribute(element *html.Node, name string) string {
	if i := slices.IndexFunc(element.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return element.Attr[i].Val
	}
	return ""
}

// toJSON nests a field whose name is user.email or user[email].
func toJSON(values url.Values) string {
	root := map[string]any{}
	for name := range values {
		object, steps := root, strings.Split(strings.NewReplacer("[", ".", "]", "").Replace(name), ".")
		for _, step := range steps[:len(steps)-1] {
			inner, exists := object[step].(map[string]any)
			if !exists {
				inner = map[string]any{}
			}
			object[step], object = inner, inner
		}
		object[steps[len(steps)-1]] = values.Get(name)
	}
	text, _ := json.Marshal(root) // it holds only strings and maps
	return string(text)
}
