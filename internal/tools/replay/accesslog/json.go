package accesslog

import (
	"cmp"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

var (
	errJSON      = errors.New("broken JSON")
	errNotAccess = errors.New("JSON, but not a request as Caddy or Traefik logs one")
)

func (p *Parser) parseJSON(line string) error {
	if !gjson.Valid(line) {
		return errJSON
	}
	var c caddyLine
	var t traefikLine
	for key, value := range gjson.Parse(line).ForEach {
		c.note(key.Str, value)
		t.note(key.Str, value)
		if name, isHeader := strings.CutPrefix(key.Str, "request_"); isHeader {
			p.setHeader(name, value.Str)
		}
	}
	switch {
	case t.method != "":
		return t.fill(&p.entry)
	// Caddy's other loggers describe requests too, which would then count twice.
	case c.request.IsObject() && (c.logger == "" || strings.HasPrefix(c.logger, "http.log.access")):
		return c.fill(p)
	}
	return errNotAccess
}

type caddyLine struct {
	ended, duration, request gjson.Result
	logger, user, status     string
}

func (c *caddyLine) note(key string, value gjson.Result) {
	switch key {
	case "ts":
		c.ended = value
	case "duration":
		c.duration = value
	case "request":
		c.request = value
	case "logger":
		c.logger = value.Str
	case "user_id":
		c.user = value.Str
	case "status":
		c.status = value.Raw
	}
}

func (c *caddyLine) fill(p *Parser) (err error) {
	e := &p.entry
	var client, peer, method, target string
	for key, value := range c.request.ForEach {
		switch key.Str {
		case "client_ip":
			client = value.Str
		case "remote_ip", "remote_addr":
			peer = value.Str
		case "method":
			method = value.Str
		case "uri":
			target = value.Str
		case "host":
			e.Host = value.Str
		case "headers":
			p.setCaddyHeaders(value)
		}
	}
	e.User = c.user
	e.At, err = c.began()
	return cmp.Or(err, e.setClient(cmp.Or(client, peer)), e.setRequest(method, target), e.setStatus(cmp.Or(c.status, "-")))
}

func (p *Parser) setCaddyHeaders(headers gjson.Result) {
	if len(p.Headers) == 0 {
		return
	}
	for name, values := range headers.ForEach {
		var lines []string
		for _, line := range values.ForEach {
			lines = append(lines, line.Str)
		}
		p.setHeader(name.Str, strings.Join(lines, "\n"))
	}
}

// began reads the default of seconds, and the settings of time_format and duration_format
// that leave no doubt of their meaning.
func (c *caddyLine) began() (at int64, err error) {
	const mostSeconds = 1e10
	if c.ended.Type == gjson.Number {
		seconds := c.ended.Num
		for range 3 { // milliseconds, microseconds or nanoseconds
			if seconds > mostSeconds {
				seconds /= 1000
			}
		}
		at = int64(math.Round(min(max(seconds, 0), mostSeconds) * 1e6))
	} else if at, err = parseTime(c.ended.Str, time.RFC3339, "2006-01-02T15:04:05Z0700", commonTime); err != nil {
		return 0, err
	}
	if length, err := time.ParseDuration(c.duration.Str); err == nil {
		return at - length.Microseconds(), nil
	}
	return at - int64(math.Round(min(max(c.duration.Num, 0), mostSeconds)*1e6)), nil
}

type traefikLine struct{ began, client, peer, user, method, host, target, status string }

func (t *traefikLine) note(key string, value gjson.Result) {
	switch key {
	case "StartUTC", "StartLocal":
		t.began = value.Str
	case "time": // when the line was written
		t.began = cmp.Or(t.began, value.Str)
	case "ClientHost":
		t.client = value.Str
	case "ClientAddr":
		t.peer = value.Str
	case "ClientUsername":
		t.user = value.Str
	case "RequestMethod":
		t.method = value.Str
	case "RequestHost":
		t.host = value.Str
	case "RequestPath":
		t.target = value.Str
	case "DownstreamStatus":
		t.status = value.Raw
	}
}

func (t *traefikLine) fill(e *Entry) (err error) {
	e.Host, e.User = orEmpty(t.host), orEmpty(t.user)
	if e.setClient(t.client) != nil { // it is copied from X-Forwarded-For, so it can be anything
		if err := e.setClient(t.peer); err != nil {
			return err
		}
	}
	e.At, err = parseTime(t.began, time.RFC3339)
	return cmp.Or(err, e.setRequest(t.method, t.target), e.setStatus(cmp.Or(t.status, "-")))
}
