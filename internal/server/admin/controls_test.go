package admin

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/lookup"
)

func (r *rig) want(status int, line, body, text string) {
	r.t.Helper()
	if w := r.call(line, "Bearer "+r.token, body); w.Code != status || !strings.Contains(w.Body.String(), text) {
		r.t.Errorf("%s %s: got %d %s, want %d and %q", line, body, w.Code, w.Body, status, text)
	}
}

func TestABanThatReachesFarNeedsConfirming(t *testing.T) {
	r := newRig(t, "trusted_proxies: [10.1.0.0/16]\n"+policy)
	for target, why := range map[string]string{"0.0.0.0/0": "everyone", "128.0.0.0/1": "everyone", "2000::/3": "everyone", "10.1.2.3": "trusted proxy", "10.0.0.0/8": "trusted proxy"} {
		r.want(http.StatusConflict, "POST /v1/bans/add", `{"target":"`+target+`"}`, why)
	}
	r.want(http.StatusOK, "GET /v1/bans", "", `{"bans":[]}`)
	r.want(http.StatusOK, "POST /v1/bans/add", `{"target":"10.0.0.0/8","force":true}`, `"target":"10.0.0.0/8"`)
	r.want(http.StatusNotFound, "POST /v1/bans/remove", `{"target":"10.1.2.3"}`, "there is one on 10.0.0.0/8")
	r.want(http.StatusBadRequest, "POST /v1/bans/add", `{"target":"alice"}`, "user:alice")
	r.want(http.StatusBadRequest, "POST /v1/bans/add", `{"target":"user:alice","for":"soon"}`, "such as 1h")
}

func TestTheVerdictCoversEveryLimitAndBan(t *testing.T) {
	r := newRig(t, "deny: [198.51.100.0/24]\n"+policy)
	show := func(key, want string) {
		t.Helper()
		r.want(http.StatusOK, "POST /v1/keys/show", `{"key":"`+key+`"}`, want)
	}
	r.send("carol", "pro", true)
	show("carol", `"verdict":"depends_on_tier"`)
	r.send("", "", true)
	show("ip:192.0.2.1", `"verdict":"refused","retry_after":60`)
	r.want(http.StatusOK, "POST /v1/bans/add", `{"target":"192.0.2.0/24","for":"30s"}`, "")
	show("192.0.2.1", `"verdict":"banned","retry_after":60`)
	r.want(http.StatusOK, "POST /v1/bans/add", `{"target":"user:carol","for":"1h"}`, "")
	show("user:carol", `"verdict":"banned","retry_after":3600`)
	show("198.51.100.1", `"denied":true`)
	r.clock.Advance(time.Minute)
	show("192.0.2.1", `"verdict":"passes"`)
}

func TestOverrides(t *testing.T) {
	r := newRig(t, policy+"\n  - {name: keys, key: 'header:X-Key', rate: 1/s}")
	r.send("bob", "", true)
	r.want(http.StatusOK, "POST /v1/overrides/set", `{"limit":"api","key":"bob","rate":"3/min","for":"1h"}`, `"key":"user:bob"`)
	r.wantKey("show", lookup.Query{Key: "bob"}, "api user:bob 3/min (override) 2 of 3 passes", byAddress)
	r.want(http.StatusOK, "POST /v1/overrides/set", `{"limit":"api","key":"user:bob","rate":"Unlimited"}`, "")
	r.wantKey("show", lookup.Query{Key: "bob"}, "api user:bob unlimited (override) 1 used passes", byAddress)
	r.want(http.StatusOK, "POST /v1/overrides/remove", `{"limit":"api","key":"bob"}`, "")
	r.want(http.StatusNotFound, "POST /v1/overrides/remove", `{"limit":"api","key":"bob"}`, "none is in force")

	r.want(http.StatusOK, "POST /v1/overrides/set", `{"limit":"keys","key":"key_0123456789abcdefghij","rate":"2/s"}`, `"key":"header:key_01…ghij"`)
	r.want(http.StatusOK, "POST /v1/overrides/remove", `{"limit":"keys","key":"header:key_01…ghij"}`, "")
	for body, want := range map[string]string{
		`{"limit":"apo","key":"a","rate":"1/s"}`:     "no limit is named",
		`{"limit":"address","key":"a","rate":"1/s"}`: "not an address",
		`{"limit":"api","key":"a","rate":"fast"}`:    "such as",
		`{"limit":"api","key":"a"}`:                  "give a rate",
		`{"limit":"api","key":"a","in_flight":2}`:    "no in_flight",
	} {
		r.want(http.StatusBadRequest, "POST /v1/overrides/set", body, want)
	}
}
