package api_test

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/store/lease"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
)

const (
	placeLimits = `
api: {listen: 127.0.0.1:8081}
limits:
  - {name: jobs, key: given, in_flight: 1}
  - {name: daily, key: given, rate: 5/day}
  - {name: here, key: given, rate: 3/day, scope: instance}
`
	job = `{"limit":"jobs","key":"a"},{"limit":"daily","key":"a"}`
)

func (i instance) take(checks string) result {
	i.t.Helper()
	return i.ask("check", checks, `"lease":true`)
}

func (i instance) use(call, lease string) result {
	i.t.Helper()
	return i.send("POST /v1/"+call, `{"lease":"`+lease+`"}`)
}

func TestALeaseLastsWhileItIsRenewed(t *testing.T) {
	weir, clock := inMemory(t, placeLimits)
	weir.ask("check", job).expect(400, `\"lease\":true`)
	held := weir.take(job).expect(200, `"expires_in":20`).field("lease")
	for range 3 {
		clock.Advance(lease.TTL - time.Second)
		weir.take(job).expect(429, `"retry_after":1,"limit":"jobs"`)
		old := held
		held = weir.use("renew", old).expect(200, `"held":true`).field("lease")
		weir.use("release", old).expect(200, `"released":false`)
	}
	weir.ask("peek", `{"limit":"daily","key":"a"}`).expect(200, `"remaining":4`)

	clock.Advance(2 * lease.TTL)
	other := weir.take(job).expect(200, "").field("lease")
	weir.use("renew", held).expect(200, `{"held":false}`)
	weir.take(job).expect(429, "jobs")
	weir.use("release", other).expect(200, `"released":true`)
	weir.take(job).expect(200, "")
	weir.use("release", other).expect(200, `"released":false`)
	weir.take(job).expect(429, "jobs")
	weir.use("release", "l1.made-up").expect(400, "damaged")
}

func TestPlacesAndScopesAcrossInstances(t *testing.T) {
	url := redistest.Start(t).URL()
	open := func() instance {
		st := must(redisstore.Open(t.Context(), url, redisstore.WithTimeout(time.Minute)))
		t.Cleanup(func() { _ = st.Close() })
		return newInstance(t, placeLimits, st)
	}
	const here = `{"limit":"here","key":"a"}`
	first, second := open(), open()
	held := first.take(job+","+here).expect(200, "").field("lease")
	second.take(job+","+here).expect(429, "jobs")
	first.ask("peek", here).expect(200, `"remaining":2`)
	second.ask("peek", here).expect(200, `"remaining":3`) // the shared limit's refusal spent nothing here
	first.use("release", second.use("renew", held).field("lease")).expect(200, `"released":true`)

	first.ask("check", `{"limit":"here","key":"a","cost":2}`).expect(200, "")
	first.take(job+","+here).expect(429, "here")
	second.take(job+","+here).expect(200, "") // nor did this instance's refusal spend anything shared
	first.ask("peek", `{"limit":"daily","key":"a"}`).expect(200, `"remaining":3`)
}
