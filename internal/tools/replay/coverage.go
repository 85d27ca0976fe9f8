package replay

import (
	"slices"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/tools/replay/accesslog"
)

// coverage is what at least one line of the logs has.
type coverage struct {
	host, user, query, status bool
	headers                   map[string]bool
}

func (c *coverage) note(e *accesslog.Entry, headers []string) {
	c.host, c.user = c.host || e.Host != "", c.user || e.User != ""
	c.query, c.status = c.query || e.QueryLogged, c.status || e.Status != 0
	for i, name := range headers {
		if e.Headers[i] != "" && !c.headers[name] {
			c.headers[name] = true
		}
	}
}

func headersIn(match config.Match) (names []string) {
	for _, header := range match.Headers {
		names = append(names, header.Name)
	}
	return names
}

// headersOf names the request headers that a limit reads.
func headersOf(limit *config.Limit) []string {
	names := headersIn(limit.Match)
	for _, part := range limit.Key {
		if part.Kind == config.KeyHeader {
			names = append(names, part.Name)
		}
	}
	if limit.Key.Has(config.KeyCookie) {
		names = append(names, "Cookie")
	}
	return names
}

// skipReason says why a limit cannot be judged, or nothing if it can. Without its key, a
// limit would fall back to addresses, and the result would describe another policy.
func (c *coverage) skipReason(limit *config.Limit) string {
	needs := limit.Needs()
	switch {
	case needs&config.NeedsCaller != 0:
		return "only callers of the API give its key"
	case needs&config.NeedsBody != 0:
		return "its key is in the request's body, which logs do not hold"
	case limit.Key.Has(config.KeyClaim):
		return "its key is a claim of a token, which logs do not hold"
	case needs&config.NeedsResponseHeader != 0:
		return "its cost_header is a header of the response, which replay does not read"
	case needs&config.NeedsResponseBody != 0:
		return "its cost_from reads the response's body, which logs do not hold"
	case !limit.HasRate() && !slices.ContainsFunc(limit.Overrides, func(o config.Override) bool { return o.HasRate() }):
		return withoutRate(limit)
	case needs&config.NeedsUser != 0 && !c.user:
		return "no line of the logs names a user"
	case needs&config.NeedsHost != 0 && !c.host:
		return "no line of the logs names a host"
	case limit.Key.Has(config.KeyQuery) && !c.query:
		return "the logs leave out queries"
	case needs&config.NeedsStatus != 0 && !c.status:
		return "no line of the logs holds a status"
	}
	names := headersOf(limit)
	if missing := slices.IndexFunc(names, c.lacksHeader); missing >= 0 {
		return "no line of the logs holds the " + names[missing] + " header"
	}
	return ""
}

func withoutRate(limit *config.Limit) string {
	if limit.InFlight == 0 {
		return "it has no rate that applies without a tier, and logs do not show tiers"
	}
	settings := "in_flight"
	if limit.MaxWait > 0 {
		settings += ", max_wait"
	}
	if limit.FairBy != nil {
		settings += ", fair_by"
	}
	return "it has no rate, and logs do not show which requests would be in flight together (" + settings + ")"
}

func (c *coverage) lacksHeader(name string) bool {
	return !c.headers[name] && (name != "Host" || !c.host)
}

// caveats lists the parts of a judged limit that the logs say nothing of.
func (c *coverage) caveats(limit *config.Limit, general []config.Exemption) (notes []string) {
	if len(limit.Tiers) > 0 {
		notes = append(notes, "Logs do not show tiers, so every caller got the limit's own rate.")
	}
	if limit.Needs()&config.NeedsEnd != 0 {
		notes = append(notes, "Its in_flight is not judged, since logs do not show which requests would be in flight together.")
	}
	if limit.MaxWait > 0 {
		notes = append(notes, "Its max_wait is not judged: a request that would have waited counts as refused.")
	}
	if limit.FairBy != nil {
		notes = append(notes, "Its fair_by is not judged, since no request waits in a replay.")
	}
	if slices.ContainsFunc(slices.Concat(limit.Exempt, general), func(e config.Exemption) bool {
		return e.Hosts != nil && !c.host || e.Users != nil && !c.user || slices.ContainsFunc(headersIn(e.Match), c.lacksHeader)
	}) {
		notes = append(notes, "An exemption needs a host, user or header that the logs do not hold, so it freed nobody.")
	}
	return notes
}
