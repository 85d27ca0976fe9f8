package timesort_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/tools/replay/timesort"
)

type record struct {
	at   int64
	rank uint64
	text string
}

func setTempDir(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestRecordsComeBackByTimeThenRankThenArrival(t *testing.T) {
	for name, count := range map[string]int{"none": 0, "in memory": 100, "through a file": 4000} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			setTempDir(t, dir)
			var sorter timesort.Sorter
			var want, got []record
			random := rand.New(rand.NewPCG(1, 2))
			for _, rank := range []uint64{2, 0, 1} {
				err := sorter.Begin(rank)
				for i := range count {
					length := random.IntN(2000)
					if i == 7 {
						length = 100_000
					}
					r := record{random.Int64N(50), rank, strconv.Itoa(i) + strings.Repeat("x", length)}
					want, err = append(want, r), cmp.Or(err, sorter.Add(r.at, []byte(r.text)))
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			slices.SortStableFunc(want, func(a, b record) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.rank, b.rank)) })
			err := sorter.Drain(func(at int64, text string) error {
				got = append(got, record{at: at, text: text})
				return nil
			})
			if err != nil || !slices.EqualFunc(got, want, func(a, b record) bool { return a.at == b.at && a.text == b.text }) {
				t.Errorf("%d of %d records, or in another order: %v", len(got), len(want), err)
			}
			sorter.Close()
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("%s was left behind", left[0].Name())
			}
		})
	}
}

func TestOnlyALargeSortNeedsATemporaryFolder(t *testing.T) {
	setTempDir(t, filepath.Join(t.TempDir(), "missing"))
	var sorter timesort.Sorter
	defer sorter.Close()
	for mebibytes := range 64 {
		if err := sorter.Add(0, make([]byte, 1<<20)); err != nil {
			if mebibytes < 4 || !strings.Contains(err.Error(), "TMPDIR") {
				t.Errorf("after %d MiB: %v", mebibytes, err)
			}
			return
		}
	}
	t.Error("64 MiB stayed in memory")
}
