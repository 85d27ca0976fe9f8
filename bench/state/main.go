// Command state measures the state folder: what it writes under traffic, how long a change
// takes to reach the disk, and how long a start takes. It needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/statedir"
)

// scenario is a store's contents, and the requests a second that then fall on random keys of it.
type scenario struct{ limits, keys, hits, perSecond int }

var scenarios = []scenario{
	{1, 4_400_000, 1, 10},
	{1, 4_400_000, 1, 50_000},
	{1, 40_000, 100, 1000},
	{1000, 1000, 1, 1000},
	{1, 30_000_000, 1, 50_000},
}

func main() {
	rig.Main(10*time.Second, func(s *rig.Suite) error {
		rig.Header("Limits × keys × hits, requests", "Written a second", "Most that a kill would lose", "The same while filling", "File", "Stop", "Start")
		for i, c := range scenarios {
			name := fmt.Sprintf("%d × %s × %d, %s/s", c.limits, humanize.Comma(int64(c.keys)), c.hits, humanize.Comma(int64(c.perSecond)))
			if s.Wants(name) {
				if err := measure(name, filepath.Join(s.Dir, strconv.Itoa(i)), c, s.Time); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func measure(name, dir string, c scenario, length time.Duration) error {
	fillGap, err := fill(dir, c)
	if err != nil {
		return err
	}
	debug.FreeOSMemory()
	began := time.Now()
	folder, limiters, err := open(dir, c)
	if err != nil {
		return err
	}
	start := time.Since(began)

	before, errBefore := bytesWritten()
	gap, errTraffic := traffic(folder, limiters, c, length)
	began = time.Now()
	errClose := folder.Close()
	stop := time.Since(began)
	after, errAfter := bytesWritten()
	file, err := os.Stat(filepath.Join(dir, "counts"))
	if err := errors.Join(errBefore, errTraffic, errClose, errAfter, err); err != nil {
		return err
	}
	rig.Row(name, humanize.Bytes(uint64(float64(after-before)/length.Seconds())), gap.Round(time.Millisecond), fillGap.Round(time.Millisecond),
		humanize.Bytes(uint64(file.Size())), stop.Round(time.Millisecond), start.Round(time.Millisecond))
	return nil
}

func open(dir string, c scenario) (*statedir.Folder, []*weir.Limiter, error) {
	folder, err := statedir.Open(dir, slog.Default())
	limiters := make([]*weir.Limiter, c.limits)
	// An operator raises the default cap only as far as the keys need.
	memoryCap := max(store.DefaultMaxBytes, 64*int64(c.keys))
	for i := 0; i < c.limits && err == nil; i++ {
		limiters[i], err = weir.New(strconv.Itoa(i), weir.SlidingWindow(1000, time.Hour), weir.WithStore(folder.Store()), weir.WithMemoryCap(memoryCap))
	}
	return folder, limiters, err
}

// fill adds keys as fast as one core can, which makes the file grow and be compacted several
// times. It returns what traffic does.
func fill(dir string, c scenario) (longest time.Duration, err error) {
	folder, limiters, err := open(dir, c)
	for _, limiter := range limiters {
		for i := 0; i < c.keys*c.hits && err == nil; i++ {
			if _, err = limiter.Allow(context.Background(), strconv.Itoa(i%c.keys)); i%1000 == 0 {
				longest = max(longest, time.Since(folder.SavedUpTo()))
			}
		}
	}
	if err != nil {
		return 0, err
	}
	return longest, folder.Close()
}

// traffic returns the longest that a change can have waited for the disk.
func traffic(folder *statedir.Folder, limiters []*weir.Limiter, c scenario, length time.Duration) (longest time.Duration, err error) {
	for start, sent := time.Now(), 0; time.Since(start) < length && err == nil; time.Sleep(time.Millisecond) {
		for ; float64(sent) < time.Since(start).Seconds()*float64(c.perSecond) && err == nil; sent++ {
			_, err = limiters[rand.N(c.limits)].Allow(context.Background(), strconv.Itoa(rand.N(c.keys)))
		}
		longest = max(longest, time.Since(folder.SavedUpTo()))
	}
	return longest, err
}

// bytesWritten is what this process has sent to the disk, in whole pages.
func bytesWritten() (bytes int64, err error) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "\nwrite_bytes:")
	_, err = fmt.Sscan(rest, &bytes)
	return bytes, err
}
