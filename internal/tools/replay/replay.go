// Package replay runs access logs through a policy's own rules and limiters, on a
// clock that follows the logs, and reports what the policy would have refused.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/weir/weir/internal/policy/config"
)

// Log is one source of lines. It is opened when its turn comes.
type Log struct {
	Name string
	Open func() (io.ReadCloser, error)
}

// Options are optional.
type Options struct {
	// Format describes the lines in the syntax of nginx's log_format. By default, the built-in formats are recognised.
	Format string
	// ShowKeys reports the whole of a header, cookie or query value that names a caller.
	// These are often credentials, so by default only a fingerprint is shown.
	ShowKeys bool
	// Judging is told, now and then, how many of the requests have been judged.
	Judging func(done, total int64)
}

// checkEvery is how many lines or requests go by between looks at the context.
const checkEvery = 1 << 14

// Run reads every log before it judges a request, so neither the order of the logs nor
// that of their lines matters.
func Run(ctx context.Context, settings *config.Settings, logs []Log, options Options) (*Report, error) {
	in, err := newLoader(settings, options.Format)
	if err != nil {
		return nil, err
	}
	defer in.sorter.Close()
	for _, log := range logs {
		if err := in.read(ctx, log); err != nil {
			return nil, fmt.Errorf("%s: %w", log.Name, err)
		}
	}
	if in.requests == 0 {
		return nil, errors.New("there are no lines to replay: the logs are empty")
	}

	sim, err := newSimulator(settings, in)
	if err != nil {
		return nil, err
	}
	var done int64
	err = in.sorter.Drain(func(at int64, record string) error {
		if done++; done%checkEvery == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			if options.Judging != nil {
				options.Judging(done, in.requests)
			}
		}
		return sim.decide(ctx, at, record)
	})
	if err != nil {
		return nil, err
	}
	return sim.report(in, options), nil
}
