// Command memory times single decisions in memory, beside the fastest Go limiters.
package main

import (
	"flag"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

var long = flag.Bool("long", false, "also run the cases that take minutes: those with over three million hits in their logs, and the flood")

func main() {
	rig.Main(30*time.Millisecond, func(s *rig.Suite) error {
		for _, part := range []func(*rig.Suite) error{manyKeys, oneKey, contention, footprint, capacity, flood} {
			if err := part(s); err != nil {
				return err
			}
		}
		return nil
	})
}
