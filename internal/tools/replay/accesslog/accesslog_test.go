package accesslog_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/tools/replay/accesslog"
)

const (
	noon   = `[01/Mar/2026:12:00:00 +0000]`
	common = `192.0.2.1 - - ` + noon + ` "GET /a HTTP/1.1" 200 5`
)

// lines maps a line to its entry, as describe writes it, or to its error.
var lines = map[string]string{
	common: `12:00:00 192.0.2.1 GET /a 200`,
	`192.0.2.1 - ann [01/Mar/2026:14:30:59 +0230] "POST /a?b=c HTTP/2.0" 401 - "-" "curl/8"`:     `12:00:59 192.0.2.1 POST /a 401 query=b=c user=ann agent=curl/8`,
	`2001:db8::1 - - ` + noon + ` "GET /a HTTP/1.1" 200 5 "-" "x \"y\" \\" "198.51.100.1" 0.012`: `12:00:00 2001:db8::1 GET /a 200 agent=x "y" \ forwarded=198.51.100.1`,
	`shop.example:443 192.0.2.1 - - ` + noon + ` "GET /\x22\xC3\xA9 b HTTP/1.1" 400 5`:           `12:00:00 192.0.2.1 GET /"é b 400 host=shop.example:443`,
	`192.0.2.1 - 10.0.0.1 a [x] ` + noon + ` "GET /a HTTP/1.1" 401 5`:                            `12:00:00 192.0.2.1 GET /a 401 user=10.0.0.1 a [x]`,
	`192.0.2.1 identd "" ` + noon + ` "GET /a" 200 5`:                                            `12:00:00 192.0.2.1 GET /a 200`,
	`shop.example 203.0.113.9, 192.0.2.1 - - ` + noon + ` "OPTIONS * HTTP/1.0" 200 5`:            `12:00:00 192.0.2.1 OPTIONS * 200 host=shop.example`,
	`crawler.example - - ` + noon + ` "GET http://shop.example?q HTTP/1.1" 200 5`:                `12:00:00 crawler.example GET / 200 query=q host=shop.example`,
	`Mar  1 12:00:00 web nginx: ` + common:                                                       `12:00:00 192.0.2.1 GET /a 200`,
	`192.0.2.1 - - [2026-03-01T13:00:00.25+01:00] "GET /a HTTP/1.1" 200 5`:                       `12:00:00.25 192.0.2.1 GET /a 200`,
	common + ` "-" "cut sho`:                                   `12:00:00 192.0.2.1 GET /a 200`,
	common + ` "-" "-" 7 "web@file" "http://10.0.0.2:80" 12ms`: `12:00:00 192.0.2.1 GET /a 200`,

	`{"ts":1772366401.5,"logger":"http.log.access.log0","request":{"remote_ip":"10.0.0.1","client_ip":"192.0.2.1","method":"GET","host":"shop.example",` +
		`"uri":"/a?b\u0026c","headers":{"User-Agent":["a","b"],"X-Forwarded-For":["REDACTED"]}},"user_id":"ann","duration":1.25,"status":200}`: "12:00:00.25 192.0.2.1 GET /a 200 query=b&c host=shop.example user=ann agent=a\nb",
	`{"ts":"2026-03-01T12:00:01.000Z","request":{"remote_addr":"[2001:db8::1]:80","method":"GET","uri":"/a"},"duration":"500ms","status":204}`: `12:00:00.5 2001:db8::1 GET /a 204`,
	`{"ts":1772366400250,"request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/a"}}`:                                                       `12:00:00.25 192.0.2.1 GET /a 0`,

	`{"ClientAddr":"10.0.0.1:80","ClientHost":"203.0.113.9, 192.0.2.1","ClientUsername":"-","DownstreamStatus":404,"RequestHost":"shop.example",` +
		`"RequestMethod":"GET","RequestPath":"/a?b","StartUTC":"2026-03-01T12:00:00.5Z","request_User-Agent":"curl/8","time":"2026-03-01T12:00:09Z"}`: `12:00:00.5 192.0.2.1 GET /a 404 query=b host=shop.example agent=curl/8`,
	`{"ClientAddr":"192.0.2.1:80","ClientHost":"junk","RequestMethod":"GET","RequestPath":"/a","time":"2026-03-01T12:00:00Z"}`: `12:00:00 192.0.2.1 GET /a 0`,

	`h2 2026-03-01T12:00:09.000000Z app/shop/1 2001:db8::1:4711 10.0.0.2:80 0.001 8.9 0.000 200 200 5 6 "GET https://shop.example:443/a?b HTTP/2.0" "curl 8" ` +
		`- - arn:group "Root=1-a" "shop.example" "-" 0 2026-03-01T12:00:00.100000Z "forward" "-" "-" "new field"`: `12:00:00.1 2001:db8::1 GET /a 200 query=b host=shop.example:443 agent=curl 8`,
	`http 2026-03-01T12:00:09.000000Z app/shop/1 192.0.2.1:4711 - -1 -1 -1 460 - 5 0 "GET http://shop.example:80/ HTTP/1.1" "-" - -`: `12:00:09 192.0.2.1 GET / 460 host=shop.example:80`,

	`hello`: "not a known format",
	`192.0.2.1 - - ` + noon + ` "GET /a HTTP/1.1" 20`:                                                          "not a known format",
	`192.0.2.1 - - ` + noon + ` "GET /a HT`:                                                                    "not a known format",
	`192.0.2.1 - - ` + noon + ` "-" 408 0`:                                                                     "no method and path",
	`192.0.2.1 - - ` + noon + ` "\x16\x03 /" 400 0`:                                                            "no method and path",
	`192.0.2.999 - - ` + noon + ` "GET /a HTTP/1.1" 200 5`:                                                     "no readable client address",
	`192.0.2.1 - - [01/Mar/2026:12:60:00 +0000] "GET /a HTTP/1.1" 200 5`:                                       "no readable time",
	`192.0.2.1 - - [31/Feb/2026:12:00:00 +0000] "GET /a HTTP/1.1" 200 5`:                                       "no readable time",
	`192.0.2.1 - - [01/Mar/9999:12:00:00 +0000] "GET /a HTTP/1.1" 200 5`:                                       "no readable time",
	`{"ts":1772366400,"request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/a"`:                            "broken JSON, or an object that spans several lines",
	`{"ts":1772366400,"logger":"http.log.error","request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/"}}`: "JSON, but not a request under known names",
}

var headers = []string{"User-Agent", "X-Forwarded-For"}

// parse describes the last line of a log.
func parse(format, log string) string {
	parser, err := accesslog.NewParser(format, headers)
	if err != nil {
		return err.Error()
	}
	return parseWith(parser, log)
}

func parseWith(parser *accesslog.Parser, log string) string {
	found, err := readWith(parser, strings.NewReader(log))
	if err != nil || len(found) == 0 {
		return fmt.Sprint(err)
	}
	_, last, _ := strings.Cut(found[len(found)-1], ": ")
	return last
}

func describe(e *accesslog.Entry, err error) string {
	if err != nil {
		return err.Error()
	}
	client := e.Client
	if e.Addr.IsValid() {
		client = e.Addr.String()
	}
	text := fmt.Sprint(strings.TrimPrefix(time.UnixMicro(e.At).UTC().Format("2006-01-02 15:04:05.999999"), "2026-03-01 "), " ", client, " ", e.Method, " ", e.Path, " ", e.Status)
	for _, field := range [][2]string{{"query", e.Query}, {"host", e.Host}, {"user", e.User}, {"agent", e.Headers[0]}, {"forwarded", e.Headers[1]}} {
		if field[1] != "" {
			text += " " + field[0] + "=" + field[1]
		}
	}
	return text
}

func TestFormats(t *testing.T) {
	for line, want := range lines {
		if got := parse("", line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

// FuzzParse checks that no line leaves a trace in the reading of the next.
func FuzzParse(f *testing.F) {
	for _, set := range []map[string]string{lines, serverLines} {
		for line := range set {
			f.Add(line, common)
			f.Add(common, line)
		}
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		if strings.Contains(first, "#Fields:") || strings.Contains(first, " std") || !utf8.ValidString(first+second) || strings.HasPrefix(first, "BZh") || strings.HasPrefix(first, "P*M") {
			return // these do say how to read what follows
		}
		if got, want := parse("", first+"\nx\n"+second), parse("", "x\n"+second); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func read(log io.Reader) ([]string, error) { return readWith(builtin, log) }

// builtin serves many logs, as a replay's parser does.
var builtin, _ = accesslog.NewParser("", headers)

func readWith(parser *accesslog.Parser, log io.Reader) (found []string, err error) {
	err = parser.Read(log, func(line accesslog.Line) error {
		found = append(found, fmt.Sprint(line.Number, ": ", describe(line.Entry, line.Err)))
		return nil
	})
	return found, err
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a buffer cannot fail
	_ = w.Close()
	return packed.String()
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = common + "\n\nhello\n" + common + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"1: " + lines[common], "3: not a known format", "4: " + lines[common]}
	for name, saved := range map[string]string{
		"clean": clean, "no last newline": strings.TrimSpace(clean), "BOM": "\ufeff" + clean, "UTF-16": utf16, "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"appended with a BOM": common + "\n\nhello\n\ufeff" + common, "after copytruncate": strings.Repeat("\x00", 3*accesslog.MaxLine-20) + clean,
		"gzip": gzipped(clean), "gzip twice joined": gzipped(clean[:20]) + gzipped(clean[20:]),
	} {
		if got, err := read(iotest.HalfReader(strings.NewReader(saved))); !slices.Equal(got, want) || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAnOverlongLineCostsOnlyItself(t *testing.T) {
	got, err := read(strings.NewReader(common + strings.Repeat(" x", accesslog.MaxLine) + "\n" + common))
	if want := []string{"1: longer than 256 KiB", "2: " + lines[common]}; !slices.Equal(got, want) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

// FuzzRead checks that the lines do not depend on the pieces in which a log arrives.
func FuzzRead(f *testing.F) {
	for _, log := range []string{"", "a\r\n\r\rb\r", "\x00\x00" + common + "\n\n" + common, "\xff\xfea\x00", gzipped(common)} {
		f.Add(log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		whole, err := read(strings.NewReader(log))
		if pieces, _ := read(iotest.OneByteReader(strings.NewReader(log))); err == nil && !slices.Equal(whole, pieces) {
			t.Errorf("at once %q, but byte by byte %q", whole, pieces)
		}
	})
}
