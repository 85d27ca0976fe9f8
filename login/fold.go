package login

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold returns the name under which strangers' attempts at an account are counted.
// It is wider than any app's own rule should be: two accounts that fold together only
// share a budget, while one account under two names would have two.
func (g *Guard) Fold(account string) string {
	if g.fold != nil {
		account = g.fold(account)
	}
	if strings.ContainsFunc(account, func(r rune) bool { return r >= utf8.RuneSelf }) {
		account = norm.NFKD.String(cases.Fold().String(norm.NFKD.String(account)))
		return norm.NFKC.String(strings.Map(foldRune, account))
	}
	return strings.Map(foldRune, account)
}

// foldRune drops what cannot be seen. Going through upper case, and dropping the dot
// above, brings the Turkish dotted and dotless letters to i.
func foldRune(r rune) rune {
	const dotAbove = '\u0307'
	switch {
	case r <= ' ' || r == unicode.MaxASCII || r == dotAbove:
		return -1
	case r > unicode.MaxASCII && unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
		return -1
	}
	return unicode.ToLower(unicode.ToUpper(r))
}
