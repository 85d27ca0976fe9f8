package rules

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// relay takes an admitted request through a whole answer.
func (r *rig) relay(ticket *Ticket, status int, header, trailer http.Header, pieces ...string) {
	r.t.Helper()
	if err := ticket.Settle(r.t.Context(), status, header); err != nil {
		r.t.Fatal(err)
	}
	for _, piece := range pieces {
		ticket.Relay([]byte(piece))
	}
	ticket.Finish(true, trailer)
	ticket.Close()
}

func TestACostInATrailerOrNowhere(t *testing.T) {
	r := newRig(t, "limits: [{name: l, rate: 100/hour, cost: 0, cost_header: X-Cost}]")
	for _, c := range []struct {
		status  int
		trailer http.Header
		left    int64
	}{{200, http.Header{"X-Cost": {"20"}}, 80}, {200, http.Header{"Trailer:X-Cost": {"10"}}, 70}, {500, nil, 70}, {200, nil, 69}} {
		ticket, _ := r.open(request("/"))
		r.relay(ticket, c.status, nil, c.trailer, "text")
		r.wantLeft("l", "192.0.2.1", c.left)
	}
	r.wantEvents("l has no cost")
}

func TestAnLLMsCallIsReservedAndThenSettled(t *testing.T) {
	r := newRig(t, "limits: [{name: l, rate: 1000/hour, cost_from: llm}]")
	call := func(most string) Request {
		return request("POST /", asJSON, `body: {"max_tokens":`+most+`,"messages":[{"content":"hello"}]}`)
	}
	json := http.Header{"Content-Type": {"application/json"}}
	first, _ := r.open(call("600"))
	r.want(call("600"), 429)
	r.want(call("2000"), 400)
	r.relay(first, 200, json, nil, `{"usage":{"total`, `_tokens":50}}`)
	r.wantLeft("l", "192.0.2.1", 950)

	failed, _ := r.open(call("600"))
	r.relay(failed, 500, json, nil)
	r.wantLeft("l", "192.0.2.1", 950)
	r.wantEvents()

	for _, timedOut := range []bool{true, false} {
		before := r.lookup("l", "192.0.2.1", "").Remaining
		ticket, _ := r.open(call("300"))
		reserved := ticket.Checks[0].Cost
		ticket.TimedOut = timedOut
		r.relay(ticket, map[bool]int{true: 504, false: 200}[timedOut], json, nil, "{}")
		r.wantLeft("l", "192.0.2.1", before-reserved)
	}
	r.wantEvents("l has no cost")
}

func TestACostInJSON(t *testing.T) {
	r := newRig(t, `limits: [{name: l, rate: 100/hour, cost_from: "json:usage.units"}]`)
	ticket, _ := r.open(request("/"))
	r.relay(ticket, 200, http.Header{"Content-Type": {"application/json"}}, nil, `{"usage":{"units":7}}`)
	r.wantLeft("l", "192.0.2.1", 93)
}

func TestAPlaceIsFreeBeforeTheClientHasTheLastByte(t *testing.T) {
	r := newRig(t, "limits: [{name: l, in_flight: 1}]")
	ticket, _ := r.open(request("/"))
	defer ticket.Close()
	if err := ticket.Settle(t.Context(), 200, http.Header{"Content-Length": {"4"}}); err != nil {
		t.Fatal(err)
	}
	ticket.Relay([]byte("ab"))
	r.want(request("/"), 429)
	ticket.Relay([]byte("cd"))
	r.want(request("/"), 200)
}

func TestCallsWhoseTokensCannotBeCountedAreRefused(t *testing.T) {
	r := newRig(t, "limits: [{name: l, match: {path: /a}, rate: 1000/hour, cost_from: llm}, {name: s, rate: 1000/hour, cost_from: llm, shadow: true}]")
	for path, status := range map[string]int{"/a": 400, "/b": 200} {
		r.want(request("POST "+path, "Content-Encoding: gzip", "body: x"), status)
		r.want(request(path, "Upgrade: WebSocket"), status)
	}
	r.wantLeft("l", "192.0.2.1", 1000)
}

func TestACapBeyondTheInspectedBodyIsPaidByAClientThatLeaves(t *testing.T) {
	r := newRig(t, "server: {max_inspected_body: 1KiB}\nlimits: [{name: l, rate: 100000/hour, cost_from: llm}]")
	ticket, _ := r.open(request("POST /", `body: {"input":"`+strings.Repeat("word", 2000)+`","max_output_tokens":50000}`))
	r.wantLeft("l", "192.0.2.1", 100000-256-1024)
	must(io.Copy(io.Discard, *ticket.Body))
	ticket.Close()
	r.wantLeft("l", "192.0.2.1", 100000-2010-50000)
}

func TestACallWithoutACapFitsASmallTier(t *testing.T) {
	r := newRig(t, "limits: [{name: l, rate: 100000/hour, cost_from: llm, tiers: {trial: 500/hour}}]")
	ticket, status := r.open(request("POST /", "tier: trial", "body: {}"))
	defer ticket.Close()
	if status != http.StatusOK || ticket.Checks[0].Cost != 1+50 {
		t.Errorf("got %d, with %d reserved", status, ticket.Checks[0].Cost)
	}
}

func TestACallWithAnEmptyBodyHasNoCostToMiss(t *testing.T) {
	r := newRig(t, "limits: [{name: l, rate: 1000/hour, cost_from: llm}]")
	ticket, _ := r.open(request("/models", "body: "))
	r.relay(ticket, 200, http.Header{"Content-Type": {"application/json"}}, nil, "{}")
	r.wantEvents()
}
