package apptest

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"github.com/weir/weir/internal/testutil/testenv"
)

func TestDjango(t *testing.T) {
	t.Parallel()
	django := startDjango(t)
	t.Run("form", func(t *testing.T) { djangoForm(guard(t, django.url, "preset: django, "+strict)) })
	t.Run("audit", func(t *testing.T) { auditDjango(guard(t, django.url, "preset: django"), django) })
}

func djangoSignIn(b *browser, name, password string) page {
	b.get("/admin/login/")
	return b.post("/admin/login/", "csrfmiddlewaretoken", b.cookie("csrftoken"), "username", name, "password", password, "next", "/admin/")
}

func djangoForm(g *gateway) {
	g.wantVerified()
	owner, insider := g.browser(), g.browser()
	djangoSignIn(owner, "alice", alicePassword).want(http.StatusFound).wantTrust(true)
	owner.get("/admin/").want(http.StatusOK)
	djangoSignIn(g.browser(), "ａｌｉｃｅ", alicePassword).want(http.StatusFound) // Django applies NFKC
	djangoSignIn(insider, "bob", bobPassword).want(http.StatusFound)

	for range 5 { // without a CSRF token, no password is checked or charged
		g.browser().post("/admin/login/", "username", "alice", "password", "guess").want(http.StatusForbidden)
	}
	g.browser().post("/admin/login/", "username", "decoy", "username", "alice", "password", "guess").want(http.StatusBadRequest)
	djangoSignIn(insider, "alice", "guess").want(http.StatusOK).wantTrust(false)
	djangoSignIn(g.browser(), "ａｌｉｃｅ", "guess").want(http.StatusOK)
	djangoSignIn(g.browser(), " alice", "guess").want(http.StatusOK)
	djangoSignIn(g.browser(), "alice", alicePassword).want(http.StatusTooManyRequests)

	owner.forget("sessionid")
	djangoSignIn(owner.move(), "alice", alicePassword).want(http.StatusFound)
}

func giteaSignIn(b *browser, name, password string) page {
	return b.post("/user/login", "user_name", name, "password", password, "remember", "on")
}

func TestGitea(t *testing.T) {
	t.Parallel()
	gitea := startGitea(t)
	upstream := gitea.url
	t.Run("audit", func(t *testing.T) { auditGitea(guard(t, upstream, "preset: gitea"), gitea) })
	for name, test := range map[string]func(*testing.T, *gateway){"form": giteaForm, "git": giteaGit, "mailed links": giteaMailedLinks} {
		t.Run(name, func(t *testing.T) { test(t, guard(t, upstream, "preset: gitea, "+strict)) })
	}
	t.Run("second factor", func(t *testing.T) {
		giteaSecondFactor(t, guard(t, upstream, "preset: gitea, policy: {codes: {burst: 2}}"))
	})
	t.Run("the basic preset", func(t *testing.T) {
		g := guard(t, upstream, "preset: basic, match: {path: /api/v1/user}, "+strict)
		g.wantVerified()
		owner := g.browser()
		owner.get("/api/v1/user", "Authorization", basic("alice", alicePassword)).want(http.StatusOK).wantTrust(true)
		for _, guess := range []string{"a", "b", "c"} {
			g.browser().get("/api/v1/user", "Authorization", basic("alice", guess)).want(http.StatusUnauthorized)
		}
		g.browser().get("/api/v1/user", "Authorization", basic("alice", alicePassword)).want(http.StatusTooManyRequests)
		owner.get("/api/v1/user", "Authorization", basic("alice", alicePassword)).want(http.StatusOK)
	})
}

func giteaForm(_ *testing.T, g *gateway) {
	g.wantVerified("--basic-path", "/api/v1/user")
	owner, insider := g.browser(), g.browser()
	giteaSignIn(owner, "alice", alicePassword).want(http.StatusSeeOther).wantTrust(true)
	giteaSignIn(insider, "bob", bobPassword).want(http.StatusSeeOther)

	giteaSignIn(insider, "alice", "guess").want(http.StatusSeeOther).wantTrust(false) // redirected unchecked
	insider.forget("i_like_gitea")                                                    // leaves "remember me"
	giteaSignIn(insider, "alice", "another").wantTrust(false)
	g.browser().do("POST", "/user/login", `{"UserName":"alice","Password":"guess"}`, "Content-Type", "application/json").want(http.StatusBadRequest)
	giteaSignIn(g.browser(), "ALICE", "guess").want(http.StatusOK)
	giteaSignIn(g.browser(), "alice", alicePassword).want(http.StatusTooManyRequests)

	owner.forget("i_like_gitea", "gitea_incredible")
	giteaSignIn(owner.move(), "alice", alicePassword).want(http.StatusSeeOther).wantTrust(true)
}

func giteaGit(t *testing.T, g *gateway) {
	git := testenv.Program(t, "git", "apt-get install git")
	clone := func(from *browser, password string) string {
		folder := filepath.Join(t.TempDir(), "clone")
		cmd := exec.Command(git, "-c", "http.extraHeader=X-Forwarded-For: "+from.address, "clone",
			strings.Replace(g.URL, "://", "://alice:"+password+"@", 1)+"/alice/secrets.git", folder)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_NOSYSTEM=1"}
		output, _ := cmd.CombinedOutput() // the file tells
		if _, err := os.Stat(filepath.Join(folder, "README.md")); err != nil {
			return string(output)
		}
		return "cloned"
	}
	wantClone := func(from *browser, password, want string) {
		t.Helper()
		if got := clone(from, password); !strings.Contains(got, want) {
			t.Fatalf("git said %q, want %q", got, want)
		}
	}
	create := func(name, password, path, body string) page {
		return g.browser().do("POST", "/api/v1"+path, body, "Authorization", basic(name, password), "Content-Type", "application/json").want(http.StatusCreated)
	}
	create("alice", alicePassword, "/user/repos", `{"name":"secrets","private":true,"auto_init":true}`)
	token := create("bob", bobPassword, "/users/bob/tokens", `{"name":"ci","scopes":["all"]}`).find(`"sha1":"(\w+)"`)

	laptop, insider := g.browser(), g.browser()
	wantClone(laptop, alicePassword, "cloned")
	insider.get("/api/v1/user", "Authorization", basic("alice", token)).want(http.StatusOK) // as bob
	insider.get("/explore/repos", "Authorization", basic("alice", "a")).want(http.StatusOK).wantTrust(false)
	for _, guess := range []string{"b", "c"} {
		wantClone(g.browser(), guess, "Authentication failed")
	}
	wantClone(insider, alicePassword, "429")
	giteaSignIn(g.browser(), "alice", alicePassword).want(http.StatusTooManyRequests)
	wantClone(laptop, alicePassword, "cloned")
}

func giteaSecondFactor(t *testing.T, g *gateway) {
	const enroll, twoFactor = "/user/settings/security/two_factor/enroll", "/user/two_factor"
	enrolled := g.browser()
	giteaSignIn(enrolled, "bob", bobPassword)
	key := enrolled.get(enroll).want(http.StatusOK).find(`\b([A-Z2-7]{64})\b`)
	sendCode := func(b *browser, path string, at time.Time) page {
		code, err := totp.GenerateCode(key, at)
		if err != nil {
			t.Fatal(err)
		}
		return b.post(path, "_csrf", b.cookie("_csrf"), "passcode", code)
	}
	sendCode(enrolled, enroll, time.Now()).want(http.StatusSeeOther)

	if output, status := g.command(bobPassword, "verify", "bob"); status != 0 {
		t.Errorf("weir login verify: status %d\n%s", status, output)
	}

	owner, thief := g.browser(), g.browser()
	giteaSignIn(owner, "bob", bobPassword).want(http.StatusSeeOther).wantTrust(false)
	sendCode(owner, twoFactor, time.Now()).want(http.StatusSeeOther).wantTrust(true)
	giteaSignIn(thief, "bob", bobPassword).want(http.StatusSeeOther).wantTrust(false)
	sendCode(thief, twoFactor, time.Unix(0, 0)).want(http.StatusOK)
	thief.post(twoFactor+"/scratch", "token", "guess").want(http.StatusOK)
	sendCode(thief, twoFactor, time.Now()).want(http.StatusTooManyRequests)
}

func TestWordPress(t *testing.T) {
	t.Parallel()
	wordpress := startWordPress(t)
	t.Run("form", func(t *testing.T) { wordpressForm(guard(t, wordpress.url, "preset: wordpress, "+strict)) })
	t.Run("audit", func(t *testing.T) { auditWordPress(guard(t, wordpress.url, "preset: wordpress"), wordpress) })
}

func wordpressForm(g *gateway) {
	g.wantVerified()
	signIn := func(b *browser, name, password string) page {
		return b.post("/wp-login.php", "log", name, "pwd", password)
	}
	owner, insider := g.browser(), g.browser()
	signIn(owner, "alice", alicePassword).want(http.StatusFound).wantTrust(true)
	g.browser().post("/wp-login.php", "log", "alice", "pwd", alicePassword, "interim-login", "1").want(http.StatusOK).wantTrust(true)
	g.browser().post("/wp-login.php?action=lostpassword", "user_login", "nobody").want(http.StatusOK)
	g.browser().do("POST", "/xmlrpc.php", "<methodCall/>", "Content-Type", "text/xml").want(http.StatusForbidden)

	// In each of these PHP finds no field, and WordPress would renew the insider's own session.
	signIn(insider, "bob", bobPassword).want(http.StatusFound)
	insider.post("/wp-login.php?log=alice&pwd=x").want(http.StatusBadRequest)
	insider.do("POST", "/wp-login.php", `{"log":"alice","pwd":"x"}`).want(http.StatusBadRequest)
	insider.do("POST", "/wp-login.php", strings.Repeat("a=1&", 1001)+"log=alice&pwd=x").want(http.StatusBadRequest)

	for _, spelling := range []string{"<b>alice</b>", "álí%41ce", "ali&amp;ce"} {
		signIn(g.browser(), spelling, "guess").want(http.StatusOK).find(`password you entered for the username <strong>(alice)`)
	}
	signIn(g.browser(), "alice", alicePassword).want(http.StatusTooManyRequests)
	signIn(owner.move(), "alice", alicePassword).want(http.StatusFound)
}
