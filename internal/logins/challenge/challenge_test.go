package challenge_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/weirtest"
)

var (
	start  = time.Unix(1_800_000_000, 0)
	client = netip.MustParseAddr("192.0.2.1")
	easy   = challenge.Settings{Work: 1000}
)

func challenger(t testing.TB, settings challenge.Settings, secret, login string, clock *weirtest.Clock) *challenge.Challenger {
	t.Helper()
	c, err := challenge.New(settings, []byte(secret), login, clock.Now)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func solved(t testing.TB, c *challenge.Challenger, account string) string {
	t.Helper()
	issued, err := c.Issue(account)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := challenge.Solve(issued)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func edited(t *testing.T, answer string, edit func(payload map[string]any)) string {
	t.Helper()
	text, _ := base64.StdEncoding.DecodeString(answer)
	var payload map[string]any
	if err := json.Unmarshal(text, &payload); err != nil {
		t.Fatal(err)
	}
	edit(payload)
	text, _ = json.Marshal(payload)
	return base64.StdEncoding.EncodeToString(text)
}

func TestAnswerIsForOneAccountAndFiveMinutes(t *testing.T) {
	clock := weirtest.NewClock(start)
	c := challenger(t, easy, "secret", "app", clock)
	answer := solved(t, c, "alice")
	accepts := func(c *challenge.Challenger, account string) bool {
		_, err := c.Check(t.Context(), challenge.Answer{Account: account, Text: answer, Client: client})
		return err == nil
	}
	if accepts(c, "Alice") || accepts(challenger(t, easy, "other", "app", clock), "alice") || accepts(challenger(t, easy, "secret", "other", clock), "alice") {
		t.Error("the answer passed for another account, secret or login")
	}
	clock.Advance(challenge.TTL - time.Second)
	if !accepts(challenger(t, easy, "secret", "app", clock), "alice") {
		t.Error("a second instance refused the answer a second before its end")
	}
	clock.Advance(time.Second)
	if accepts(c, "alice") {
		t.Error("the answer passed after its end")
	}
}

func TestEditedAnswersFailOrKeepTheirID(t *testing.T) {
	c := challenger(t, easy, "secret", "app", weirtest.NewClock(start))
	answer := solved(t, c, "alice")
	proof, err := c.Check(t.Context(), challenge.Answer{Account: "alice", Text: answer, Client: client})
	if err != nil {
		t.Fatal(err)
	}
	for name, edit := range map[string]func(map[string]any){
		"number":    func(p map[string]any) { p["number"] = p["number"].(float64) + 1 },
		"expiry":    func(p map[string]any) { p["salt"] = strings.Replace(p["salt"].(string), "expires=18", "expires=19", 1) },
		"algorithm": func(p map[string]any) { p["algorithm"] = "SHA-1" },
		"signature": func(p map[string]any) { delete(p, "signature") },
	} {
		if _, err := c.Check(t.Context(), challenge.Answer{Account: "alice", Text: edited(t, answer, edit), Client: client}); !errors.Is(err, challenge.ErrRejected) {
			t.Errorf("with a changed %s: %v, want ErrRejected", name, err)
		}
	}
	respelt := edited(t, answer, func(p map[string]any) {
		p["took"], p["salt"] = 12, strings.TrimSuffix(p["salt"].(string), "&")
	})
	if again, err := c.Check(t.Context(), challenge.Answer{Account: "alice", Text: respelt, Client: client}); err != nil || again != proof {
		t.Errorf("another spelling gave %v, %v; want %v", again, err, proof)
	}
}

func TestHardestPuzzleFitsOneBlock(t *testing.T) {
	issued, err := challenger(t, challenge.Settings{Work: 100_000_000}, "secret", "app", weirtest.NewClock(start)).Issue("alice")
	if err != nil || len(issued.Altcha.Salt)+len("100000000") > 55 {
		t.Fatalf("salt %q, %v: the browser's solver hashes at most 55 bytes", issued.Altcha.Salt, err)
	}
}

// altchaClient solves the puzzle in its argument as a program would, with ALTCHA's own library.
const altchaClient = `
import { solveChallenge } from "altcha-lib/v1";
const { algorithm, challenge, maxnumber, salt, signature } = JSON.parse(process.argv[1]).altcha;
if (maxnumber !== 1000) throw new Error("maxnumber is " + maxnumber);
const { number } = await solveChallenge(challenge, salt, algorithm, maxnumber).promise;
process.stdout.write(btoa(JSON.stringify({ algorithm, challenge, number, salt, signature })));`

const weirClient = `
solve(JSON.parse(process.argv[1]).altcha).then((answer) => process.stdout.write(answer));`

func TestJavaScriptSolversAnswerThePuzzle(t *testing.T) {
	node := testenv.Program(t, "node", "install Node.js")
	c := challenger(t, easy, "secret", "app", weirtest.NewClock(start))
	for name, script := range map[string]string{"altcha-lib": altchaClient, "Weir's own": challenge.Solver + weirClient} {
		t.Run(name, func(t *testing.T) {
			if _, err := os.Stat("../../../node_modules/altcha-lib"); err != nil && script == altchaClient {
				testenv.Missing(t, "altcha-lib", "run npm ci")
			}
			issued, err := c.Issue("alice")
			if err != nil {
				t.Fatal(err)
			}
			text, _ := json.Marshal(issued)
			answer, err := exec.CommandContext(t.Context(), node, "--input-type=module", "--eval", script, string(text)).CombinedOutput()
			if err == nil {
				_, err = c.Check(t.Context(), challenge.Answer{Account: "alice", Text: string(answer)})
			}
			if err != nil {
				t.Errorf("%v: %s", err, answer)
			}
		})
	}
}

func TestBadSettingsNameTheCause(t *testing.T) {
	for want, settings := range map[string]challenge.Settings{
		`unknown provider "captcha"`: {Provider: "captcha"},
		"need a hosted provider":     {Secret: "hush"},
		`hostname "https://a"`:       {Provider: "turnstile", SiteKey: "site", Secret: "hush", Hostnames: []string{"https://a"}},
		`action "log in"`:            {Provider: "turnstile", SiteKey: "site", Secret: "hush", Action: "log in"},
		"has no actions":             {Provider: "hcaptcha", SiteKey: "site", Secret: "hush", Action: "login"},
		"work 5":                     {Work: 5},
		"needs a site_key":           {Provider: "turnstile", Secret: "hush"},
		"work is a setting":          {Provider: "turnstile", SiteKey: "site", Secret: "hush", Work: 5000},
		`verify_url "example"`:       {Provider: "hcaptcha", SiteKey: "site", Secret: "hush", VerifyURL: "example"},
	} {
		if err := settings.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func FuzzVerify(f *testing.F) {
	c := challenger(f, easy, "secret", "app", weirtest.NewClock(start))
	f.Add(solved(f, c, "bob"))
	f.Add(base64.StdEncoding.EncodeToString([]byte(`{"algorithm":"SHA-256","salt":"?expires=x"}`)))
	f.Fuzz(func(t *testing.T, answer string) {
		if _, err := c.Check(t.Context(), challenge.Answer{Account: "alice", Text: answer, Client: client}); !errors.Is(err, challenge.ErrRejected) {
			t.Fatalf("%q, which nobody solved for alice, gave %v", answer, err)
		}
	})
}
