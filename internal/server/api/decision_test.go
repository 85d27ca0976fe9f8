package api_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
)

const limits = `
api: {listen: 127.0.0.1:8081}
limits:
  - {name: emails, key: given, rate: 20/day, tiers: {pro: 100/day}, overrides: {root: unlimited}}
  - {name: burst, key: given, rate: 2/min}
  - {name: tokens, key: given, rate: 10/s, algorithm: token-bucket, cost: 4}
  - {name: monthly, key: global, rate: 50/month, algorithm: fixed}
  - {name: trial, key: given, rate: 1/min, shadow: true}
  - {name: per-address, key: ip, rate: 5/min}
  - {name: uploads, key: ip, in_flight: 2}
`

const (
	emails = `{"limit":"emails","key":"alice"}`
	burst  = `{"limit":"burst","key":"alice"}`
	trial  = `{"limit":"trial","key":"alice"}`
)

func TestCheckIsAllOrNothing(t *testing.T) {
	weir, clock := inMemory(t, limits)
	weir.ask("check", `{"limit":"emails","key":"alice","cost":1}`).
		expect(200, `{"allowed":true,"remaining":19,"retry_after":0,"limit":"emails"}`).expectHeaders("Content-Type: application/json", "Retry-After: ")
	weir.ask("check", emails+","+burst).expect(200, `{"allowed":true,"remaining":1,"retry_after":0,"limit":"burst"}`)
	clock.Advance(10500 * time.Millisecond)
	weir.ask("check", emails+","+burst).expect(200, `"remaining":0`)
	weir.ask("check", emails+","+burst).
		expect(429, `{"allowed":false,"remaining":0,"retry_after":50,"limit":"burst"}`).expectHeaders("Retry-After: 50", "Cache-Control: no-store")
	clock.Advance(49 * time.Second)
	weir.ask("check", emails+","+burst, `"details":true`).expect(429, `"checks":[`+
		`{"allowed":true,"remaining":17,"retry_after":0,"limit":"emails","reset_after":86351},`+
		`{"allowed":false,"remaining":0,"retry_after":1,"limit":"burst","reset_after":11}]}`)
	clock.Advance(time.Second)
	weir.ask("check", burst).expect(200, `"allowed":true`)

	counts := weir.service.Observer.Counts()
	if counts["emails"] != (telemetry.Counts{Admitted: 3}) || counts["burst"] != (telemetry.Counts{Admitted: 3, Refused: 2}) {
		t.Errorf("the metrics say %+v", counts)
	}
}

func TestKeysCostsAndTiers(t *testing.T) {
	weir, _ := inMemory(t, limits)
	for _, step := range [][2]string{
		{`{"limit":"tokens","key":"a"}`, `"remaining":6`}, // the limit's own cost
		{`{"limit":"tokens","key":"a","cost":0}`, `"remaining":6`},
		{`{"limit":"tokens","key":"\u0061","cost":2.0,"tier":null}`, `"remaining":4`},
		{`{"limit":"monthly"},{"limit":"monthly","key":"any"}`, `"remaining":48`},
		{`{"limit":"emails","key":"bob","tier":"pro"}`, `"remaining":99`},
		{`{"limit":"emails","key":"bob","tier":"other"}`, `"remaining":18`},
		{`{"limit":"emails","key":"root"}`, `"remaining":1000000000000`},
		{`{"limit":"per-address","key":"2001:db8::1"}`, `"remaining":4`},
		{`{"limit":"per-address","key":"2001:db8:0:ff::2"}`, `"remaining":3`},
		{trial, `"remaining":0`},
		{trial, `{"allowed":true,"remaining":0,"retry_after":0,"limit":"trial"}`},
		{trial + "," + emails + "," + trial, `"remaining":19,"retry_after":0,"limit":"emails"`},
	} {
		weir.ask("check", step[0]).expect(200, step[1])
	}
	weir.send("POST /v1/check", "\ufeff\r\n{ \"checks\" : [ "+emails+" ] }\r\n", "Transfer-Encoding: chunked").expect(200, `"remaining":18`)
}

func TestPeekSpendsNothingAndChargeGoesIntoDebt(t *testing.T) {
	weir, clock := inMemory(t, limits)
	const one = `{"limit":"tokens","key":"a","cost":1}`
	weir.ask("peek", one).expect(200, `{"allowed":true,"remaining":10,`)
	weir.ask("charge", `{"limit":"tokens","key":"a","cost":39},`+emails).expect(200, `{"allowed":false,"remaining":0,"retry_after":3,"limit":"tokens"}`)
	weir.ask("peek", emails).expect(200, `"remaining":19`)
	weir.ask("peek", one).expect(200, `{"allowed":false,"remaining":0,"retry_after":3,`)
	weir.ask("check", `{"limit":"tokens","key":"a","cost":0}`).expect(429, `"retry_after":3`)
	clock.Advance(3 * time.Second)
	weir.ask("check", one).expect(200, `"remaining":0`)
	weir.ask("peek", `{"limit":"trial","key":"a","cost":5}`).expect(200, `"allowed":true`)
}

func TestBadInputChangesNothing(t *testing.T) {
	weir, _ := inMemory(t, limits)
	for check, want := range map[string]string{
		`{"limit":"email","key":"a"}`:                   `no limit named \"email\". The policy has: emails, burst`,
		`{"key":"a"}`:                                   "no limit named",
		`{"limit":"burst"}`:                             "needs a key",
		`{"limit":"burst","key":42}`:                    "must be a string",
		`{"limit":"per-address","key":"alice"}`:         "is not an address",
		`{"limit":"uploads","key":"192.0.2.1"}`:         "has no rate",
		`{"limit":"burst","key":"a","cost":-1}`:         "not a whole number",
		`{"limit":"burst","key":"a","cost":0.5}`:        "not a whole number",
		`{"limit":"burst","key":"a","cost":"1"}`:        "not a whole number",
		`{"limit":"burst","key":"a","cost":1e400}`:      "not a whole number",
		`{"limit":"burst","key":"a","costs":1}`:         "unknown or repeated",
		`{"limit":"burst","key":"a","key":"b"}`:         "unknown or repeated",
		`{"limit":"emails","key":"alice","tier":"pro"}`: "different tiers",
		`"burst"`: "is an object",
		`{"limit":"burst","key":"` + "\xff" + `"}`: "UTF-8",
		`{limit:burst}`:                       "breaks at byte 46",
		strings.Repeat("[", 100_000):          "not JSON",
		strings.Repeat(burst+",", 99) + burst: "at most 100",
	} {
		for _, call := range []string{"check", "peek", "charge"} {
			weir.ask(call, emails+","+check).expect(400, want).expectHeaders("Content-Type: application/problem+json")
		}
	}
	weir.ask("check", emails+`,{"limit":"burst","key":"a","cost":3}`).expect(400, "3 is more than the 2 allowed at once")
	weir.ask("check", strings.Repeat(burst+",", 3)+emails).expect(400, "3 is more than the 2")
	weir.ask("check", emails, `"receipt":"yes"`).expect(400, "true or false")
	weir.ask("peek", emails, `"receipt":true`).expect(400, "has no receipt")
	weir.ask("check", emails+`,{"limit":"burst","key":"`+strings.Repeat("k", 20_000)+`"}`, `"receipt":true`).expect(400, "16 KiB of keys")
	for _, body := range []string{"", "null", "[]", "{}", `{"checks":[]}`, `{"checks":` + emails + `}`, emails, `{"checks":[` + emails + `]}{}`} {
		weir.send("POST /v1/check", body).expect(400, "detail")
		weir.send("POST /v1/refund", body).expect(400, "detail")
	}
	weir.send("POST /v1/refund", oneEmail).expect(400, "The fields are receipt.")
	oversized := `{"checks":[` + emails + "]" + strings.Repeat(" ", 256<<10) + "}"
	weir.send("POST /v1/check", oversized).expect(413, "256 KiB")
	weir.send("POST /v1/check", oversized, "Transfer-Encoding: chunked").expect(413, "256 KiB")
	weir.send("GET /v1/check", "").expect(405, "POST").expectHeaders("Allow: POST")
	weir.send("POST /check", "").expect(404, "/v1/check")
	weir.ask("peek", emails).expect(200, `"remaining":20`)
}

func (i instance) refund(receipt string) result {
	i.t.Helper()
	return i.send("POST /v1/refund", `{"receipt":"`+receipt+`"}`)
}

func TestRefund(t *testing.T) {
	weir, clock := inMemory(t, limits)
	spend := func(call, checks string) string { return weir.ask(call, checks, `"receipt":true`).field("receipt") }
	first := spend("check", emails+","+burst+","+emails)
	clock.Advance(30 * time.Second)
	second := spend("check", burst)
	if refused := weir.ask("check", burst, `"receipt":true`).expect(429, ""); strings.Contains(refused.text, "receipt") {
		t.Errorf("a refusal has a receipt: %s", refused.text)
	}

	weir.refund(first[:len(first)-4]+"AAAA").expect(400, "damaged")
	weir.refund(first).expect(200, `{"refunded":true}`)
	weir.refund(first).expect(200, `{"refunded":false}`)
	weir.refund(first[:9]+`\n`+first[9:]).expect(200, `{"refunded":false}`) // another spelling of the same bytes
	weir.ask("peek", emails).expect(200, `"remaining":20`)
	weir.ask("peek", burst).expect(200, `"remaining":1`)

	clock.Advance(time.Minute)
	weir.ask("check", burst).expect(200, `"remaining":1`)
	weir.refund(second).expect(200, `{"refunded":false}`) // its charge has expired
	weir.ask("peek", burst).expect(200, `"remaining":1`)

	weir.refund(spend("charge", `{"limit":"emails","key":"alice","cost":500,"tier":"pro"},{"limit":"monthly"}`)).expect(200, "true")
	weir.ask("peek", emails+`,{"limit":"monthly"}`, `"details":true`).expect(200, `"remaining":20`).expect(200, `"remaining":50`)
}

func TestOneOfManyRefundsSucceedsAcrossInstances(t *testing.T) {
	for name, start := range map[string]func(*testing.T) string{
		"node":    func(t *testing.T) string { return redistest.Start(t).URL() },
		"cluster": func(t *testing.T) string { return redistest.StartCluster(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			onRedis := func(secret string) instance {
				st := must(redisstore.Open(t.Context(), url, redisstore.WithTimeout(time.Minute)))
				t.Cleanup(func() { st.Close() })
				return newInstance(t, limits+"store: "+url+"\n"+secret, st)
			}
			instances := []instance{onRedis("secret: " + testSecret), onRedis("secret: " + testSecret)}
			const both = `{"limit":"emails","key":"alice","cost":5},{"limit":"emails","key":"bob","cost":5}`
			instances[0].ask("check", both).expect(200, `"remaining":15`)
			receipt := instances[0].ask("check", both, `"receipt":true`).field("receipt")

			var tries sync.WaitGroup
			var refunded atomic.Int32
			for i := range 20 {
				tries.Go(func() {
					if instances[i%2].refund(receipt).expect(200, "refunded").text == `{"refunded":true}` {
						refunded.Add(1)
					}
				})
			}
			if tries.Wait(); refunded.Load() != 1 {
				t.Errorf("%d refunds succeeded", refunded.Load())
			}
			secretless := onRedis("")
			secretless.ask("check", both, `"receipt":true`).expect(400, "add secret")
			secretless.ask("peek", emails).expect(200, `"remaining":15`)
			secretless.ask("peek", `{"limit":"emails","key":"bob"}`).expect(200, `"remaining":15`)
		})
	}
}

func TestOutages(t *testing.T) {
	node := redistest.Start(t)
	open := func(outage redisstore.Outage) instance {
		st := must(redisstore.Open(t.Context(), node.URL(), redisstore.WithOutage(outage)))
		t.Cleanup(func() { st.Close() })
		return newInstance(t, limits, st)
	}
	local, deny := open(redisstore.Local), open(redisstore.Deny)
	node.Kill()
	local.ask("check", emails).expect(200, `"remaining":19,"retry_after":0,"limit":"emails","degraded":true`)
	deny.ask("check", emails).expect(503, "cannot be checked").expectHeaders("Retry-After: 1")
	deny.send("GET /v1/forward-auth/nginx", "", forwardedHeaders("192.0.2.1")...).expect(403, "").expectHeaders("Weir-Status: 503")
}
