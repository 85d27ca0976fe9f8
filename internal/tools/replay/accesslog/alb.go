package accesslog

import (
	"strings"
	"time"
)

// The places of the fields that matter in a line of an AWS Application Load Balancer.
const (
	albEnded   = 1
	albClient  = 3
	albStatus  = 8
	albRequest = 12
	albAgent   = 13
	albBegan   = 21
)

func isALB(line string) bool {
	switch kind, rest, _ := strings.Cut(line, " "); kind {
	case "http", "https", "h2", "grpcs", "ws", "wss":
		return len(rest) > len("2006-") && rest[4] == '-'
	}
	return false
}

func (p *Parser) parseALB(line string) (err error) {
	var field [albBegan + 1]string
	rest := fields(line)
	for i := range field {
		field[i] = rest.next()
	}
	e := &p.entry
	if e.At, err = parseTime(field[albBegan], time.RFC3339); err != nil {
		if e.At, err = parseTime(field[albEnded], time.RFC3339); err != nil {
			return err
		}
	}
	// The port follows even an IPv6 address without brackets.
	client := field[albClient]
	if err := e.setClient(client[:max(strings.LastIndexByte(client, ':'), 0)]); err != nil {
		return err
	}
	if err := e.setRequestLine(field[albRequest]); err != nil {
		return err
	}
	p.setHeader("User-Agent", field[albAgent])
	return e.setStatus(field[albStatus])
}
