package replay

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store/storekey"
	"github.com/weir/weir/internal/tools/replay/accesslog"
	"github.com/weir/weir/internal/tools/replay/timesort"
)

const (
	maxExamples   = 5
	excerptLength = 100
)

// loader reads the logs into the sorter, and learns what they hold.
type loader struct {
	settings *config.Settings
	format   string // the user's, if any
	parser   *accesslog.Parser
	clients  *clientResolver
	layout   layout
	sorter   timesort.Sorter
	record   []byte

	logs              []LogSummary
	requests, skipped int64
	first, last       int64
	examples          []SkippedLine
	coverage          coverage
}

func newLoader(settings *config.Settings, format string) (in *loader, err error) {
	in = &loader{settings: settings, format: format, layout: layoutFor(settings), coverage: coverage{headers: map[string]bool{}}}
	headers := in.layout.headers
	if len(settings.TrustedProxies) > 0 && !slices.Contains(headers, settings.ClientHeader) {
		headers = append(slices.Clip(headers), settings.ClientHeader)
	}
	in.clients = newClientResolver(settings, slices.Index(headers, settings.ClientHeader))
	in.parser, err = accesslog.NewParser(format, headers)
	return in, err
}

// read accepts an empty log, such as one that has just been rotated.
func (in *loader) read(ctx context.Context, log Log) error {
	file, err := log.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	summary := LogSummary{Name: storekey.Printable(log.Name), Formats: []string{}}
	var lines int
	var firstUnread SkippedLine
	err = in.parser.Read(file, func(line accesslog.Line) error {
		if lines++; lines%checkEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if line.Err == nil {
			return in.add(line, &summary)
		}
		if firstUnread.Line == 0 {
			firstUnread = skippedLine(summary.Name, line)
		}
		if !errors.Is(line.Err, accesslog.ErrMessage) {
			if summary.Skipped++; len(in.examples) < maxExamples {
				in.examples = append(in.examples, skippedLine(summary.Name, line))
			}
		}
		return nil
	})
	in.logs, in.skipped = append(in.logs, summary), in.skipped+summary.Skipped
	if err == nil && summary.Requests == 0 && firstUnread.Line > 0 {
		return in.unreadable(firstUnread)
	}
	return err
}

const formatAdvice = "Replay reads the logs of " + accesslog.Formats + ", plain or compressed with " + accesslog.Compressions + ".\n" +
	`Describe any other with --format, as in --format '$remote_addr [$time_local] "$request" $status'`

func (in *loader) unreadable(first SkippedLine) error {
	advice := formatAdvice
	if in.format != "" {
		advice = "--format must describe the whole line, with a variable for each part that changes"
	}
	return fmt.Errorf("no line is readable (line %d: %s)\n%s", first.Line, first.Cause(), advice)
}

// skippedLine leaves out any query, where secrets are often found.
func skippedLine(file string, line accesslog.Line) SkippedLine {
	text, _, _ := strings.Cut(line.Text, "?")
	if text = text[:min(len(text), excerptLength)]; len(text) < len(line.Text) {
		text += "…"
	}
	// Quotes are common in logs, and are no reason to escape a line.
	if printable := strings.NewReplacer(`"`, "", `\`, "").Replace(text); storekey.Printable(printable) != printable {
		text = storekey.Printable(text)
	}
	return SkippedLine{file, line.Number, line.Err.Error(), strings.Clone(text)}
}

func (in *loader) add(line accesslog.Line, log *LogSummary) error {
	e := line.Entry
	if log.Requests++; log.Requests == 1 {
		if err := in.sorter.Begin(rank(line)); err != nil {
			return err
		}
	}
	if !slices.Contains(log.Formats, e.Format) {
		log.Formats = append(log.Formats, e.Format)
	}
	if in.requests++; in.requests == 1 {
		in.first = e.At
	}
	in.first, in.last = min(in.first, e.At), max(in.last, e.At)
	in.coverage.note(e, in.layout.headers)
	in.record = in.layout.encode(in.record[:0], e, in.clients.resolve(e))
	return in.sorter.Add(e.At, in.record)
}

// rank orders logs by their first lines, so that a second which a rotation split keeps
// its order, and so that no result depends on the order in which the logs were named.
func rank(first accesslog.Line) uint64 {
	return uint64(first.Entry.At/1e6)<<32 | uint64(crc32.ChecksumIEEE([]byte(first.Text)))
}
