package gate

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/policy/rules/fields"
)

// credentials are a name and a password that every app would read in the same way.
type credentials struct{ account, password string }

// maxFormFields is far below the 1,000 past which PHP drops a form's fields unread.
const maxFormFields = 200

const (
	errNoCredentials = rules.BadRequest("The login holds neither a name nor a password.")
	errNoName        = rules.BadRequest("The login names no account.")
	errRepeated      = rules.BadRequest("The name or the password occurs more than once.")
	errMisplaced     = rules.BadRequest("The name or the password is in a misspelt field, or in the wrong part of the request.")
	errNotString     = rules.BadRequest("The name and the password must be strings.")
	errNotURLEncoded = rules.BadRequest("This login takes only a URL-encoded form of at most 200 fields.")
	errUnclearName   = rules.BadRequest("The name could stand for several accounts. Type it without special characters.")
	errBadBasic      = rules.BadRequest("The Authorization header is repeated, or is not well-formed Basic.")
)

// readForm finds the credentials of a request, and leaves its body to be read again.
func readForm(form *config.LoginForm, r *http.Request, maxBody int64) (credentials, error) {
	body, err := fields.Read(r.Header, &r.Body, maxBody)
	if err != nil {
		return credentials{}, err
	}
	if form.OnlyURLEncoded && r.ContentLength != 0 && !body.IsPlainForm(maxFormFields) {
		return credentials{}, errNotURLEncoded
	}
	account, named, err := readOne(form.Account, r, body)
	if err != nil {
		return credentials{}, err
	}
	password, hasPassword, err := readOne(form.Password, r, body)
	switch {
	case err != nil:
		return credentials{}, err
	case !named && hasPassword:
		return credentials{}, errNoName
	case !named:
		return credentials{}, errNoCredentials
	case account.Short != "":
		return credentials{}, errUnclearName
	}
	return credentials{account.Value, password.Value}, nil
}

// readOne returns the one value at a place. Many frameworks merge the query with the
// body, and some read only one of them, so a value in the other is an error too.
func readOne(place config.KeyPart, r *http.Request, body *fields.Body) (field fields.Field, present bool, err error) {
	if place.Name == "" {
		return field, false, nil
	}
	var here, elsewhere []fields.Field
	if place.Kind == config.KeyHeader {
		here = fields.AppendHeader(nil, r.Header, place.Name)
	} else {
		if here, err = body.Find(place.Name); err != nil {
			return field, false, err
		}
		if elsewhere, err = fields.AppendQuery(nil, r.URL.RawQuery, place.Name); err != nil {
			return field, false, err
		}
		if place.Kind == config.KeyQuery {
			here, elsewhere = elsewhere, here
		}
	}
	switch count := len(here) + len(elsewhere); {
	case count == 0:
		return field, false, nil
	case count > 1:
		return field, false, errRepeated
	case len(elsewhere) > 0 || !here[0].Exact:
		return field, false, errMisplaced
	case here[0].Bare:
		return field, false, errNotString
	}
	return here[0], true, nil
}

// hasBasic reports whether some app could find Basic credentials in a request.
func hasBasic(header http.Header) bool {
	const scheme = "basic"
	return slices.ContainsFunc(header["Authorization"], func(line string) bool {
		return len(line) >= len(scheme) && strings.EqualFold(line[:len(scheme)], scheme)
	})
}

// readBasic refuses whatever a lenient decoder could read and a strict one could not.
func readBasic(r *http.Request) (credentials, error) {
	account, password, ok := r.BasicAuth()
	if !ok || len(r.Header["Authorization"]) > 1 {
		return credentials{}, errBadBasic
	}
	return credentials{account, password}, nil
}

// showsForm reports a request for the form itself, which may suggest a name in its query.
func showsForm(form *config.LoginForm, r *http.Request) bool {
	if r.ContentLength != 0 || !isSafe(r.Method) && r.Method != http.MethodDelete {
		return false
	}
	place := cmp.Or(form.Password, form.Account)
	_, present, err := readOne(place, r, &fields.Body{})
	return !present && err == nil
}

// mayHoldLogin is false only if the name or the password is certainly absent.
func mayHoldLogin(form *config.LoginForm, r *http.Request, maxBody int64) bool {
	body, err := fields.Read(r.Header, &r.Body, maxBody)
	mayHold := func(place config.KeyPart) bool {
		_, present, err := readOne(place, r, body)
		return present || err != nil
	}
	return err != nil || mayHold(form.Account) && mayHold(cmp.Or(form.Password, form.Account))
}

// signsOut reports the form with which Rails and Laravel end a session: a POST to the
// login's path that stands for a DELETE, and has room for a CSRF token and nothing more.
func signsOut(r *http.Request, maxBody int64) bool {
	body, err := fields.Read(r.Header, &r.Body, maxBody)
	if err != nil || !body.IsPlainForm(2) || r.URL.RawQuery != "" {
		return false
	}
	methods, _ := body.Find("_method") // an error leaves none
	return len(methods) == 1 && strings.EqualFold(methods[0].Value, http.MethodDelete)
}
