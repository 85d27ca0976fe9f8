package lookup

import (
	"regexp"
	"slices"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store/storekey"
)

// longWord is long enough to be an API key or a session.
var longWord = regexp.MustCompile(`[\w+/=.~-]{20,}`)

// shortWord is the last word of a value, unless mask has hidden its middle.
var shortWord = regexp.MustCompile(`(^|\s)[^\s…]+$`)

// isCredential reports whether a part's values are secret, however short.
func isCredential(part config.KeyPart) bool {
	return part.Kind == config.KeyCookie || part.Kind == config.KeyHeader && part.Name == "Authorization"
}

// publicKinds are the parts of a key that hold no credential.
var publicKinds = []string{storekey.KindIP, storekey.KindUser, storekey.KindPath, storekey.KindGlobal, config.KeyClaim.String()}

// Label returns a stored key with the middle of each possible credential hidden, since
// dashboards end up on shared screens. The limit is nil if it is no longer in the policy.
func Label(l *rules.Limit, stored string) string {
	if l == nil || l.Key.Has(config.KeyGiven) {
		return mask(stored)
	}
	if slices.ContainsFunc(l.Key, isCredential) {
		return rewrite(stored, func(value string) string { return shortWord.ReplaceAllString(mask(value), "${1}…") })
	}
	return rewrite(stored, mask)
}

func mask(value string) string {
	return longWord.ReplaceAllStringFunc(value, func(word string) string { return word[:6] + "…" + word[len(word)-4:] })
}

// Loggable returns a stored key without the values that may be credentials, however short.
func Loggable(l *rules.Limit, stored string) string {
	if l == nil || l.Key.Has(config.KeyGiven) {
		return hidden
	}
	return rewrite(stored, func(string) string { return hidden })
}

const hidden = "(hidden)"

// rewrite replaces each value of a stored key that may be a credential.
func rewrite(stored string, replace func(string) string) string {
	var key []byte
	for kind, value := range storekey.KeyParts(stored) {
		if !slices.Contains(publicKinds, kind) {
			value = replace(value)
		}
		key = storekey.AppendKey(key, kind, value)
	}
	return string(key)
}
