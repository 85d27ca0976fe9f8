package api_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/redisstore"
)

const loginPolicy = `
logins:
  - {name: app, challenge: {work: 1000}}
  - {name: other}
  - {name: trial, shadow: true}
`

// asAlice posts to /v1/login/CALL for alice at the login app.
func (i instance) asAlice(call string, fields ...string) result {
	i.t.Helper()
	return i.send("POST /v1/login/"+call, "{"+strings.Join(append(fields, `"login":"app","account":"alice"`), ",")+"}")
}

func (i instance) finishLogin(begun result, outcome string) result {
	i.t.Helper()
	return i.send("POST /v1/login/finish", fmt.Sprintf(`{"attempt":%q,"outcome":%q}`, begun.field("attempt"), outcome))
}

func fromHost(n int) string { return fmt.Sprintf(`"address":"192.0.2.%d"`, n) }

func quoted(name, value string) string { return fmt.Sprintf("%q:%q", name, value) }

func TestLoginWaitsAndKnownDevices(t *testing.T) {
	in, clock := inMemory(t, loginPolicy)
	device := in.finishLogin(in.asAlice("begin", fromHost(1)).expect(200, `{"verdict":"allow","attempt":"app.`), "success").field("device")
	for _, want := range []string{`{}`, `{}`, `{"retry_after":1}`} {
		in.finishLogin(in.asAlice("begin", fromHost(2)), "failure").expect(200, want)
	}
	in.asAlice("begin", fromHost(2)).expect(429, `{"verdict":"wait","retry_after":1}`).expectHeaders("Retry-After: 1", "RateLimit: ")
	in.asAlice("begin", fromHost(2), quoted("device", "damaged")).expect(429, "wait")
	in.asAlice("begin", fromHost(2), quoted("device", device)).expect(200, "allow")
	in.send("POST /v1/login/begin", `{"login":"other","account":"alice","address":"192.0.2.2"}`).expect(200, "allow")

	in.asAlice("revoke").expect(200, `{"revoked":true}`)
	in.asAlice("begin", fromHost(2), quoted("device", device)).expect(429, "wait")
	clock.Advance(time.Second)
	in.asAlice("begin", fromHost(2)).expect(200, "allow")
}

func TestAClientThatSolvesNoChallengeIsToldItsWholeWait(t *testing.T) {
	in, clock := inMemory(t, loginPolicy)
	for _, wait := range []time.Duration{0, 0, time.Second, 2 * time.Second} {
		in.finishLogin(in.asAlice("begin", fromHost(1)), "failure")
		clock.Advance(wait)
	}
	in.finishLogin(in.asAlice("begin", fromHost(1)), "failure").expect(200, `{"retry_after":57}`)
	in.asAlice("begin", fromHost(1)).expect(429, `{"verdict":"wait","retry_after":57,"challenge_for":900}`)
	clock.Advance(899 * time.Second)
	in.asAlice("begin", fromHost(1)).expect(429, `{"verdict":"challenge","retry_after":1,"challenge":`)
	clock.Advance(time.Second)
	in.asAlice("begin", fromHost(1)).expect(200, "allow")
}

func TestLoginChallenges(t *testing.T) {
	in, clock := inMemory(t, loginPolicy)
	for n := range 10 {
		in.asAlice("begin", fromHost(n+1)).expect(200, "allow")
		clock.Advance(15 * time.Second)
	}
	clock.Advance(30 * time.Second)
	solve := func(puzzle challenge.Challenge) string { return quoted("challenge", must(challenge.Solve(puzzle))) }
	var refusal struct{ Challenge challenge.Challenge }
	refused := in.asAlice("begin", fromHost(20)).expect(429, `{"verdict":"challenge","retry_after":1620,"challenge":{"provider":"altcha"`)
	if err := json.Unmarshal([]byte(refused.text), &refusal); err != nil {
		t.Fatal(err)
	}
	in.asAlice("begin", fromHost(20), `"challenge":"made up"`).expect(429, `"verdict":"challenge"`)
	in.asAlice("begin", fromHost(20), `"challenge":false`).expect(429, `"verdict":"challenge"`)
	begun := in.asAlice("begin", fromHost(20), solve(refusal.Challenge)).expect(200, `"ask_second_factor":true`)
	in.finishLogin(begun, "second_factor").expect(200, `{"ask_second_factor":true}`)
	in.asAlice("begin", fromHost(20), solve(refusal.Challenge)).expect(429, `"verdict":"challenge"`)
	in.asAlice("begin", fromHost(20), `"challenge":true`).expect(200, "allow")

	for account, status := range map[string]int{"ALICE": 200, "bob": 429} {
		var ahead challenge.Challenge
		issued := in.send("POST /v1/login/challenge", `{"login":"app",`+quoted("account", account)+"}")
		if err := json.Unmarshal([]byte(issued.text), &ahead); err != nil {
			t.Fatal(err)
		}
		in.asAlice("begin", fromHost(21), solve(ahead)).expect(status, "verdict")
	}
}

func TestLoginCodesStalePasswordsAndBasic(t *testing.T) {
	in, _ := inMemory(t, loginPolicy)
	in.finishLogin(in.asAlice("code", fromHost(1)), "success").field("device")
	for range 10 {
		in.finishLogin(in.asAlice("code", fromHost(2)), "failure").expect(200, "{}")
		in.asAlice("begin", fromHost(3), `"password":"right","basic":true`).expect(200, "allow")
	}
	in.asAlice("code", fromHost(2)).expect(429, `{"verdict":"wait","retry_after":3600}`)

	for range 2 {
		in.finishLogin(in.asAlice("begin", fromHost(4), `"password":"stale"`), "failure").expect(200, "{}")
	}
	in.asAlice("begin", fromHost(4), `"password":"stale"`).expect(429, `"retry_after":60`)
}

func TestLoginPasses(t *testing.T) {
	in, _ := inMemory(t, loginPolicy)
	for n := range 5 {
		in.asAlice("begin", fromHost(n+1))
	}
	in.asAlice("begin", fromHost(9)).expect(429, "wait")
	redeem := func(login, pass string, fields ...string) result {
		return in.send("POST /v1/login/redeem", "{"+strings.Join(append(fields, quoted("login", login), quoted("pass", pass)), ",")+"}")
	}
	pass := in.asAlice("pass").expect(200, `"expires_in":3600,"link":"/.weir/pass?`).field("pass")
	redeem("other", pass).expect(400, "another login")
	redeem("app", pass, `"network":"nowhere"`).expect(400, "192.0.2.1")
	device := redeem("app", pass).expect(200, `"account":"alice"`).field("device")
	redeem("app", pass).expect(409, "used or has expired")
	in.asAlice("begin", fromHost(9), quoted("device", device)).expect(200, "allow")

	redeem("app", in.asAlice("pass").field("pass"), `"network":"192.0.2.9"`).expect(200, `{"account":"alice"}`)
	in.asAlice("begin", fromHost(9)).expect(200, "allow")
}

func TestLoginShadow(t *testing.T) {
	in, _ := inMemory(t, loginPolicy)
	for _, want := range []string{"allow", "allow", "allow", `"shadowed":"wait"`} {
		in.send("POST /v1/login/begin", `{"login":"trial","account":"alice","address":"192.0.2.1"}`).expect(200, want)
	}
}

func TestBadLoginCallsChangeNothing(t *testing.T) {
	in, clock := inMemory(t, loginPolicy)
	begun := in.asAlice("begin", fromHost(1))
	attempt := begun.field("attempt")
	for _, c := range [][3]string{
		{"begin", `{}`, "app, other, trial"},
		{"begin", `{"login":"ap","account":"alice","address":"192.0.2.1"}`, "app, other, trial"},
		{"begin", `{"login":"app","address":"192.0.2.1"}`, "account"},
		{"begin", `{"login":"app","account":7,"address":"192.0.2.1"}`, "must be a string"},
		{"begin", `{"login":"app","account":"` + strings.Repeat("a", 1025) + `","address":"192.0.2.1"}`, "1024 bytes"},
		{"begin", `{"login":"app","account":"alice"}`, "192.0.2.1"},
		{"begin", `{"login":"app","account":"alice","address":"192.0.2.0/24"}`, "192.0.2.1"},
		{"begin", `{"login":"app","account":"alice","address":"192.0.2.1","challenge":1}`, "or true"},
		{"code", `{"login":"app","account":"alice","address":"192.0.2.1","password":"123456"}`, "password"},
		{"finish", `{"outcome":"success"}`, "/v1/login/begin"},
		{"finish", `{"attempt":"app.","outcome":"success"}`, "damaged"},
		{"finish", `{"attempt":"` + attempt[:len(attempt)-4] + `","outcome":"success"}`, "damaged"},
		{"finish", `{"attempt":"other` + attempt[3:] + `","outcome":"success"}`, "another login"},
		{"finish", `{"attempt":"` + attempt + `"}`, "success, failure, second_factor"},
		{"finish", `{"attempt":"` + attempt + `","outcome":"ok"}`, "success, failure, second_factor"},
		{"redeem", `{"login":"app","pass":"` + attempt[4:] + `"}`, "damaged"},
		{"challenge", `{"login":"app"}`, "account"},
		{"pass", `{"login":"app"}`, "account"},
		{"revoke", `{"account":"alice"}`, "login"},
	} {
		in.send("POST /v1/login/"+c[0], c[1]).expect(400, c[2])
	}
	in.finishLogin(begun, "failure").expect(200, "{}")
	in.finishLogin(begun, "success").expect(409, "used or has expired")
	late := in.asAlice("begin", fromHost(1))
	in.finishLogin(in.asAlice("begin", fromHost(1)), "failure").expect(200, `{"retry_after":1}`)
	clock.Advance(5 * time.Minute)
	in.finishLogin(late, "success").expect(409, "used or has expired")

	none, _ := inMemory(t, "limits: [{name: a, rate: 1/s, key: given}]")
	none.asAlice("begin", fromHost(1)).expect(400, "has no logins")
}

func TestLoginsAcrossTwoInstances(t *testing.T) {
	clock, url := newClock(), redistest.Start(t).URL()
	var instances [2]instance
	for n := range instances {
		st := must(redisstore.Open(t.Context(), url, redisstore.WithClock(clock),
			redisstore.WithTimeout(time.Minute), redisstore.WithLogger(slog.New(slog.DiscardHandler))))
		t.Cleanup(func() { st.Close() })
		testenv.Eventually(t, "the store to be up", func() bool { return st.Health().Up })
		instances[n] = newInstance(t, loginPolicy, st)
	}
	succeeded := func(n int, call func(instance, int) result) (count int32) {
		var passed atomic.Int32
		var group sync.WaitGroup
		for i := range n {
			group.Go(func() {
				if call(instances[i%2], i).StatusCode == http.StatusOK {
					passed.Add(1)
				}
			})
		}
		group.Wait()
		return passed.Load()
	}

	begun := instances[0].asAlice("begin", fromHost(250))
	device := instances[1].finishLogin(begun, "success").field("device")
	if n := succeeded(200, func(in instance, i int) result { return in.asAlice("begin", fromHost(i+1)) }); n != 5 {
		t.Errorf("%d of 200 parallel guesses were allowed, want 5", n)
	}
	begun = instances[0].asAlice("begin", fromHost(1), quoted("device", device))
	if n := succeeded(20, func(in instance, _ int) result { return in.finishLogin(begun, "success") }); n != 1 {
		t.Errorf("one attempt was finished %d times", n)
	}
}

// The page's commands, in order. A "…" in an answer is any text, and in a command it is
// that field's value in the answer before.
func TestTheLoginManualsCommands(t *testing.T) {
	in, _ := inMemory(t, docstest.Blocks(t, "docs/logins.md", "yaml")[0])
	var last result
	for _, command := range docstest.Commands(t, "docs/logins.md", curlTheAPI) {
		path, body := pathAndBody(command)
		body = regexp.MustCompile(`"\w+":"…"`).ReplaceAllStringFunc(body, func(field string) string {
			name := strings.Split(field, `"`)[1]
			return quoted(name, last.field(name))
		})
		last = in.send("POST "+path, body)
		if want := "^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(command.Output)), "…", `[^"]+`) + "$"; !regexp.MustCompile(want).MatchString(last.text) {
			t.Errorf("%s\ngot %s", command.Args, last.text)
		}
	}
}

func TestAHostedChallengeIsCheckedForItsSiteAndItsProvidersErrors(t *testing.T) {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("response") == "unlucky" {
			fmt.Fprint(w, `{"success":false,"error-codes":["internal-error"]}`)
		} else {
			fmt.Fprint(w, `{"success":true,"hostname":"shop.example"}`)
		}
	}))
	defer standIn.Close()
	in, _ := inMemory(t, fmt.Sprintf(`logins: [{name: app, policy: {challenge_after: 1}, challenge: {provider: turnstile, site_key: a, secret: b, verify_url: %q}}]`, standIn.URL))
	in.asAlice("begin", fromHost(1)).expect(200, "allow")
	in.asAlice("begin", fromHost(1), `"challenge":"unlucky"`).expect(503, "provider")
	in.asAlice("begin", fromHost(1), `"challenge":"token","hostname":"blog.example"`).expect(429, `"action":"login"`)
	in.asAlice("begin", fromHost(1), `"challenge":"token","hostname":"shop.example"`).expect(200, "allow")
}

func TestADeniedAddressCannotBeginALogin(t *testing.T) {
	in, _ := inMemory(t, "deny: [192.0.2.7]"+loginPolicy)
	in.asAlice("begin", fromHost(7)).expect(403, "")
	in.asAlice("code", fromHost(7)).expect(403, "")
	in.asAlice("begin", fromHost(8)).expect(200, "allow")
}
