package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/rules/fields"
	"github.com/weir/weir/internal/web"
)

// maxKeys bounds the keys that repeated cookies can make for one limit.
const maxKeys = 16

var globalKey = web.Key(config.KeyGlobal.String(), "")

// findKeys leaves in t.keys the keys that l counts the request under: one, or one for
// each repeated cookie. A part that the request lacks is replaced by its address.
func (t *Ticket) findKeys(l *Limit) (byAddress bool, err error) {
	t.keys = t.keys[:0]
	if len(l.Key) == 1 {
		switch l.Key[0].Kind { // the two commonest keys need no building
		case config.KeyIP:
			t.keys = append(t.keys, t.addressKey())
			return true, nil
		case config.KeyGlobal:
			t.keys = append(t.keys, globalKey)
			return false, nil
		}
	}
	return t.buildKeys(l, l.Key, t.buffer[:0])
}

func (t *Ticket) addressKey() string {
	if t.address == "" {
		t.address = web.AddressKey(t.Addr, t.engine.settings.IPv6Prefix)
	}
	return t.address
}

// buildKeys extends key by each of parts in turn.
func (t *Ticket) buildKeys(l *Limit, parts config.Key, key []byte) (byAddress bool, err error) {
	if len(parts) == 0 {
		if !slices.Contains(t.keys, string(key)) {
			t.keys = append(t.keys, string(key))
		}
		return false, nil
	}
	part := parts[0]
	values, err := t.values(make([]string, 0, 2), l, part)
	if err != nil {
		return false, err
	}
	if len(values) == 0 {
		_, err = t.buildKeys(l, parts[1:], web.AppendAddressKey(key, t.Addr, l.ipv6Prefix))
		return true, err
	}
	for _, value := range values {
		if len(t.keys) == maxKeys {
			return false, errTooManyCookies
		}
		if byAddress, err = t.buildKeys(l, parts[1:], l.appendPart(key, part.Kind, value)); err != nil {
			return false, err
		}
	}
	return byAddress, nil
}

const errTooManyCookies = BadRequest("The request repeats a cookie too many times.")

// values appends what the request has for one part: nothing, one value, or several cookies.
func (t *Ticket) values(values []string, l *Limit, part config.KeyPart) (_ []string, err error) {
	var value string
	switch part.Kind {
	case config.KeyCookie:
		return appendCookies(values, t.Header["Cookie"], part.Name)
	case config.KeyUser:
		value = t.User
	case config.KeyPath:
		value = t.readings().main
	case config.KeyHeader:
		for i, line := range t.header(part.Name) {
			if i > 0 && l.fold(line) != value {
				return nil, twoValues(part)
			}
			value = l.fold(line)
		}
	case config.KeyQuery, config.KeyField:
		value, err = t.field(l, part)
	case config.KeyIP, config.KeyGlobal, config.KeyGiven:
	}
	if value != "" {
		values = append(values, value)
	}
	return values, err
}

func twoValues(part config.KeyPart) error {
	return BadRequest(fmt.Sprintf("The request has two different values for %s.", part))
}

// field looks in the query for either kind, since many frameworks merge it with the body.
func (t *Ticket) field(l *Limit, part config.KeyPart) (value string, err error) {
	var found []fields.Field
	if part.Kind == config.KeyField && t.Body != nil {
		if t.body == nil && t.bodyErr == nil {
			t.body, t.bodyErr = fields.Read(t.Header, t.Body, t.engine.settings.Server.MaxInspectedBody)
		}
		if t.bodyErr != nil {
			return "", t.bodyErr
		}
		if found, err = t.body.Find(part.Name); err != nil {
			return "", fmt.Errorf("for %s, %w", part, err)
		}
	}
	if found, err = fields.AppendQuery(found, t.Query, part.Name); err != nil {
		return "", fmt.Errorf("for %s, %w", part, err)
	}
	exact := false
	for i, field := range found {
		if i > 0 && l.fold(field.Value) != value {
			return "", twoValues(part)
		}
		value, exact = l.fold(field.Value), exact || field.Exact
	}
	// An application may ignore a look-alike in the query, which must not buy a fresh allowance.
	if !exact && part.Kind == config.KeyQuery {
		return "", nil
	}
	return value, nil
}

// appendCookies reads values as applications do, without quotes or escapes.
func appendCookies(values, lines []string, wanted string) ([]string, error) {
	for _, line := range lines {
		for cookie := range strings.SplitSeq(line, ";") {
			name, value, _ := strings.Cut(cookie, "=")
			if strings.TrimSpace(name) != wanted {
				continue
			}
			if value = fields.Unescape(strings.Trim(value, "\" \t")); value != "" && !slices.Contains(values, value) {
				values = append(values, value)
			}
			if len(values) > maxKeys {
				return nil, errTooManyCookies
			}
		}
	}
	return values, nil
}
