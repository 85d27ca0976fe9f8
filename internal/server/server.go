// Package server turns settings into running listeners. It opens the store, swaps in
// a new policy when the file changes, and stops without dropping a request.
package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/budget"
	"github.com/weir/weir/internal/server/envoy"
	"github.com/weir/weir/internal/server/telemetry"
)

// Options are what a server needs besides its settings.
type Options struct {
	// StateDir is the state folder. By default there is one for each listen address.
	StateDir string
	// Log is where the log goes.
	Log     io.Writer
	Version string
	// Load reads the settings again. If it is nil, they never change.
	Load func() (*config.Settings, error)
	// Reload asks for a Load even though no file has changed.
	Reload <-chan os.Signal
}

// Addresses are the listeners' host:port, each empty if the settings do not name it.
type Addresses struct{ Gateway, API, Admin, Envoy string }

// Server is a running Weir.
type Server struct {
	Addr Addresses

	options  Options
	observer *telemetry.Observer
	storage  *storage
	policy   atomic.Pointer[policy]
	envoy    *envoy.Service // nil without its listener

	endpoints []*endpoint
	memory    *budget.Budget // what the clients of all listeners hold
	draining  atomic.Bool
	stopped   chan struct{}
	err       error // set before stopped is closed
}

// Start opens the listeners that the settings name, and serves them until ctx ends.
func Start(ctx context.Context, settings *config.Settings, options Options) (*Server, error) {
	s := &Server{options: options, observer: telemetry.New(options.Log, settings.Log), stopped: make(chan struct{})}
	s.memory = budget.New(0)
	s.memory.OnHalfFull = func() { tuneCollector(s.memory) }
	s.observer.WatchClientMemory(s.memory.Used, s.memory.Limit)
	files := watchFiles(settings)
	if err := s.open(ctx, settings); err != nil {
		for _, e := range s.endpoints {
			e.socket.Close()
		}
		return nil, errors.Join(err, s.release())
	}
	s.configureListeners(settings)
	for _, e := range s.endpoints { // all before any serves: the admin listener watches the others
		e.service = e.build(s, s.listenerOptions(e, settings))
	}
	failed := make(chan error, len(s.endpoints))
	for _, e := range s.endpoints {
		go func() { failed <- e.service.Serve(e.socket) }()
		s.observer.Logger.Info("listening", "listener", e.name, "address", *e.addr)
	}
	go func() {
		defer close(s.stopped)
		s.err = errors.Join(s.run(ctx, files, failed), s.stop())
	}()
	return s, nil
}

// open claims the ports first, since a second copy of a server would find both them
// and its state folder taken, and the port is the clearer complaint.
func (s *Server) open(ctx context.Context, settings *config.Settings) (err error) {
	if err := s.listen(settings); err != nil {
		return err
	}
	if s.storage, err = openStorage(ctx, settings, s.options.StateDir, s.Addr.Admin, s.observer); err != nil {
		return err
	}
	if settings.Envoy.Listen != "" {
		s.envoy = envoy.NewService(envoy.Options{Store: s.storage.store, Observer: s.observer})
	}
	return s.adopt(ctx, settings)
}

// Wait returns when the server has stopped and its counts are saved.
func (s *Server) Wait() error {
	<-s.stopped
	return s.err
}

// AdminToken returns the token that the admin listener asks for.
func (s *Server) AdminToken() string {
	return cmp.Or(s.policy.Load().settings.Admin.Token, s.storage.adminToken)
}

// stop fails the health checks, serves on until balancers have noticed, and lets the requests
// in progress finish. The admin listener goes last, so that it can say what is happening.
func (s *Server) stop() error {
	s.draining.Store(true)
	bounds := s.policy.Load().settings.Server
	for _, e := range s.endpoints {
		e.service.Drain()
	}
	s.observer.Logger.Info("stopping", "delay", bounds.ShutdownDelay, "timeout", bounds.ShutdownTimeout)
	time.Sleep(bounds.ShutdownDelay)
	ctx, cancel := context.WithTimeout(context.Background(), bounds.ShutdownTimeout)
	defer cancel()
	for _, last := range []bool{false, true} {
		var stopping sync.WaitGroup
		for _, e := range s.endpoints {
			if e.stopsLast == last {
				stopping.Go(func() { e.service.Shutdown(ctx) })
			}
		}
		stopping.Wait()
	}
	if ctx.Err() != nil {
		s.observer.Logger.Warn("cut off the requests that outlasted server.shutdown_timeout")
	}
	return s.release()
}

func (s *Server) release() error {
	if p := s.policy.Load(); p != nil && p.gateway != nil {
		p.gateway.Close()
	}
	if s.storage == nil {
		return nil
	}
	return s.storage.close()
}
