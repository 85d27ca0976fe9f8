package fields

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// AppendHeader appends each line of a header, whose name is in canonical form. CGI and its
// heirs turn punctuation into underscores, so X_Name is like X-Name.
func AppendHeader(found []Field, header http.Header, wanted string) []Field {
	for name, lines := range header {
		if len(name) == len(wanted) && (name == wanted || strings.EqualFold(asInCGI(name), asInCGI(wanted))) {
			for _, line := range lines {
				found = append(found, Field{Value: line, Exact: name == wanted})
			}
		}
	}
	return found
}

func asInCGI(name string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || 'a' <= r|0x20 && r|0x20 <= 'z' {
			return r
		}
		return '-'
	}, name)
}

// AppendCookies appends each value of a cookie as applications read it, without quotes or escapes.
func AppendCookies(found []Field, header http.Header, name string) []Field {
	wanted := newTarget(name)
	for _, line := range header["Cookie"] {
		for cookie := range strings.SplitSeq(line, ";") {
			sent, value, _ := strings.Cut(cookie, "=")
			if sent = strings.TrimSpace(sent); sent == name || wanted.compare(Unescape(sent)) != unlike {
				found = append(found, Field{Value: Unescape(unquoteCookie(strings.TrimSpace(value))), Exact: sent == name})
			}
		}
	}
	return found
}

// cookieEscape is what Python undoes between quotes: a byte in octal, or any one character.
var cookieEscape = regexp.MustCompile(`\\([0-3][0-7]{2}|.)`)

func unquoteCookie(value string) string {
	if strings.HasPrefix(value, `"`) && strings.Contains(value, `\`) {
		value = cookieEscape.ReplaceAllStringFunc(value, func(escape string) string {
			if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil && len(escape) == len(`\000`) {
				return string(rune(code))
			}
			return escape[1:]
		})
	}
	return strings.Trim(value, "\" \t")
}
