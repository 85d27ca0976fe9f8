package replay

import (
	"encoding/binary"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/tools/replay/accesslog"
)

// layout is the form of a request while it waits to be sorted: a status, an address, and
// texts that each follow their length. It leaves out what the policy never reads.
type layout struct {
	query   bool
	headers []string
}

func layoutFor(settings *config.Settings) (l layout) {
	for i := range settings.Limits {
		limit := &settings.Limits[i]
		l.query = l.query || limit.Key.Has(config.KeyQuery)
		l.headers = append(l.headers, headersOf(limit)...)
		for _, exemption := range slices.Concat(limit.Exempt, settings.Exempt) {
			l.headers = append(l.headers, headersIn(exemption.Match)...)
		}
	}
	slices.Sort(l.headers)
	l.headers = slices.DeleteFunc(slices.Compact(l.headers), func(name string) bool { return name == "Host" })
	return l
}

func (l *layout) encode(record []byte, e *accesslog.Entry, client netip.Addr) []byte {
	addr := client.As16()
	record = append(binary.BigEndian.AppendUint16(record, uint16(e.Status)), addr[:]...)
	record = appendText(appendText(appendText(appendText(record, e.Method), e.Host), e.Path), e.User)
	if l.query || e.Method == http.MethodPost && strings.Contains(e.Query, "_method") { // a match on methods reads that
		record = appendText(record, e.Query)
	} else {
		record = appendText(record, "")
	}
	for i := range l.headers {
		record = appendText(record, e.Headers[i])
	}
	return record
}

// decode fills in r, using header for its headers.
func (l *layout) decode(record string, r *rules.Request, header http.Header) (status int) {
	status = int(record[0])<<8 | int(record[1])
	r.Addr = netip.AddrFrom16([16]byte([]byte(record[2:18]))).Unmap()
	rest := texts(record[18:])
	r.Method, r.Host, r.Path, r.User, r.Query = rest.next(), rest.next(), rest.next(), rest.next(), rest.next()
	for _, name := range l.headers {
		header[name] = header[name][:0]
		if value := rest.next(); value != "" {
			header[name] = slices.AppendSeq(header[name], strings.SplitSeq(value, "\n"))
		}
	}
	r.Header = header
	return status
}

func appendText(record []byte, text string) []byte {
	return append(binary.AppendUvarint(record, uint64(len(text))), text...)
}

type texts string

func (t *texts) next() string {
	rest := string(*t)
	length, width := uint64(rest[0]), 1
	if length >= 0x80 {
		length, width = binary.Uvarint([]byte(rest[:min(len(rest), binary.MaxVarintLen32)]))
	}
	*t = texts(rest[width+int(length):])
	return rest[width : width+int(length)]
}
