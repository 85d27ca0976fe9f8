package config

import "strings"

// otherProducts explains the fields that people bring from other proxies and limiters.
// They are not misspellings, so they get no guess at a similar name.
var otherProducts = byEachName(map[string]string{
	"acme letsencrypt autocert":          "Weir does not obtain certificates; get one with an ACME client and name its files in tls, which are reloaded when they change",
	"cache caching":                      "Weir does not cache answers; put a cache before it or behind it",
	"compress compression gzip":          "Weir does not compress answers; it passes on what the upstream sends",
	"rewrite rewrites redirect regex":    "Weir has no rewrites, redirects or regular expressions; a route can remove its path with strip_prefix, and add one in its upstream's URL",
	"root static":                        "Weir serves no files; route to a server that does",
	"retry retries":                      "there is no setting for retries; with a list of upstreams, Weir tries another whenever a request cannot have been acted on",
	"weight weights sticky affinity":     "Weir has no weights or sticky sessions; each request goes to the least busy upstream",
	"oidc oauth oauth2 ldap saml":        "Weir does not sign people in; it checks API keys, and the JWTs that your identity provider issues (auth.jwt)",
	"geo geoip country countries":        "Weir does not know countries; list address ranges under deny",
	"waf plugins middlewares middleware": "Weir has no plug-ins or firewall rules",
	"tracing otel":                       "Weir exports no traces; it passes trace headers on, and logs the trace id",
	"allow allowlist whitelist":          "Weir has no list of the only clients allowed; exempt frees callers from limits, and deny refuses them",
	"delay nodelay":                      "a request over the limit is refused at once, unless the limit has max_wait",
	"zone":                               "a limit's counts belong to its name, and memory_cap bounds them",
})

func byEachName(hints map[string]string) map[string]string {
	each := map[string]string{}
	for names, hint := range hints {
		for name := range strings.FieldsSeq(names) {
			each[name] = hint
		}
	}
	return each
}
