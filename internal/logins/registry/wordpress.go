package registry

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const wordpressNames = "wordpress"

// What WordPress takes out of a name before it looks the name up, in its order.
var wordpressDrops = []*regexp.Regexp{
	regexp.MustCompile(`(?is)<script[^>]*>.*?</script>|<style[^>]*>.*?</style>`),
	regexp.MustCompile(`</?[a-zA-Z][^<>"']*>`),
	regexp.MustCompile(`%[[:xdigit:]]{2}`),
	regexp.MustCompile(`&.+?;`),
}

// wordpressLeftover is what WordPress might go on to take out, on a further pass.
var wordpressLeftover = regexp.MustCompile(`[<>;]|%[[:xdigit:]]{2}`)

// foldWordPress returns the name that WordPress looks up. It is not sure where that
// depends on the site's language or its database, as "ø" for "o" or "oe" does. Nobody
// needs to type such a name, since WordPress stores only ASCII ones; letters of other
// scripts, which plugins allow, are never taken for ASCII and pass.
func foldWordPress(name string) (folded string, sure bool) {
	sure = utf8.ValidString(name)
	for _, drop := range wordpressDrops {
		name = drop.ReplaceAllString(name, "")
	}
	folded = strings.Map(func(r rune) rune {
		switch {
		case unicode.In(r, unicode.Mn, unicode.Cf):
			return -1
		case r < utf8.RuneSelf:
			sure = sure && (unicode.IsPrint(r) || unicode.IsSpace(r))
		case !unicode.In(r, unicode.L, unicode.Mc) || unicode.In(r, unicode.Latin, unicode.Common):
			sure = false
		}
		return r
	}, norm.NFKD.String(name))
	return folded, sure && !wordpressLeftover.MatchString(folded)
}
