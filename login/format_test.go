package login

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// Tokens of version 1, for alice at the login app, issued at goldenTime under goldenSecret.
const (
	goldenSecret  = "a secret for the tests, 32 bytes"
	goldenDevice  = "AQAABroWlEcgAC0C1Bvp2VY6GEH1rvRRo9VysXlvHXuPsGsa"
	goldenPass    = "AYj4cyVD1yD7kar6hPHkOoJzFBdBnw8HHfhwiO-Xcp_amX6X8Edh9-Egm8zXLuoE7E9hW5FNjzeAyLEPWEBruOa-grC4fw30q7zUVKyE-UM"
	goldenAttempt = "AR5VK-dkzfwsCJ497CPfln4D5Lz2an1XriJH87bo3XretXhmnHZQH_yXJAwuW6-hFGvRPQTYG0tdHrucEXYn4QQr4Ha_yZZRxCq0jsJmGUhsS-0gEqOcyO4SHlq-ZYtN38TymiFDY7LSxy1KpSAMXtGgStOS5_shv5GLQyCDUoYewbpFLilmCRjRtFwg9wjJ7Zu9wFKrj4uCbLbhxhpJMMC9ciO5Xb9qunv7xz6tgkz9hYJYcTCnCHdov8aUWFl3yBPpp8iyIIfB16Gfo7aObvWCCxC_kIS7CSXd_pSf9-Ic0Qais7Xo-9mJyImpGpNzuBgHhNYi8lmxHCLotL3i4i3bXUABWo7n1SQLQ5JSfDU0EiC0nMBr5UBHQJGM1WnS1SYfbaEABQnyLYIvEJY"
)

var (
	goldenTime    = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	goldenRequest = Request{Account: "alice", Address: netip.MustParseAddr("2001:db8:1:2::3"), Password: "tangerine"}
)

func goldenGuard(t testing.TB, name, secret string) *Guard {
	t.Helper()
	g, err := New(name, Options{Store: weir.NewMemoryStore(weirtest.NewClock(goldenTime)), Secret: []byte(secret)})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestTokensOfVersion1StillOpen(t *testing.T) {
	g := goldenGuard(t, "app", goldenSecret)
	if e, err := g.Explain(t.Context(), Request{Account: "alice", Device: goldenDevice}); err != nil || e.Lane != KnownDevice {
		t.Errorf("the device: %+v, %v", e, err)
	}
	if account, _, err := g.RedeemPass(t.Context(), goldenPass, ""); err != nil || account != "alice" {
		t.Errorf("the pass: %q, %v", account, err)
	}
	old, resumeErr := g.Resume(goldenAttempt)
	fresh, beginErr := g.Begin(t.Context(), goldenRequest)
	if err := cmp.Or(resumeErr, beginErr); err != nil {
		t.Fatal(err)
	}
	// The keys are compared too, so state in a store is still found.
	for _, a := range []*Attempt{old, fresh} {
		a.claims, a.charges = slices.Clone(a.claims), slices.Clone(a.charges)
		a.keys, a.room = a.keys[:idAt], Attempt{}.room
		for i := range a.charges {
			a.charges[i].receipt.Generation = 0 // random
			a.charges[i].receipt.Made = 0       // added later
		}
	}
	if !reflect.DeepEqual(old, fresh) {
		t.Errorf("the attempt:\n got %+v\nwant %+v", old, fresh)
	}
}

// The first release reads an attempt up to the end of its keys, and from the account on.
func TestAnAttemptsTokenIsWholeAndKeepsItsFirstLayout(t *testing.T) {
	g := goldenGuard(t, "app", goldenSecret)
	a, err := g.Begin(t.Context(), goldenRequest)
	if err != nil {
		t.Fatal(err)
	}
	a.charges[0].receipt.Made, a.charges[1].receipt.Origin = 7, 8
	if resumed, err := g.Resume(a.Token()); err != nil || !slices.Equal(resumed.charges, a.charges) {
		t.Errorf("the charges %+v came back as %+v, %v", a.charges, resumed, err)
	}
	old, _ := g.Resume(goldenAttempt)
	stored, _ := g.open(forAttempt, goldenAttempt)
	again, _ := g.open(forAttempt, old.Token())
	if storedKeys, againKeys := stored.text(), again.text(); againKeys[:keysSize] != storedKeys || again != stored {
		t.Errorf("an attempt of version 1 is now written as %x, not %x", again, stored)
	}
}

func TestTokensBelongToTheirLoginSecretAndPurpose(t *testing.T) {
	for _, g := range []*Guard{goldenGuard(t, "other", goldenSecret), goldenGuard(t, "app", goldenSecret+"!")} {
		_, _, passErr := g.RedeemPass(t.Context(), goldenPass, "")
		_, attemptErr := g.Resume(goldenAttempt)
		e, _ := g.Explain(t.Context(), Request{Account: "alice", Device: goldenDevice})
		if !errors.Is(passErr, ErrToken) || !errors.Is(attemptErr, ErrToken) || e.Lane != Stranger {
			t.Errorf("another guard gave %v, %v and the lane %s", passErr, attemptErr, e.Lane)
		}
	}
	if _, err := goldenGuard(t, "app", goldenSecret).Resume(goldenPass); !errors.Is(err, ErrToken) {
		t.Errorf("a pass as an attempt gave %v", err)
	}
}

func TestRecordsOfVersion1StillOpen(t *testing.T) {
	p := DefaultPolicy()
	from := func(text string) string {
		bytes, _ := hex.DecodeString(text)
		return string(bytes)
	}
	got := fmt.Sprint(
		readHistory(from("010204")),
		readTrust(from("01c80102")),
		readInFlight(from("010469640602")),
		p.readSource(from("0106020406080470770a"), 5),
	)
	if want := "{1 2} {100 true} {id 3 true} {{3 1 2 3} 4 [{pw 5}]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// No text but a token that was issued opens as one.
func FuzzTokens(f *testing.F) {
	for _, seed := range []string{"", ".", goldenDevice, goldenDevice[1:] + "." + goldenDevice, goldenPass, goldenAttempt, "AQ"} {
		f.Add(seed)
	}
	g := goldenGuard(f, "app", goldenSecret)
	exact := g.key.Sum(forName, nil, "alice")
	issued := g.openDeviceTokens(goldenDevice, exact)
	f.Fuzz(func(t *testing.T, text string) {
		if w := g.openDeviceTokens(text, exact); w.since != 0 && (w.id != issued.id || w.trust != issued.trust) || len(w.others) > len(text)+1 {
			t.Errorf("tokens of %+v", w)
		}
		if a, err := g.Resume(text); err == nil && a.Account() != "alice" {
			t.Errorf("an attempt of %+v", a)
		}
	})
}

// A damaged record reads as something, which then survives being written.
func FuzzSourceRecord(f *testing.F) {
	f.Add("\x01\x06\x02\x04\x06\x08\x04pw\x0a")
	f.Add("\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff")
	f.Add("\x01\x06\x02\x04\x06\x08\x7f")
	p := DefaultPolicy()
	f.Fuzz(func(t *testing.T, found string) {
		s := p.readSource(found, 5)
		if written, ttl := p.sourceRecord(s, 5); ttl > 0 && !reflect.DeepEqual(p.readSource(written, 5), s) {
			t.Errorf("%+v came back as %+v", s, p.readSource(written, 5))
		}
	})
}
