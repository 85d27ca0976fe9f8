// Command state times saving and loading the state folder.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/internal/store/statedir"
)

type contents struct{ limits, keys, hits int }

func main() {
	rig.Main(time.Second, func(s *rig.Suite) error {
		rig.Header("Limits × keys × hits", "file", "save", "load")
		for i, c := range []contents{{1, 1000, 1}, {1, 4_000_000, 1}, {1, 40_000, 100}, {1000, 1000, 1}} {
			name := fmt.Sprintf("%d × %s × %d", c.limits, humanize.Comma(int64(c.keys)), c.hits)
			if s.Wants(name) {
				if err := measure(name, filepath.Join(s.Dir, strconv.Itoa(i)), c); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func measure(name, dir string, c contents) error {
	folder, err := statedir.Open(dir, slog.Default())
	if err != nil {
		return err
	}
	if err := fill(folder, c); err != nil {
		return err
	}
	if err := folder.Close(); err != nil {
		return err
	}

	start := time.Now()
	if folder, err = statedir.Open(dir, slog.Default()); err != nil {
		return err
	}
	load := time.Since(start)
	if err := fill(folder, contents{1, 1, 1}); err != nil { // an unchanged store is not saved
		return err
	}
	start = time.Now()
	closeErr := folder.Close()
	save := time.Since(start)
	file, err := os.Stat(filepath.Join(dir, "counts"))
	if err := errors.Join(closeErr, err); err != nil {
		return err
	}
	rig.Row(name, humanize.IBytes(uint64(file.Size())), save.Round(time.Millisecond), load.Round(time.Millisecond))
	return nil
}

func fill(folder *statedir.Folder, c contents) error {
	for name := range c.limits {
		limiter, err := weir.New(strconv.Itoa(name), weir.SlidingWindow(1000, time.Hour), weir.WithStore(folder.Store()))
		if err != nil {
			return err
		}
		for i := range c.keys * c.hits {
			if _, err := limiter.Allow(context.Background(), strconv.Itoa(i%c.keys)); err != nil {
				return err
			}
		}
	}
	return nil
}
