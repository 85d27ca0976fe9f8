package auth

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/weir/weir/internal/policy/config"
)

func authenticator(t testing.TB, policy string, previous *Authenticator) *Authenticator {
	t.Helper()
	settings, err := config.Parse("weir.yaml", []byte(policy))
	if err != nil {
		t.Fatal(err)
	}
	a, err := New(settings.Auth, slog.New(slog.DiscardHandler), previous)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAPIKeys(t *testing.T) {
	key, stored := NewAPIKey()
	other, _ := NewAPIKey()
	a := authenticator(t, fmt.Sprintf("auth: {api_keys: [{hash: %s, user: alice, tier: pro, claims: {org: acme}}]}", stored), nil)
	for _, c := range []struct {
		header http.Header
		want   error
	}{
		{http.Header{"X-Api-Key": {key}}, nil},
		{http.Header{"Authorization": {"bearer  " + key}}, nil},
		{http.Header{"X-Api-Key": {key}, "Authorization": {"Bearer the-upstreams-own"}}, nil},
		{http.Header{}, ErrMissing},
		{http.Header{"X-Api-Key": {""}, "Authorization": {"Basic " + key}}, ErrMissing},
		{http.Header{"X-Api-Key": {other}}, ErrInvalid},
		{http.Header{"X-Api-Key": {stored}}, ErrInvalid},
		{http.Header{"X-Api-Key": {key, other}}, ErrInvalid},
		{http.Header{"Authorization": {"Bearer " + key, "Bearer " + other}}, ErrInvalid},
	} {
		id, err := a.Authenticate(t.Context(), c.header, config.AuthAPIKey)
		if !errors.Is(err, c.want) || (id.User+id.Tier+id.Claims["org"] == "aliceproacme") != (err == nil) {
			t.Errorf("%v: got %v and %v, want %v", c.header, id, err, c.want)
		}
	}
}

// The hash is sha256sum's of the key.
func TestAStoredHashStillOpens(t *testing.T) {
	a := authenticator(t, "auth: {api_keys: [{user: alice, hash: sha256:2a6cf59fd73c770b2b81d1031930824362b5f3c7bb80e175b81a0deebee974b7}]}", nil)
	if id, err := a.Authenticate(t.Context(), http.Header{"X-Api-Key": {"weir_ABCDEFGHIJKLMNOPQRSTUVWXYZ"}}, config.AuthAPIKey); id.User != "alice" {
		t.Error(err)
	}
}

func TestRefusals(t *testing.T) {
	for err, want := range map[error]string{ErrMissing: "401 Bearer", ErrInvalid: `401 Bearer error="invalid_token"`, ErrUnavailable: "503 "} {
		w := httptest.NewRecorder()
		Refuse(w, httptest.NewRequest(http.MethodGet, "/", nil), err)
		if got := fmt.Sprint(w.Code, " ", w.Header().Get("WWW-Authenticate")); got != want {
			t.Errorf("%v: got %s, want %s", err, got, want)
		}
	}
}
