package login_test

import (
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/weir/weir/login"
)

func TestSpellingsShareOneBudget(t *testing.T) {
	dropDomain := func(name string) string { return strings.TrimSuffix(name, "@example.com") }
	everywhere(t, login.Options{Fold: dropDomain}, func(w *world) {
		spellings := []string{"Bob", " bob", "ｂｏｂ", "b\u200bo\u00adb", "BOB\t", "𝐁𝐨𝐛", "b o\u00a0b", "bob\x00", "bob\ufe0f\u3164", "bob@example.com"}
		for _, name := range spellings {
			w.failFromMany(name, 1)
		}
		equal(w, "the budget", w.left(login.Request{Account: "bob"}, "stranger-budget"), 10)
		equal(w, "another account's", w.left(login.Request{Account: "bobby"}, "stranger-budget"), 20)
	})
}

func TestFold(t *testing.T) {
	guard := inMemory(t, login.Options{}).guard()
	for name, want := range map[string]string{
		"Straße": "strasse", "STRAẞE": "strasse", "İstanbul": "istanbul", "ıstanbul": "istanbul", "ΟΔΟΣ": "οδοσ", "οδος": "οδοσ",
		"Jose\u0301": "josé", "Jose\u200d\u0301": "josé", "ﬁona": "fiona", "\u212aim": "kim", "①": "1", "田中": "田中", "a\xffb": "a\ufffdb", "": "",
	} {
		if got := guard.Fold(name); got != want {
			t.Errorf("Fold(%q) = %q, want %q", name, got, want)
		}
	}
}

// checkFold holds Fold to being wider than the rules that apps have.
func checkFold(t *testing.T, guard *login.Guard, name string) {
	want := guard.Fold(name)
	for _, spelling := range []string{
		want, strings.ToUpper(name), strings.ToLower(name), cases.Fold().String(name), norm.NFKC.String(name), " " + name + "\u200b",
	} {
		if got := guard.Fold(spelling); got != want {
			t.Errorf("%+q folds to %+q, but %+q to %+q", name, want, spelling, got)
		}
	}
}

func TestEveryCasedOrCompatibleCharacterFolds(t *testing.T) {
	guard := inMemory(t, login.Options{}).guard()
	for r := range rune(0x20000) {
		if unicode.SimpleFold(r) != r || !norm.NFKC.IsNormalString(string(r)) {
			checkFold(t, guard, "a"+string(r))
		}
	}
}

func FuzzFold(f *testing.F) {
	for _, seed := range []string{"Bob", " ｂｏｂ\u200b", "İı", "ẞ", "Jose\u200d\u0301", "a\xff", "ᾈ", "Ꭰꭰ", "ﷺ"} {
		f.Add(seed)
	}
	guard, err := login.New("app", login.Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, name string) { checkFold(t, guard, name) })
}
