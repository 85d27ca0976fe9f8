package challenge_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/weirtest"
)

// checkHosted checks an answer sent to shop.example, with a stand-in for the provider.
func checkHosted(t *testing.T, settings challenge.Settings, status int, verdict string, want error) {
	t.Helper()
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil || r.PostForm.Encode() != "remoteip=192.0.2.1&response=token&secret=hush&sitekey=site" {
			t.Errorf("%s was sent %v, %v", settings.Provider, r.PostForm, err)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, verdict)
	}))
	defer standIn.Close()
	settings.SiteKey, settings.Secret, settings.VerifyURL = "site", "hush", standIn.URL
	answer := challenge.Answer{Account: "alice", Text: "token", Client: client, Host: "Shop.example:8443"}
	proof, err := challenger(t, settings, "secret", "app", weirtest.NewClock(start)).Check(t.Context(), answer)
	if !errors.Is(err, want) || (err == nil) != (proof.ID != "") {
		t.Errorf("%+v, told %d %s: got %v, %v; want %v", settings, status, verdict, proof, err, want)
	}
}

func TestAProvidersOwnErrorIsNotTheClients(t *testing.T) {
	failed := func(code string) string { return `{"success":false,"error-codes":["` + code + `"]}` }
	for _, c := range []struct {
		provider, verdict string
		status            int
		want              error
	}{
		{"turnstile", `{"success":true}`, 200, nil},
		{"hcaptcha", `{"success":true,"score":0.1}`, 200, nil}, // its score is a risk
		{"recaptcha", `{"success":true,"score":0.9}`, 200, nil},
		{"recaptcha", `{"success":true,"score":0.1}`, 200, challenge.ErrRejected},
		{"turnstile", failed("timeout-or-duplicate"), 400, challenge.ErrRejected},
		{"recaptcha", failed("invalid-input-response"), 200, challenge.ErrRejected},
		{"turnstile", failed("invalid-input-secret"), 400, challenge.ErrUnavailable},
		{"recaptcha", failed("missing-input-secret"), 200, challenge.ErrUnavailable},
		{"turnstile", failed("internal-error"), 200, challenge.ErrUnavailable},
		{"turnstile", failed("bad-request"), 400, challenge.ErrUnavailable},
		{"hcaptcha", failed("sitekey-secret-mismatch"), 200, challenge.ErrUnavailable},
		{"hcaptcha", `{"success":false}`, 429, challenge.ErrUnavailable},
		{"hcaptcha", `{"success":true}`, 503, challenge.ErrUnavailable},
		{"hcaptcha", `{}`, 200, challenge.ErrUnavailable},
		{"recaptcha", `<html>`, 200, challenge.ErrUnavailable},
	} {
		checkHosted(t, challenge.Settings{Provider: c.provider}, c.status, c.verdict, c.want)
	}
}

func TestASuccessForAnotherHostnameOrActionFails(t *testing.T) {
	byDefault := challenge.Settings{Provider: "turnstile"}
	named := challenge.Settings{Provider: "turnstile", Hostnames: []string{"a.example", "b.example"}, Action: "signin"}
	for _, c := range []struct {
		settings         challenge.Settings
		hostname, action string
		want             error
	}{
		{byDefault, "shop.example", "login", nil},
		{byDefault, "shop.example", "", nil},
		{byDefault, "shop.example", "newsletter", challenge.ErrOtherSite},
		{byDefault, "blog.shop.example", "login", challenge.ErrOtherSite},
		{byDefault, "not-provided", "login", challenge.ErrRejected},
		{named, "b.example", "signin", nil},
		{named, "shop.example", "signin", challenge.ErrOtherSite},
		{named, "", "signin", challenge.ErrOtherSite},
		{named, "b.example", "login", challenge.ErrOtherSite},
		{named, "b.example", "", challenge.ErrOtherSite},
		{challenge.Settings{Provider: "hcaptcha"}, "not-provided", "", nil},
		{challenge.Settings{Provider: "hcaptcha"}, "other.example", "", challenge.ErrOtherSite},
	} {
		checkHosted(t, c.settings, http.StatusOK, `{"success":true,"hostname":"`+c.hostname+`","action":"`+c.action+`"}`, c.want)
	}
}
