package accesslog

import (
	"strconv"
	"strings"
	"time"
)

// parseCombined reads the common format and all that extend it:
//
//	[host] client ident user [time] "request" status bytes ["referer" "agent" ["x-forwarded-for"] ...]
//
// A line that is cut short after the status still tells of a request.
func (p *Parser) parseCombined(line string) (err error) {
	e := &p.entry
	quote := strings.Index(line, `] "`) // no user name holds this, since servers escape quotes
	bracket := strings.LastIndexByte(line[:max(quote, 0)], '[')
	if bracket < 1 {
		return errFormat
	}
	if e.At, err = p.hour.parse(line[bracket+1 : quote]); err != nil {
		return err
	}
	if err := e.setWho(line[:bracket-1]); err != nil {
		return err
	}
	rest := fields(line[quote+2:])
	if err := e.setRequestLine(rest.next()); err != nil {
		return err
	}
	if status := rest.next(); rest == "" || e.setStatus(status) != nil {
		return errStatus
	}
	if len(p.Headers) > 0 {
		rest.next() // bytes
		for _, name := range [...]string{"Referer", "User-Agent", "X-Forwarded-For"} {
			if !strings.HasPrefix(string(rest), `"`) {
				break
			}
			p.setHeader(name, rest.next())
		}
	}
	return nil
}

// setWho reads "[host] client ident user". It works outwards from the ident, which is
// nearly always a dash, because a client chooses its user name and can put spaces in it.
func (e *Entry) setWho(text string) error {
	before, user, found := strings.Cut(text, " - ")
	if !found {
		before, user = cutLastWord(text)
		before, _ = cutLastWord(before)
	}
	prefix, client := cutLastWord(before)
	for strings.HasSuffix(prefix, ",") {
		prefix, _ = cutLastWord(prefix)
		client = strings.TrimSpace(before[len(prefix):])
	}
	if !strings.Contains(prefix, " ") { // a longer prefix is syslog's or Docker's
		e.Host = orEmpty(prefix)
	}
	e.User = orEmpty(unescape(user))
	return e.setClient(client)
}

func cutLastWord(text string) (before, word string) {
	space := strings.LastIndexByte(text, ' ')
	return text[:max(space, 0)], text[space+1:]
}

// fields is the rest of a line whose fields are words, or text in double quotes.
type fields string

// next takes one field, which is empty at the line's end or if its quote is never closed.
func (f *fields) next() string {
	text := string(*f)
	if !strings.HasPrefix(text, `"`) {
		word, rest, _ := strings.Cut(text, " ")
		*f = fields(rest)
		return word
	}
	for end := 1; ; end++ {
		step := strings.IndexByte(text[end:], '"')
		if step < 0 {
			*f = ""
			return ""
		}
		end += step
		if backslashes := end - len(strings.TrimRight(text[:end], `\`)); backslashes%2 == 0 {
			*f = fields(strings.TrimPrefix(text[end+1:], " "))
			return unescape(text[1:end])
		}
	}
}

// unescape undoes nginx's \x22 and Apache's \".
func unescape(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for text != "" {
		c, rest := text[0], text[1:]
		if c == '\\' {
			if value, isRune, tail, err := strconv.UnquoteChar(text, '"'); err == nil && !isRune {
				c, rest = byte(value), tail
			}
		}
		plain, text = append(plain, c), rest
	}
	return string(plain)
}

// hourCache spares most lines a call of time.Parse, which would be a third of their cost.
type hourCache struct {
	hour, zone string
	start      int64
}

const (
	commonTime = "02/Jan/2006:15:04:05 -0700"
	hourEnd    = len("02/Jan/2006:15:")
	zoneStart  = len("02/Jan/2006:15:04:05")
)

func (c *hourCache) parse(text string) (int64, error) {
	var intoHour int64
	cacheable := len(text) == len(commonTime) && text[hourEnd-1] == ':' && text[hourEnd+2] == ':' && text[zoneStart] == ' '
	if cacheable {
		minutes, seconds := sexagesimal(text[hourEnd:]), sexagesimal(text[hourEnd+3:])
		intoHour, cacheable = (minutes*60+seconds)*1e6, minutes >= 0 && seconds >= 0
	}
	if cacheable && text[:hourEnd] == c.hour && text[zoneStart:] == c.zone {
		return c.start + intoHour, nil
	}
	at, err := parseTime(text, commonTime, time.RFC3339)
	if cacheable && err == nil {
		text = strings.Clone(text)
		*c = hourCache{text[:hourEnd], text[zoneStart:], at - intoHour}
	}
	return at, err
}

// sexagesimal reads two digits from 00 to 59, or returns -1.
func sexagesimal(text string) int64 {
	tens, ones := text[0]-'0', text[1]-'0'
	if tens > 5 || ones > 9 {
		return -1
	}
	return int64(tens*10 + ones)
}
