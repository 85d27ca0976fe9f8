package server

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/internal/policy/config"
)

// lookEvery is how often the policy's files are looked at. Looking, unlike the
// system's notifications, sees through symlink swaps, bind mounts and network disks.
const lookEvery = 200 * time.Millisecond

// retryEvery is how often a policy that would not load is read again. The mistake may
// be in a file that only the new policy names, which nothing watches.
const retryEvery = time.Second

// run reloads when asked and when a file changes, until ctx ends or a listener fails.
func (s *Server) run(ctx context.Context, files *watcher, failed <-chan error) error {
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	var unloadable error
	var tried time.Time
	for {
		var reported error // what the log need not say again
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-s.options.Reload:
		case <-ticker.C:
			tuneCollector(s.memory)
			if files.changed() {
				break
			}
			if unloadable == nil || time.Since(tried) < retryEvery || !files.seen.equal(files.loaded) {
				continue
			}
			reported = unloadable
		}
		if s.options.Load == nil {
			continue
		}
		files.loaded = files.look()
		settings, err := s.options.Load()
		if unloadable, tried = err, time.Now(); err == nil || reported == nil || err.Error() != reported.Error() {
			s.reload(ctx, files, settings, err)
		}
	}
}

// reload acts on the result of a Load.
func (s *Server) reload(ctx context.Context, files *watcher, settings *config.Settings, err error) {
	if err == nil {
		err = needsRestart(s.policy.Load().settings, settings)
	}
	if err == nil {
		err = s.adopt(ctx, settings)
	}
	s.observer.Reloaded(settings, err)
	if err != nil {
		for mistake := range strings.SplitSeq(err.Error(), "\n") {
			s.observer.Logger.Error("keeping the old policy", "error", mistake)
		}
		return
	}
	s.configureListeners(settings)
	files.follow(settings)
	s.observer.Logger.Info("policy reloaded", "routes", len(settings.Routes), "limits", len(settings.Limits), "logins", len(settings.Logins))
}

// needsRestart refuses a policy that could only be followed in part. Its credentials,
// say, might suit the address that it names but not the one that is open.
func needsRestart(old, next *config.Settings) error {
	var changed []string
	note := func(setting string, differs bool) {
		if differs {
			changed = append(changed, setting)
		}
	}
	for _, e := range allEndpoints(&Addresses{}) {
		was, is := e.in(old), e.in(next)
		note("the "+e.name+" listener's address", was.Listen != is.Listen)
		note("whether the "+e.name+" listener has tls", (was.TLS == nil) != (is.TLS == nil))
	}
	sameCap := next.Store
	sameCap.MemoryCap = old.Store.MemoryCap
	note("store", old.Store != sameCap)
	note("secret", old.Secret != next.Secret)
	note("whether admin has a token", old.Store.URL != "" && old.Admin.Token != "" && next.Admin.Token == "")
	note("server.max_header_size", old.Server.MaxHeaderSize != next.Server.MaxHeaderSize)
	note("server.header_timeout", old.Server.HeaderTimeout != next.Server.HeaderTimeout)
	note("server.read_timeout", old.Server.ReadTimeout != next.Server.ReadTimeout)
	note("server.idle_timeout", old.Server.IdleTimeout != next.Server.IdleTimeout)
	if changed == nil {
		return nil
	}
	return fmt.Errorf("it takes a restart to change %s", strings.Join(changed, ", "))
}

// watcher notices changes in a policy's files.
type watcher struct {
	paths []string
	// loaded is the look before the last load, and seen the latest look.
	loaded, seen sighting
}

// sighting holds the files that exist, by path.
type sighting map[string]fs.FileInfo

func watchFiles(settings *config.Settings) *watcher {
	w := &watcher{}
	w.follow(settings)
	return w
}

// follow turns to the files of settings that were just loaded. For those already
// watched, it keeps the look from before the load, so a change meanwhile is not missed.
func (w *watcher) follow(settings *config.Settings) {
	w.paths = append([]string{settings.Envoy.Descriptors}, settings.Files...)
	now := w.look()
	for path := range now {
		if before, watched := w.loaded[path]; watched {
			now[path] = before
		}
	}
	w.loaded = now
}

// changed waits for two looks to agree, so that a file is not read half-written.
func (w *watcher) changed() bool {
	before := w.seen
	w.seen = w.look()
	return !w.seen.equal(w.loaded) && w.seen.equal(before)
}

func (w *watcher) look() sighting {
	found := sighting{}
	for _, path := range w.paths {
		found.add(path)
	}
	return found
}

// add notes a file, or the visible files below a folder. The load reports what cannot be read.
func (s sighting) add(path string) {
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.Mode().IsRegular(): // a pipe can be read only once
		s[path] = info
	case info.IsDir():
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				s.add(filepath.Join(path, entry.Name()))
			}
		}
	}
}

func (s sighting) equal(other sighting) bool {
	return maps.EqualFunc(s, other, func(a, b fs.FileInfo) bool {
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
	})
}
