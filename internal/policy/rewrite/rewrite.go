// Package rewrite puts the addresses in an app's answers in the client's terms. Behind a
// stripped prefix or another host name, an app's redirects and cookies would lead astray.
package rewrite

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
)

// Prefix returns what strip_prefix took from sent to leave rest, in a plain form.
// The client's own spelling, such as //evil.example/../app, must not come back in a redirect.
func Prefix(route *config.Route, sent, rest string) string {
	prefix := sent // only if rest is the "/" that stands for nothing
	if cut, ok := strings.CutSuffix(sent, rest); ok {
		prefix = cut
	}
	if prefix == "" || slices.Contains(route.Paths, prefix) {
		return prefix
	}
	decoded, _ := url.PathUnescape(prefix) // the server has refused bad escapes
	segments := strings.Split(strings.ReplaceAll(decoded, `\`, "/"), "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	plain := url.URL{Path: path.Clean("/" + path.Join(segments...))}
	return strings.TrimSuffix(plain.EscapedPath(), "/")
}

// Answers rewrites the answers to one request.
type Answers struct {
	Route *config.Route
	// Prefix is what was stripped, and FullPrefix that with an outer proxy's before it, if there is one.
	Prefix, FullPrefix string
	// Host and ForwardedHost are the names by which the client knows the site. The second may be empty.
	Host, ForwardedHost string
}

// Rewrite changes the headers that send a browser somewhere or scope a cookie.
func (w *Answers) Rewrite(answer http.Header) {
	if !w.Route.RewriteRedirects {
		return
	}
	for _, name := range [...]string{"Location", "Content-Location"} {
		for i, value := range answer[name] {
			answer[name][i] = w.location(value)
		}
	}
	for i, value := range answer["Refresh"] { // 5; url=/home
		if delay, target, ok := strings.Cut(value, "="); ok {
			answer["Refresh"][i] = delay + "=" + w.location(target)
		}
	}
	for i, value := range answer["Set-Cookie"] {
		answer["Set-Cookie"][i] = w.cookie(value)
	}
}

// location leaves other sites' URLs and relative paths alone. It drops the upstream's own
// origin, so that the browser keeps the scheme and host that it used.
func (w *Answers) location(reference string) string {
	u, err := url.Parse(reference)
	if err != nil || u.Host == "" && !strings.HasPrefix(reference, "/") {
		return reference
	}
	origin, rest := "", reference
	if u.Host != "" {
		_, rest, _ = strings.Cut(reference, "//")
		rest = rest[strings.IndexAny(rest+"/", "/?#"):]
		switch {
		case strings.EqualFold(u.Host, w.Host) || strings.EqualFold(u.Host, w.ForwardedHost):
			origin = reference[:len(reference)-len(rest)]
		case !w.namesUpstream(u):
			return reference
		}
	}
	end := strings.IndexAny(rest+"?", "?#")
	public := w.path(cmp.Or(rest[:end], "/"))
	switch {
	case public == rest[:end] && origin+rest == reference, origin != "" && public == "/" && end == 0:
		return reference
	case origin == "" && (strings.HasPrefix(public, "//") || strings.HasPrefix(public, `/\`)):
		public = "/." + public // or a browser would read a host there
	}
	return origin + public + rest[end:]
}

func (w *Answers) namesUpstream(u *url.URL) bool {
	return slices.ContainsFunc(w.Route.Upstreams, func(upstream config.Upstream) bool {
		if upstream.Scheme == "unix" {
			upstream.Host = "localhost"
		}
		own := &url.URL{Scheme: upstream.Scheme, Host: upstream.Host}
		// An app may join its own Host to the scheme that X-Forwarded-Proto names.
		return strings.EqualFold(hostAndPort(u), hostAndPort(own)) || !w.Route.PreserveHost && strings.EqualFold(u.Host, own.Host)
	}) || strings.EqualFold(u.Host, w.Route.SetHeaders["Host"])
}

func hostAndPort(u *url.URL) string {
	if u.Scheme == "https" {
		return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80"))
}

// path returns the client's path for one of the upstream's. An app that knows its prefix,
// from X-Forwarded-Prefix or a setting of its own, has added it already.
func (w *Answers) path(own string) string {
	if rest, ok := cutSegments(own, w.Route.BasePath); ok && w.Route.BasePath != "" {
		return cmp.Or(w.Prefix+rest, "/")
	}
	_, prefixed := cutSegments(own, w.Prefix)
	if _, fullyPrefixed := cutSegments(own, cmp.Or(w.FullPrefix, w.Prefix)); prefixed || fullyPrefixed || w.Route.BasePath != "" {
		return own
	}
	return w.Prefix + own
}

// cutSegments is strings.CutPrefix for whole segments of a path.
func cutSegments(path, prefix string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, prefix)
	return rest, ok && (rest == "" || rest[0] == '/' || rest[0] == ';')
}

// cookie changes only Path and Domain, and keeps every other byte. Path=/ covers
// the prefix as it is, and a __Host- cookie must have it.
func (w *Answers) cookie(line string) string {
	if w.Prefix == "" && w.Route.BasePath == "" && w.Route.PreserveHost && w.Route.SetHeaders["Host"] == "" {
		return line
	}
	parts := strings.Split(line, ";")
	kept := parts[:1]
	for _, part := range parts[1:] {
		name, value, _ := strings.Cut(part, "=")
		switch attribute, value := strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value); {
		case attribute == "path" && len(value) > 1 && value[0] == '/':
			part = name + "=" + w.path(value)
		case attribute == "domain" && w.onlyUpstreamIn(value):
			continue
		}
		kept = append(kept, part)
	}
	return strings.Join(kept, ";")
}

// onlyUpstreamIn reports whether a cookie's domain covers the upstream and not the site, so that a browser would refuse it.
func (w *Answers) onlyUpstreamIn(domain string) bool {
	domain = "." + strings.ToLower(strings.TrimPrefix(domain, "."))
	covers := func(host string) bool {
		return strings.HasSuffix("."+strings.ToLower((&url.URL{Host: host}).Hostname()), domain)
	}
	return !covers(w.Host) && !covers(w.ForwardedHost) && (covers(w.Route.SetHeaders["Host"]) ||
		slices.ContainsFunc(w.Route.Upstreams, func(upstream config.Upstream) bool { return covers(upstream.Host) }))
}
