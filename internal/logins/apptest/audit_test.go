package apptest

import (
	"encoding/json"
	"net/http"
	"testing"
)

// The audits go through each caller of the password check that a preset lists.

func auditGitea(g *gateway, gitea app) {
	const raw = "/nobody/nothing/raw/branch/main/x"
	insider, withOpenID := g.browser(), g.browser()
	giteaSignIn(insider, "bob", bobPassword).want(http.StatusSeeOther)
	verifyOpenID(withOpenID, gitea)
	var token struct{ SHA1 string }
	_ = json.Unmarshal([]byte(g.browser().do("POST", "/api/v1/users/bob/tokens", `{"name":"audit","scopes":["all"]}`,
		"Authorization", basic("bob", bobPassword), "Content-Type", "application/json").want(http.StatusCreated).body), &token)
	session, key := insider.cookies(), pair{"X-NuGet-ApiKey", token.SHA1}

	g.audit(gitea, "carol", []pair{session, key},
		wayIn{method: "POST", path: "/user/login", nameField: "user_name", passwordField: "password", alias: "UserName"},
		wayIn{method: "POST", path: "/user/openid/connect", nameField: "user_name", passwordField: "password", alias: "UserName", headers: []pair{withOpenID.cookies()}},
		wayIn{method: "GET", path: "/api/v1/user"},
		wayIn{method: "GET", path: raw},
		wayIn{method: "GET", path: raw, headers: []pair{session}},
		wayIn{method: "GET", path: "/bob/nothing.git/info/refs", query: "service=git-upload-pack"},
		wayIn{method: "GET", path: "/bob.rss"},
		wayIn{method: "GET", path: "/api/packages/bob/generic/a/1/b", headers: []pair{key}},
		wayIn{method: "GET", path: "/v2/token"},
	)

	// Gitea splits the header at any Unicode space.
	g.browser().get("/api/v1/user", "Authorization", "\u00a0"+basic("carol", "guess")).want(http.StatusBadRequest)

	// These redirect or fail with a new session, and check nothing.
	for _, path := range []string{"/user/openid/connect", "/user/link_account_signin"} {
		g.browser().post(path, "user_name", "carol", "password", "guess").wantTrust(false)
	}
	withOpenID.post("/user/openid/connect", "user_name", "carol", "password", carolPassword).want(http.StatusSeeOther).wantTrust(true)

	// Gitea answers 401 here without a look at the password, and so it does where alice has no access.
	docker, right := g.browser(), basic("alice", alicePassword)
	for range 4 {
		docker.get("/v2/", "Authorization", right).want(http.StatusUnauthorized)
		docker.do("PUT", "/api/packages/bob/generic/a/1/b", "x", "Authorization", right).want(http.StatusUnauthorized)
	}
	docker.get("/v2/token", "Authorization", right).want(http.StatusOK)
	insider.get(raw, "Authorization", right).want(http.StatusNotFound)
	g.wantFailures("alice", 0)

	insider.post("/user/settings/account", "_csrf", insider.cookie("_csrf"), "old_password", "guess", "password", "a-new-password", "retype", "a-new-password").want(http.StatusSeeOther)
	insider.post("/user/settings/account/delete", "_csrf", insider.cookie("_csrf"), "password", "guess").want(http.StatusOK)
	g.wantFailures("bob", 2)
}

// giteaMailedLinks guesses at the pages that take a mailed link, each of which has one budget.
func giteaMailedLinks(_ *testing.T, g *gateway) {
	for _, path := range []string{"/user/activate", "/user/recover_account"} {
		for range 3 {
			g.browser().post(path, "code", path, "password", "guess").want(http.StatusOK)
		}
		g.browser().post(path, "code", path, "password", "guess").want(http.StatusTooManyRequests)
	}
}

func auditDjango(g *gateway, django app) {
	const change = "/admin/password_change/"
	insider := g.browser()
	djangoSignIn(insider, "bob", bobPassword).want(http.StatusFound)
	csrf := insider.cookie("csrftoken")
	g.audit(django, "alice", []pair{insider.cookies()},
		wayIn{method: "POST", path: "/admin/login/", nameField: "username", passwordField: "password", headers: []pair{{"Cookie", "csrftoken=" + csrf}, {"X-CSRFToken", csrf}}},
		wayIn{method: "POST", path: "/admin/login/", nameField: "username", passwordField: "password", headers: []pair{insider.cookies()}, fields: []pair{{"csrfmiddlewaretoken", csrf}}},
	)

	// The name in this form is ignored: Django checks the password of whoever is signed in.
	owner := g.browser()
	djangoSignIn(owner, "alice", alicePassword).want(http.StatusFound)
	g.audit(django, "alice", []pair{{"X-Remote-User", "bob"}},
		wayIn{method: "POST", path: change, nameField: "username", passwordField: "old_password", headers: []pair{owner.cookies(), {"X-CSRFToken", owner.cookie("csrftoken")}}})
	owner.post(change, "csrfmiddlewaretoken", owner.cookie("csrftoken"), "old_password", alicePassword, "new_password1", alicePassword, "new_password2", alicePassword).want(http.StatusFound)
	g.wantFailures("alice", 0)
}

func auditWordPress(g *gateway, wordpress app) {
	insider := g.browser()
	insider.post("/wp-login.php", "log", "bob", "pwd", bobPassword).want(http.StatusFound)
	g.audit(wordpress, "alice", []pair{insider.cookies()},
		wayIn{method: "POST", path: "/wp-login.php", nameField: "log", passwordField: "pwd"},
		wayIn{method: "GET", path: "/index.php", query: "rest_route=/wp/v2/users/me"},
	)

	job, right := g.browser(), basic("alice", applicationPassword)
	job.get("/?rest_route=/wp/v2/posts/999", "Authorization", right).want(http.StatusNotFound).wantTrust(true)
	job.get("/?rest_route=/wp/v2/users/me", "Authorization", right).want(http.StatusOK)
	g.wantFailures("alice", 0)
}
