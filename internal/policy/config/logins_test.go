package config_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/login"
)

func parseLogin(t *testing.T, entry string) config.Login {
	t.Helper()
	settings, err := config.Parse("weir.yaml", []byte("logins: [{name: app, "+entry+"}]"))
	if err != nil {
		t.Fatal(err)
	}
	return settings.Logins[0]
}

func TestLoginFieldsChangeTheirPreset(t *testing.T) {
	django := parseLogin(t, "match: {path: /accounts/login/}, success: {sets_cookie: sid}, preset: django").Form
	if !slices.Equal(django.Methods, []string{"POST"}) || !slices.Equal(django.Paths, []string{"/accounts/login"}) ||
		django.Pages != nil || django.Success.SetsCookie != "sid" || !django.Success.Status.Has(302) {
		t.Errorf("django: %+v", django)
	}
	gitea := parseLogin(t, "preset: gitea, base_path: /git/, match: {host: git.example.com}")
	if gitea.Form.Pages[0] != "/git/user/login" || gitea.Code.Pending.RedirectsTo[0] != "/git/user/two_factor" ||
		!reflect.DeepEqual(gitea.Basic.Match, config.Match{Hosts: []string{"git.example.com"}, Paths: []string{"/git", "/v2"}}) {
		t.Errorf("gitea: %+v %+v %+v", gitea.Form, gitea.Code, gitea.Basic)
	}
	if basic := parseLogin(t, "preset: basic, match: {path: /dav}"); basic.Form != nil || basic.Basic.Paths[0] != "/dav" {
		t.Errorf("basic: %+v", basic)
	}
	if wordpress := parseLogin(t, "preset: wordpress, block: false"); wordpress.Block != nil {
		t.Errorf("wordpress: %+v", wordpress.Block)
	}
}

func TestLoginPolicyKeepsTheDefaultsThatItDoesNotName(t *testing.T) {
	want := login.DefaultPolicy()
	want.Strangers.Burst, want.Reserve, want.SourceCeiling = 8, 4, login.Limit{Count: 9, Per: time.Minute}
	if got := parseLogin(t, "policy: {strangers: {burst: 8}, source_ceiling: 9/min}"); got.Policy != want || got.AtGateway() {
		t.Errorf("got %+v", got)
	}
}

func TestLoginMistakesNameTheCause(t *testing.T) {
	const form = `match: {path: /session}, account: "field:user", `
	for entry, want := range map[string]string{
		"preset: djano":   `did you mean "django"?`,
		"base_path: /app": "there is no preset",
		`account: "field:user", success: {status: 302}`:                     "the login has no path",
		"match: {path: /session}":                                           "account is missing",
		form + `password: "field:pass"`:                                     "success is missing",
		form + "success: {status: 200-499}":                                 "401 cannot prove",
		form + "success: 302":                                               "success takes fields",
		"preset: django, account: ip":                                       "is not a place in a request",
		`preset: django, account: "field:password"`:                         "the same field",
		"preset: django, block: {method: PUT}":                              "would close the whole site",
		"preset: django, second_factor: {session_cookie: a}":                "second_factor has no path",
		"preset: basic, neutral: {status: 4xx}":                             "401 is how Basic says",
		"second_factor: {match: {path: /code}}":                             "follows a login form",
		form + "success: {json: ok}":                                        "json takes fields",
		form + "success: {json: {ok: []}}":                                  "ok has no value",
		form + `success: {status: 302}, second_factor: {code: "field:otp"}`: "cannot be told from a password",
		`preset: django, second_factor: {code: "field:password"}`:           "in the field of the name or the password",
		"preset: django, other_checks: [{success: {status: 302}}]":          "other_checks has no path",
		"preset: basic, other_checks: [{match: {path: /a}}]":                "go with a login form",
		"challenge: turnstile":                                              "needs a site_key",
		"policy: {challenge_life: 1m}":                                      "at least 5m",
		"policy: {token_failures: 0}":                                       "token_failures is 0",
		"preset: wordpress, second_factor: {match: {path: /code}}":          "add session_cookie",
	} {
		if _, err := config.Parse("weir.yaml", []byte("logins: [{name: app, "+entry+"}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
	if _, err := config.Parse("weir.yaml", []byte("store: redis://127.0.0.1\nlogins: [{name: app}]")); err == nil || !strings.Contains(err.Error(), "need a secret") {
		t.Errorf("on Redis without a secret: %v", err)
	}
}

func TestLoginManualsExamplesLoad(t *testing.T) {
	t.Setenv("TURNSTILE_SECRET", "hush")
	for _, example := range docstest.Blocks(t, "docs/login-gateway.md", "yaml") {
		settings, err := config.Parse("login-gateway.md", []byte(example))
		if err != nil {
			t.Errorf("%v in\n%s", err, example)
		} else if settings.Logins[0].Policy != login.DefaultPolicy() {
			t.Errorf("the manual's defaults are not the guard's: %+v", settings.Logins[0].Policy)
		}
	}
}
