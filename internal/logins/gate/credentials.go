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

// credentials are what a request holds, where every app would read the same.
type credentials struct {
	account, password, code string
	hasAccount              bool
}

// guess is what is being tried. With the same password, each new code is a new guess.
func (c credentials) guess() string {
	if c.code == "" {
		return c.password
	}
	return c.password + "\x00" + c.code
}

// maxFormFields is far below the 1,000 past which PHP drops a form's fields unread.
const maxFormFields = 200

const (
	errNoCredentials = rules.BadRequest("The login holds neither a name nor a password.")
	errNoName        = rules.BadRequest("The login names no account.")
	errRepeated      = rules.BadRequest("The name, the password or the code occurs more than once.")
	errMisplaced     = rules.BadRequest("The name, the password or the code is in a misspelt field, or in the wrong part of the request.")
	errNotString     = rules.BadRequest("The name and the password must be strings.")
	errNotURLEncoded = rules.BadRequest("This login takes only a URL-encoded form of at most 200 fields.")
	errUnclearName   = rules.BadRequest("The name could stand for several accounts. Type it without special characters.")
	errBadBasic      = rules.BadRequest("The Authorization header is repeated, or is not well-formed Basic.")
)

// readBody leaves the body of a request to be read again.
func (q *loginRequest) readBody() (*fields.Body, error) {
	if q.body == nil && q.bodyErr == nil {
		q.body, q.bodyErr = fields.Read(q.r.Header, &q.r.Body, q.gate.settings.Server.MaxInspectedBody)
	}
	return q.body, q.bodyErr
}

// readForm finds the credentials of a request to the password's path.
func (q *loginRequest) readForm() (sent credentials, err error) {
	form := q.Settings.Form
	body, err := q.readBody()
	if err != nil {
		return sent, err
	}
	if form.OnlyURLEncoded && q.r.ContentLength != 0 && !body.IsPlainForm(maxFormFields) {
		return sent, errNotURLEncoded
	}
	account, hasAccount, accountErr := readString(form.Account, q.r, body)
	password, hasPassword, passwordErr := readString(form.Password, q.r, body)
	code, codeErr := readCode(q.Settings.Code, q.r, body)
	sent = credentials{account.Value, password.Value, code, hasAccount}
	switch err := cmp.Or(accountErr, passwordErr, codeErr); {
	case err != nil:
		return sent, err
	case account.Short != "":
		return sent, errUnclearName
	case !hasAccount && hasPassword && (password.Value != "" || code == ""):
		return sent, errNoName
	case !hasAccount:
		return sent, errNoCredentials
	}
	return sent, nil
}

// readCode returns the one-time code that a request holds, or "". In JSON it may be a number.
func readCode(settings *config.LoginCode, r *http.Request, body *fields.Body) (code string, err error) {
	if settings == nil {
		return "", nil
	}
	for _, place := range settings.Fields {
		field, _, err := readOne(place, r, body)
		if err != nil {
			return "", err
		}
		if field.Value != "" && code != "" {
			return "", errRepeated
		}
		code += field.Value
	}
	return code, nil
}

func readString(place config.KeyPart, r *http.Request, body *fields.Body) (field fields.Field, present bool, err error) {
	if field, present, err = readOne(place, r, body); field.Bare {
		return field, false, errNotString
	}
	return field, present, err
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
	}
	return here[0], true, nil
}

// hasBasic reports whether some app could find Basic credentials in a request.
func hasBasic(header http.Header) bool {
	return slices.ContainsFunc(header["Authorization"], mayBeBasic)
}

// mayBeBasic is false only for a value that plainly has another scheme. Apps split the value
// at Unicode spaces or commas, fold its case by Unicode's rules, or search it for the word.
func mayBeBasic(value string) bool {
	const basic = "basic"
	scheme, _, _ := strings.Cut(value, " ")
	if strings.ContainsFunc(scheme, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' }) {
		return true
	}
	if scheme = strings.TrimLeft(scheme, "\t\"',"); len(scheme) >= len(basic) && strings.EqualFold(scheme[:len(basic)], basic) {
		return true
	}
	for end := len(basic); end < len(value); end++ {
		if (value[end] <= ' ' || value[end] > '~') && strings.EqualFold(value[end-len(basic):end], basic) {
			return true
		}
	}
	return false
}

// readBasic refuses whatever a lenient decoder could read and a strict one could not.
func readBasic(r *http.Request) (credentials, error) {
	account, password, ok := r.BasicAuth()
	if !ok || len(r.Header["Authorization"]) > 1 {
		return credentials{}, errBadBasic
	}
	return credentials{account: account, password: password}, nil
}

// showsForm reports a request for the form itself, which may suggest a name in its query.
func (q *loginRequest) showsForm() bool {
	if q.r.ContentLength != 0 || !isSafe(q.r.Method) && q.r.Method != http.MethodDelete {
		return false
	}
	return !q.mayHold(cmp.Or(q.Settings.Form.Password, q.Settings.Form.Account)) && !q.mayHoldCode()
}

// mayHold is false only if a field is certainly absent.
func (q *loginRequest) mayHold(place config.KeyPart) bool {
	body, err := q.readBody()
	if err != nil {
		return true
	}
	_, present, err := readOne(place, q.r, body)
	return present || err != nil
}

func (q *loginRequest) mayHoldCode() bool {
	return q.Settings.Code != nil && slices.ContainsFunc(q.Settings.Code.Fields, q.mayHold)
}

// signsOut reports the form with which Rails and Laravel end a session: a POST to the
// login's path that stands for a DELETE, and has room for a CSRF token and nothing more.
func (q *loginRequest) signsOut() bool {
	body, err := q.readBody()
	if err != nil || !body.IsPlainForm(2) || q.r.URL.RawQuery != "" {
		return false
	}
	methods, _ := body.Find("_method") // an error leaves none
	return len(methods) == 1 && strings.EqualFold(methods[0].Value, http.MethodDelete)
}
