// Package redisstore shares limits between servers through Redis or Valkey: one node,
// a Sentinel set or a cluster.
//
//	store, err := redisstore.Open(ctx, "redis://127.0.0.1:6379")
//	limiter, err := weir.New("api", weir.SlidingWindow(100, time.Minute), weir.WithStore(store))
//
// Decisions are as exact as in memory, and go by Redis's clock. Each takes one round
// trip, which concurrent callers share, and repeats of a refusal take none. While
// Redis is out, an [Outage] policy decides, and resets and the refunds of what Redis
// holds fail with weir.ErrUnavailable.
package redisstore

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/weir/weir/internal/store"
)

// Store is a weir.Store on Redis. It is safe for concurrent use.
type Store struct {
	settings
	address  string
	option   *rueidis.ClientOption          // nil with the caller's own client
	client   atomic.Pointer[rueidis.Client] // nil until Redis has answered
	batchers atomic.Pointer[[]*batcher]
	senders  senderPool
	refusals *refusalCache
	fallback fallback

	running       context.Context
	stop          context.CancelFunc
	background    sync.WaitGroup
	redialing     sync.Mutex
	checkEviction sync.Once

	calls, decisions, degraded atomic.Uint64

	mu           sync.Mutex // taken after a batcher's
	batchersDown int
	cause        error
	since        time.Time
	outages      uint64
}

// Open connects to the Redis that a URL names:
//
//	redis://user:password@host:6379/0            one node, or any node of a cluster
//	rediss://host:6380?ca_file=ca.pem            TLS
//	redis://a:26379?addr=b:26379&master_set=main sentinels
//	unix:///run/redis.sock
//
// A bad URL, password or certificate is an error. A Redis that is down is not, nor is one
// that stays silent for twice the timeout: the store starts under its outage policy, and
// connects when it can. The context bounds only Open itself.
func Open(ctx context.Context, url string, options ...Option) (*Store, error) {
	to, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s, err := newStore(ctx, to.InitAddress, append(to.options, options...))
	if err != nil {
		return nil, err
	}
	s.option = &to.ClientOption
	tune(s.option, s.settings)
	return s.start(ctx)
}

// New is Open for a client of the caller's, which Close leaves open. The client must
// not set ConnLifetime, with which it may send a script twice.
func New(ctx context.Context, client rueidis.Client, options ...Option) (*Store, error) {
	if client == nil {
		return nil, errors.New("the Redis client is nil: pass one from rueidis.NewClient, or use Open")
	}
	s, err := newStore(ctx, slices.Sorted(maps.Keys(client.Nodes())), options)
	if err != nil {
		return nil, err
	}
	s.client.Store(&client)
	return s.start(ctx)
}

func newStore(ctx context.Context, addresses []string, options []Option) (*Store, error) {
	chosen, err := newSettings(options)
	if err != nil {
		return nil, err
	}
	s := &Store{settings: chosen, address: strings.Join(addresses, ","), refusals: newRefusalCache(), since: time.Now()}
	if s.fallback, err = newFallback(ctx, s.fallbackStore); err != nil {
		return nil, err
	}
	s.batchers.Store(&[]*batcher{newBatcher(s, 0)})
	s.running, s.stop = context.WithCancel(context.Background())
	s.senders = senderPool{make(chan sendJob), s.running.Done()}
	return s, nil
}

// Close ends the store's connections. Decisions then fail with weir.ErrUnavailable.
// It always returns nil.
func (s *Store) Close() error {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.background.Wait()
	for _, b := range *s.batchers.Load() {
		b.setUp(false)
	}
	if client := s.currentClient(); s.option != nil && client != nil {
		client.Close()
	}
	return nil
}

type handle struct {
	id    string
	local *store.Limit
}

// Bind is for package weir, which calls it for each limiter.
func (s *Store) Bind(spec store.Spec) (*store.Limit, error) {
	copied := spec
	copied.Durable = false // Redis keeps what is durable, and the fallback only a copy
	local, err := s.fallback.Bind(copied)
	if err != nil {
		return nil, err
	}
	return &store.Limit{Spec: spec, Store: s, Handle: &handle{limitID(spec), local}}, nil
}

// Run is for package weir, which calls it for each decision.
func (s *Store) Run(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return store.Outcome{}, err
	}
	for i := range ops {
		if ops[i].Limit.Store != s {
			return store.Outcome{}, store.ErrMixedStores
		}
	}
	var q query
	if s.clock == nil { // the cache goes by the system's time, which a test's clock does not follow
		s.refusals.describe(&q, ops)
	}
	if outcome, found := s.refusals.answer(&q, ops); found {
		return outcome, nil
	}
	outcome, err := s.route(ctx, ops)
	switch {
	case err != nil || outcome.Admitted:
		s.refusals.invalidate(ops)
	case !outcome.Degraded:
		s.refusals.keep(&q, ops, outcome.Now)
	}
	return outcome, err
}

// route sends a batch where its keys are.
func (s *Store) route(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	shared, local, err := s.findRefunds(ops)
	if err != nil {
		return store.Outcome{}, err
	}
	if local && !shared && !slices.ContainsFunc(ops, needsRedis) { // it finishes what began in an outage
		return s.decideLocally(ctx, batch{ops: ops})
	}
	batchers := *s.batchers.Load()
	keys, together := make([]key, 0, 4), true
	for i := range ops {
		keys = append(keys, s.keyOf(ops[i].Limit.Handle.(*handle).id, ops[i].Key))
		together = together && (len(batchers) == 1 || keys[i].tag == keys[0].tag)
	}
	if together {
		outcome, err := s.decide(ctx, batchers[keys[0].tag%len(batchers)], batch{ops: ops, keys: keys})
		if !errors.Is(err, errResharding) {
			return outcome, err
		}
	}
	return s.runMultiSlot(ctx, ops, keys, shared && !local)
}
