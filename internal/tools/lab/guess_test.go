package lab

import (
	"net/url"
	"slices"
	"testing"
)

func TestADayOfGuessing(t *testing.T) {
	for _, c := range []struct {
		settings                         string
		unlimited, perAddress, mostGuard int64
	}{
		{"addresses=1&solver=1", 86_400, 7_200, 37},
		{"addresses=500", 43_200_000, 3_600_000, 58},
		{"addresses=500&solver=1", 43_200_000, 3_600_000, 68},
	} {
		settings, _ := url.ParseQuery(c.settings)
		g, err := guess(t.Context(), settings)
		if err != nil {
			t.Fatal(err)
		}
		got := []int64{slices.Max(g.Unlimited), slices.Max(g.PerAddress), slices.Max(g.PerAccount)}
		if want := []int64{c.unlimited, c.perAddress, 7_200}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", c.settings, got, want)
		}
		if guarded := slices.Max(g.Guarded); guarded > c.mostGuard || guarded < c.mostGuard-3 {
			t.Errorf("%s: %d guesses passed the guard, want close to its bound of %d", c.settings, guarded, c.mostGuard)
		}
	}
}
