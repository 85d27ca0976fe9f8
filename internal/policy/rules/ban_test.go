package rules

import (
	"testing"
	"time"
)

func TestABanIsNotLengthened(t *testing.T) {
	r := newRig(t, "limits: [{name: l, match: {path: /a}, rate: 2/min, ban_for: 1h}, {name: all, rate: 9/day}]")
	r.want(request("/a"), 200, 200)
	r.wantRefusal(request("/a"), BannedByLimit, time.Hour)
	r.clock.Advance(50 * time.Minute)
	r.wantRefusal(request("/a"), BannedByLimit, 10*time.Minute)
	r.wantRefusal(request("/a"), BannedByLimit, 10*time.Minute)
	r.want(request("/b"), 200)
	r.want(request("/a", "from: 192.0.2.2"), 200)
	r.wantLeft("all", "192.0.2.1", 6)
	if s := r.lookup("l", "192.0.2.1", ""); s.BannedFor != 10*time.Minute || s.RetryAfter != s.BannedFor || s.Reason != BannedByLimit {
		t.Errorf("the look-up found %+v", s)
	}
	r.clock.Advance(10 * time.Minute)
	r.want(request("/a"), 200, 200, 429)
	if err := r.Limit("l").Reset(t.Context(), "ip:192.0.2.1"); err != nil {
		t.Fatal(err)
	}
	r.want(request("/a"), 200, 200, 429)
}

func TestABanShorterThanTheRatesWait(t *testing.T) {
	r := newRig(t, "limits: [{name: l, rate: 1/hour, ban_for: 10min}]")
	r.want(request("/"), 200)
	r.wantRefusal(request("/"), BannedByLimit, time.Hour)
	r.clock.Advance(59 * time.Minute)
	r.wantRefusal(request("/"), BannedByLimit, time.Minute)
	r.clock.Advance(time.Minute)
	r.want(request("/"), 200)
}

func TestAShadowBanCountsWhatARealOneWould(t *testing.T) {
	r := newRig(t, "limits: [{name: l, rate: 2/min, ban_for: 10min, shadow: true}]")
	r.want(request("/"), 200, 200, 200)
	r.clock.Advance(10*time.Minute - time.Second)
	r.want(request("/"), 200, 200)
	r.wantCounts("l", countingMeter{admitted: 2, wouldRefuse: 3})
	r.clock.Advance(time.Second)
	r.want(request("/"), 200, 200)
	r.wantCounts("l", countingMeter{admitted: 4, wouldRefuse: 3})
}

func TestReservationsAloneBanNobody(t *testing.T) {
	r := newRig(t, "limits: [{name: l, rate: 2/10min, count_statuses: 404, ban_for: 1h}]")
	for _, status := range []int{200, 404} {
		first, _ := r.open(request("/"))
		second, _ := r.open(request("/"))
		r.wantRefusal(request("/"), OverRate, 10*time.Minute)
		r.settle(first, status, "")
		r.settle(second, status, "")
	}
	r.wantRefusal(request("/"), BannedByLimit, time.Hour)
}
