package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/admin"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/statedir"
	"github.com/weir/weir/redisstore"
)

// storage is what outlives every policy: the counts and the credentials that go with them.
type storage struct {
	store      store.Store
	secret     []byte // nil on Redis, unless the settings have one
	adminToken string

	folder *statedir.Folder  // nil if Redis holds the counts and there is no folder
	redis  *redisstore.Store // nil with the memory store
	opened []io.Closer
}

// openStorage opens the state folder, and then Redis if the settings name one.
func openStorage(ctx context.Context, settings *config.Settings, dir, adminAddr string, observer *telemetry.Observer) (*storage, error) {
	s := &storage{}
	shared := settings.Store.URL != ""
	needsFolder := !shared || settings.Admin.Listen != "" && settings.Admin.Token == ""
	if err := s.openFolder(settings, dir, adminAddr, observer); err != nil {
		if needsFolder || dir != "" {
			return s, err
		}
		// A container with a read-only root, say, can still run on Redis.
		observer.Logger.Warn("there is no state folder, so a restart forgets what this instance counts by itself, as it does while Redis is out", "error", err)
	}
	if settings.Secret != "" {
		s.secret = []byte(settings.Secret)
	} else if !shared {
		s.secret = s.folder.Secret()
	}
	if !shared {
		s.store = s.folder.Store()
	} else if err := s.openRedis(ctx, settings.Store, observer); err != nil {
		return s, err
	}
	observer.WatchStore(s.health)
	return s, nil
}

func (s *storage) openFolder(settings *config.Settings, dir, adminAddr string, observer *telemetry.Observer) (err error) {
	if dir == "" {
		if dir, err = s.defaultDir(settings.MainAddress()); err != nil {
			return err
		}
	}
	s.folder, err = statedir.Open(dir, observer.Logger)
	if errors.As(err, new(*fs.PathError)) {
		return fmt.Errorf("%w: give --state-dir a folder that this user can write to", err)
	} else if err != nil {
		return err
	}
	s.adminToken, s.opened = s.folder.AdminToken(), append(s.opened, s.folder)
	observer.MeasureSaves()
	observer.Logger.Info("using the state folder", "dir", dir)
	if adminAddr == "" {
		return nil
	}
	announcement, err := admin.Announce(dir, adminAddr, settings.Admin.TLS != nil)
	if err != nil { // a full disk must not keep the site down
		observer.Logger.Warn("the admin listener's address cannot be saved, so commands need --admin or --config to find it", "error", err)
	}
	s.opened = append(s.opened, announcement)
	return nil
}

// defaultDir names the folder after the address. Port 0 is another address at each
// start, so there a server gets a folder of its own, which goes when it stops.
func (s *storage) defaultDir(addr string) (string, error) {
	dir, err := statedir.DefaultDir(addr)
	if err == nil && strings.HasSuffix(addr, ":0") {
		dir += "-" + rand.Text()
		s.opened = append(s.opened, temporary(dir))
	}
	return dir, err
}

// temporary is a folder that Close removes.
type temporary string

func (dir temporary) Close() error { return os.RemoveAll(string(dir)) }

func (s *storage) openRedis(ctx context.Context, settings config.Store, observer *telemetry.Observer) error {
	outage, err := redisstore.ParseOutage(settings.Outage)
	if err != nil {
		return err
	}
	options := []redisstore.Option{
		redisstore.WithOutage(outage), redisstore.WithTimeout(settings.Timeout),
		redisstore.WithLogger(observer.Logger), redisstore.WithLatencyObserver(observer.MeasureRedis()),
	}
	if settings.Prefix != "" {
		options = append(options, redisstore.WithPrefix(settings.Prefix))
	}
	if s.folder != nil {
		options = append(options, redisstore.WithFallback(s.folder.OutageStore()))
	}
	if s.redis, err = redisstore.Open(ctx, settings.URL, options...); err != nil {
		return err
	}
	s.store, s.opened = s.redis, append(s.opened, s.redis)
	return nil
}

// saveCounts returns once the changes so far are on disk, so that a kill cannot undo a reset.
func (s *storage) saveCounts() error {
	if s.folder == nil {
		return nil
	}
	if err := s.folder.SaveCounts(); err != nil {
		return fmt.Errorf("%w: the change is in force, but a restart would undo it: %w", store.ErrUnavailable, err)
	}
	return nil
}

func (s *storage) health() (health telemetry.StoreHealth) {
	if s.redis == nil {
		health = telemetry.StoreHealth{Kind: "memory", Up: true, Tables: s.folder.Store().Stats()}
	} else {
		h := s.redis.Health()
		health = telemetry.StoreHealth{
			Kind: "redis", Up: h.Up, Address: h.Address, Outage: h.Outage.String(), Since: h.Since, Outages: h.Outages, Degraded: h.Degraded,
		}
		if !h.Up && h.Err != nil {
			health.Error = h.Err.Error()
		}
	}
	if s.folder != nil {
		if failure := s.folder.Failure(); failure != nil {
			health.SaveError, health.SaveFailingSince = failure.Err.Error(), failure.Since
		}
	}
	return health
}

func (s *storage) close() (err error) {
	for _, opened := range slices.Backward(s.opened) {
		err = errors.Join(err, opened.Close())
	}
	return err
}
