package gate

import (
	"encoding/hex"
	"testing"
)

// Cookies and records made by earlier releases must still open.
func TestSealedFormat(t *testing.T) {
	s, err := newSealer([]byte("a secret for the tests alone"), "app")
	if err != nil {
		t.Fatal(err)
	}
	tag := s.tag("session", "abc")
	sealed, _ := hex.DecodeString("01c37cc6db8691a46d37a8136c526e133ec547ebfb0eac532c6c12ccaa00de4ad165")
	if text, ok := s.open(tag, sealed); !ok || text != "alice" {
		t.Errorf("opened %q, %t; today's bytes are %x", text, ok, s.seal(tag, "alice"))
	}
	if _, ok := s.open(s.tag("session", "abd"), sealed); ok {
		t.Error("it opened for another session")
	}
}
