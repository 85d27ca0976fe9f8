package seal_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"testing"

	"github.com/weir/weir/internal/seal"
)

// The guard's and the receipts' stored formats are tested beside their contents, in
// packages login and api.

var secret = []byte("a secret for the tests alone")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestGateValuesOfVersion1OpenBothWays(t *testing.T) {
	key := must(seal.ForGate(secret, "app"))
	tag := key.Tag("session", "abc")
	stored := must(hex.DecodeString("01c37cc6db8691a46d37a8136c526e133ec547ebfb0eac532c6c12ccaa00de4ad165"))
	if contents, ok := key.Open(tag, stored); !ok || string(contents) != "alice" {
		t.Errorf("a stored value opened as %q, %t", contents, ok)
	}

	// This is how the first release opens a value.
	material := must(hkdf.Key(sha256.New, secret, nil, "weir gate 1 app", 64))
	first := must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(material[32:]))))
	sealed := key.Seal(tag, []byte("bob"))
	if contents, err := first.Open(nil, nil, sealed[1:], []byte(tag)); err != nil || sealed[0] != 1 || string(contents) != "bob" {
		t.Errorf("a new value opened as %q, %v", contents, err)
	}
}

func TestAValueOpensOnlyWholeWithItsKeyAndContext(t *testing.T) {
	keys := []*seal.Key{
		must(seal.ForGuard(secret, "app")), must(seal.ForGuard(secret, "other")), must(seal.ForGuard(secret[1:], "app")),
		must(seal.ForGate(secret, "app")), must(seal.ForReceipts(secret)),
	}
	for i, key := range keys {
		sealed := key.Seal("context", []byte("alice"))
		for j, opener := range keys {
			if _, ok := opener.Open("context", sealed); ok != (i == j) {
				t.Errorf("key %d opening key %d's value: %t", j, i, ok)
			}
		}
		if _, ok := key.Open("other", sealed); ok {
			t.Errorf("key %d ignored the context", i)
		}
		for at := range sealed {
			_, cut := key.Open("context", sealed[:at])
			sealed[at] ^= 1
			_, changed := key.Open("context", sealed)
			sealed[at] ^= 1
			if cut || changed {
				t.Errorf("key %d opened a value damaged at byte %d", i, at)
			}
		}
	}
}

func TestEachSealedTextHasOneID(t *testing.T) {
	key := must(seal.ForReceipts(secret))
	text := key.SealText("", []byte("alice"))
	_, id, _ := key.OpenText("", text)
	_, wrapped, _ := key.OpenText("", text[:8]+"\r\n"+text[8:])
	_, other, _ := key.OpenText("", key.SealText("", []byte("alice")))
	if id == "" || wrapped != id || other == id {
		t.Errorf("the ids are %x, %x when wrapped, and %x when sealed again", id, wrapped, other)
	}
}
