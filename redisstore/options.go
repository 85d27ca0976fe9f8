package redisstore

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// Outage says who decides while Redis cannot.
type Outage uint8

// The outage policies.
const (
	// Local applies the same limits in each process. Its counts outlast the outage,
	// so a Redis that comes and goes grants no fresh allowance each time.
	Local Outage = iota
	// Allow lifts every rate. Login budgets and caps on requests in flight stay in force, as under Local.
	Allow
	// Deny fails every decision with weir.ErrUnavailable, except one that has only shadow checks.
	Deny
)

var outageNames = [...]string{Local: "local", Allow: "allow", Deny: "deny"}

// String returns the name that ParseOutage reads.
func (o Outage) String() string {
	if o > Deny {
		return fmt.Sprintf("Outage(%d)", uint8(o))
	}
	return outageNames[o]
}

// ParseOutage reads "local", "allow" or "deny". The empty name is Local.
func ParseOutage(name string) (Outage, error) {
	for outage, known := range outageNames {
		if strings.EqualFold(cmp.Or(strings.TrimSpace(name), "local"), known) {
			return Outage(outage), nil
		}
	}
	return Local, fmt.Errorf("unknown outage policy %q: use local, allow or deny", name)
}

// Option changes a default of Open or New.
type Option func(*settings)

type settings struct {
	prefix  string
	timeout time.Duration
	outage  Outage
	logger  *slog.Logger
	tls     *tls.Config
	clock   memory.Clock // nil except in tests

	fallbackStore store.Store
	observeCall   func(time.Duration)
}

// WithPrefix starts every key with prefix instead of the URL's or "weir:". Stores
// with different prefixes share nothing.
func WithPrefix(prefix string) Option { return func(s *settings) { s.prefix = prefix } }

// WithTimeout sets how long Redis may take to answer before it counts as out. The
// default is 250 ms.
func WithTimeout(timeout time.Duration) Option { return func(s *settings) { s.timeout = timeout } }

// WithOutage sets the outage policy. The default is Local.
func WithOutage(outage Outage) Option { return func(s *settings) { s.outage = outage } }

// WithFallback keeps what is counted during outages in a memory store of the caller's, which
// nothing else may use. A store that is opened later on the same one grants no fresh allowance.
func WithFallback(memoryStore store.Store) Option {
	return func(s *settings) { s.fallbackStore = memoryStore }
}

// WithLatencyObserver has observe called with the round trip of each call that Redis answers.
// One call can hold many decisions. The function must be quick and safe for concurrent use.
func WithLatencyObserver(observe func(time.Duration)) Option {
	return func(s *settings) { s.observeCall = observe }
}

// WithLogger sends the news of outages to logger instead of slog.Default.
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// WithTLS makes Open connect with config, in place of what the URL says about TLS.
func WithTLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// WithClock makes the store go by clock instead of Redis's own time. It is for tests, with a
// weirtest.Clock: every store on one Redis must follow the same clock, or their counts are wrong.
func WithClock(clock interface{ Now() time.Time }) Option {
	return func(s *settings) { s.clock = clock }
}

const defaultTimeout = 250 * time.Millisecond

func newSettings(options []Option) (settings, error) {
	s := settings{prefix: "weir:", timeout: defaultTimeout}
	for _, option := range options {
		option(&s)
	}
	s.logger = cmp.Or(s.logger, slog.Default())
	if s.fallbackStore == nil {
		s.fallbackStore = memory.New(memory.Options{Clock: s.clock, Logger: s.logger})
	}
	switch _, inMemory := s.fallbackStore.(*memory.Store); {
	case !inMemory:
		return s, errors.New("the fallback must be a memory store: use weir.NewMemoryStore")
	case strings.ContainsAny(s.prefix, "{}"):
		return s, fmt.Errorf("key prefix %q: braces would choose a cluster's slots; use a prefix such as \"weir:\"", s.prefix)
	case s.timeout < time.Millisecond || s.timeout > time.Hour:
		return s, fmt.Errorf("store timeout %s: use from a millisecond to an hour, such as 250ms", s.timeout)
	}
	_, err := ParseOutage(s.outage.String())
	return s, err
}
