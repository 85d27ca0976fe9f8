package rules

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/internal/store/storekey"
)

// maxKeys bounds the keys that repeated cookies can make for one limit.
const maxKeys = 16

var globalKey = storekey.Key(config.KeyGlobal.String(), "")

// findKeys leaves in t.keys what parts come to for the request: one key, or one for
// each value that an application may see. A part that the request lacks is replaced by its address.
func (t *Ticket) findKeys(l *Limit, parts config.Key) error {
	t.keys = t.keys[:0]
	if len(parts) == 1 {
		switch parts[0].Kind { // the two commonest keys need no building
		case config.KeyIP:
			t.keys = append(t.keys, t.addressKey())
			return nil
		case config.KeyGlobal:
			t.keys = append(t.keys, globalKey)
			return nil
		}
	}
	return t.buildKeys(l, parts, t.buffer[:0])
}

func (t *Ticket) addressKey() string {
	if t.address == "" {
		t.address = storekey.AddressKey(t.Addr, t.engine.settings.IPv6Prefix)
	}
	return t.address
}

// buildKeys extends key by each of parts in turn.
func (t *Ticket) buildKeys(l *Limit, parts config.Key, key []byte) error {
	if len(parts) == 0 {
		if !slices.Contains(t.keys, string(key)) {
			t.keys = append(t.keys, string(key))
		}
		return nil
	}
	part := parts[0]
	values, lacking, err := t.values(make([]string, 0, 2), l, part)
	if err == nil && lacking {
		err = t.buildKeys(l, parts[1:], storekey.AppendAddressKey(key, t.Addr, l.ipv6Prefix))
	}
	if err != nil {
		return err
	}
	for _, value := range values {
		if len(t.keys) >= maxKeys {
			return errTooManyCookies
		}
		if err := t.buildKeys(l, parts[1:], l.appendPart(key, part, value)); err != nil {
			return err
		}
	}
	return nil
}

const errTooManyCookies = BadRequest("The request repeats a cookie too many times.")

// values appends what an application may take for one part. With lacking, it may also find nothing:
// a name that is only like the wanted one must buy no fresh allowance where it is ignored.
func (t *Ticket) values(values []string, l *Limit, part config.KeyPart) (_ []string, lacking bool, err error) {
	found, err := t.find(make([]fields.Field, 0, 2), part)
	lacking = true
	for _, field := range found {
		value := l.fold(part, field.Value)
		if part.Kind != config.KeyCookie && value != l.fold(part, found[0].Value) {
			return nil, false, BadRequest(fmt.Sprintf("The request has two different values for %s.", part))
		}
		// Decoders of bodies commonly ignore case, so clients do send look-alikes there.
		lacking = lacking && (value == "" || !field.Exact && part.Kind != config.KeyField)
		for _, value := range [...]string{value, l.fold(part, field.Short)} {
			if value != "" && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		if len(values) > maxKeys {
			return nil, false, errTooManyCookies
		}
	}
	return values, lacking, err
}

// find appends each place where the request has a part.
func (t *Ticket) find(found []fields.Field, part config.KeyPart) (_ []fields.Field, err error) {
	switch part.Kind {
	case config.KeyUser:
		found = append(found, fields.Field{Value: t.User, Exact: true})
	case config.KeyClaim:
		found = append(found, fields.Field{Value: t.Claims[part.Name], Exact: true})
	case config.KeyPath:
		if t.readings().tooMixed {
			return nil, errAmbiguousPath
		}
		found = append(found, fields.Field{Value: t.path.main, Exact: true})
	case config.KeyHeader:
		found = t.appendHeader(found, part.Name)
	case config.KeyCookie:
		found = fields.AppendCookies(found, t.Header, part.Name)
	case config.KeyField:
		if found, err = t.findInBody(part); err != nil {
			return nil, err
		}
		fallthrough // many frameworks merge the query with the body
	case config.KeyQuery:
		if found, err = fields.AppendQuery(found, t.Query, part.Name); err != nil {
			return nil, fmt.Errorf("for %s, %w", part, err)
		}
	case config.KeyIP, config.KeyGlobal, config.KeyGiven:
	}
	return found, nil
}

// errBodyDeferred is what reading the body gives until the request has been screened.
var errBodyDeferred = errors.New("the body has not been read yet")

// mayReadBody reports whether the body may be read now. If not, it notes that a rule wants it.
func (t *Ticket) mayReadBody() bool {
	t.wantsBody = t.wantsBody || t.defersBody
	return !t.defersBody
}

func (t *Ticket) readBody() (*fields.Body, error) {
	if t.body == nil && t.bodyErr == nil {
		if *t.Body != http.NoBody && !t.mayReadBody() {
			return nil, errBodyDeferred
		}
		t.body, t.bodyErr = fields.Read(t.Header, t.Body, t.engine.settings.Server.MaxInspectedBody)
	}
	return t.body, t.bodyErr
}

func (t *Ticket) findInBody(part config.KeyPart) ([]fields.Field, error) {
	if t.Body == nil {
		return nil, nil
	}
	body, err := t.readBody()
	if err != nil {
		return nil, err
	}
	found, err := body.Find(part.Name)
	if err != nil {
		return nil, fmt.Errorf("for %s, %w", part, err)
	}
	return found, nil
}
