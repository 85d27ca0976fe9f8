package rules

import "strings"

// normalizeEmail gives one spelling to addresses that reach one mailbox: it folds case, and drops
// quotes, a +tag, a final dot, and the dots that Gmail ignores. Other text only has its case folded.
func normalizeEmail(text string) string {
	text = foldCase(strings.TrimSpace(text))
	at := strings.LastIndexByte(text, '@')
	if at <= 0 {
		return text
	}
	local, domain := strings.Trim(text[:at], `"`), strings.TrimSuffix(text[at+1:], ".")
	local, _, _ = strings.Cut(local, "+")
	if domain == "gmail.com" || domain == "googlemail.com" {
		local, domain = strings.ReplaceAll(local, ".", ""), "gmail.com"
	}
	return local + "@" + domain
}
