package admin

import (
	"strings"
	"testing"
)

func TestStatusPrintsLossesAtTheMemoryCap(t *testing.T) {
	var text strings.Builder
	if err := (Status{Store: StoreStatus{Memory: Memory{Evictions: 1200, Full: 3}}}).Print(&text); err != nil {
		t.Fatal(err)
	}
	if want := "keys evicted: 1,200; new keys without room: 3\n"; !strings.Contains(text.String(), want) {
		t.Errorf("%q is not in\n%s", want, text.String())
	}
}
