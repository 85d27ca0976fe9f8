package replay

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store/storekey"
	"github.com/weir/weir/internal/tools/replay/accesslog"
	"github.com/weir/weir/internal/tools/replay/timesort"
)

const (
	maxExamples   = 5
	forwardedFor  = "X-Forwarded-For"
	excerptLength = 100
)

// loader reads the logs into the sorter, and learns what they hold.
type loader struct {
	settings *config.Settings
	parser   accesslog.Parser
	layout   layout
	sorter   timesort.Sorter
	record   []byte

	// lists reads a client field that is a list. proxies reads the policy's own header,
	// at clientHeader among an entry's, and is nil if the policy trusts no proxy.
	lists, proxies *forwarded.Proxies
	clientHeader   int
	scratch        http.Header

	requests, skipped int64
	first, last       int64
	examples          []SkippedLine
	coverage          coverage
	hostNames         map[string]string // by the group of the address that stands for each
}

func newLoader(settings *config.Settings) *loader {
	in := &loader{
		settings: settings, layout: layoutFor(settings), scratch: http.Header{}, hostNames: map[string]string{},
		lists: forwarded.NewProxies(forwarded.ProxyOptions{Trusted: settings.TrustedProxies}),
	}
	in.parser.Headers, in.coverage.headers = slices.Clone(in.layout.headers), map[string]bool{}
	if len(settings.TrustedProxies) > 0 {
		in.proxies = forwarded.NewProxies(forwarded.ProxyOptions{Trusted: settings.TrustedProxies, Header: settings.ClientHeader})
		in.clientHeader, in.parser.Headers = len(in.parser.Headers), append(in.parser.Headers, settings.ClientHeader)
	}
	return in
}

// read accepts an empty log, such as one that has just been rotated.
func (in *loader) read(ctx context.Context, log Log) error {
	file, err := log.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	var readable bool
	var firstSkipped SkippedLine
	err = in.parser.Read(file, func(line accesslog.Line) error {
		if (in.requests+in.skipped)%checkEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if line.Err != nil {
			if firstSkipped.Line == 0 {
				firstSkipped = skippedLine(log, line)
			}
			if in.skipped++; len(in.examples) < maxExamples {
				in.examples = append(in.examples, skippedLine(log, line))
			}
			return nil
		}
		if !readable {
			readable = true
			if err := in.sorter.Begin(rank(line)); err != nil {
				return err
			}
		}
		return in.add(line.Entry)
	})
	if err == nil && !readable && firstSkipped.Line > 0 {
		return fmt.Errorf("no line is readable (line %d: %s: %s); the formats are %s, plain or with gzip",
			firstSkipped.Line, firstSkipped.Reason, firstSkipped.Text, accesslog.Formats)
	}
	return err
}

// rank orders logs by their first lines, so that a second which a rotation split keeps
// its order, and so that no result depends on the order in which the logs were named.
func rank(first accesslog.Line) uint64 {
	return uint64(first.Entry.At/1e6)<<32 | uint64(crc32.ChecksumIEEE([]byte(first.Text)))
}

// skippedLine leaves out any query, where secrets are often found.
func skippedLine(log Log, line accesslog.Line) SkippedLine {
	text, _, _ := strings.Cut(line.Text, "?")
	if text = text[:min(len(text), excerptLength)]; len(text) < len(line.Text) {
		text += "…"
	}
	return SkippedLine{storekey.Printable(log.Name), line.Number, line.Err.Error(), storekey.Printable(strings.Clone(text))}
}

func (in *loader) add(e *accesslog.Entry) error {
	if in.requests++; in.requests == 1 {
		in.first = e.At
	}
	in.first, in.last = min(in.first, e.At), max(in.last, e.At)
	in.coverage.note(e, in.layout.headers)
	in.record = in.layout.encode(in.record[:0], e, in.client(e))
	return in.sorter.Add(e.At, in.record)
}

// client looks past the policy's trusted proxies, as far as the line allows.
func (in *loader) client(e *accesslog.Entry) netip.Addr {
	if !e.Addr.IsValid() {
		return in.syntheticAddr(e.Client)
	}
	if in.proxies == nil || !in.proxies.Trusts(e.Addr) {
		return e.Addr
	}
	in.scratch[forwardedFor] = []string{e.Client}
	if client, ok := in.lists.Reported(in.scratch); ok {
		return client
	}
	in.scratch[in.settings.ClientHeader] = strings.Split(e.Headers[in.clientHeader], "\n")
	return in.proxies.ClientOf(e.Addr, in.scratch)
}

// syntheticAddr gives a host name an address of its own, in space that is reserved and unused.
func (in *loader) syntheticAddr(name string) netip.Addr {
	sum := sha256.Sum256([]byte(strings.ToLower(name)))
	sum[0] = 0x04
	addr := netip.AddrFrom16([16]byte(sum[:]))
	if group := string(storekey.AppendGroup(nil, addr, in.settings.IPv6Prefix)); in.hostNames[group] == "" {
		in.hostNames[group] = strings.ToLower(strings.Clone(name))
	}
	return addr
}
