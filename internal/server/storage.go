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
	opened     []io.Closer
}

// openStorage leaves the disk alone if Redis holds the counts and no admin token has to be made.
func openStorage(ctx context.Context, settings *config.Settings, dir, adminAddr string, observer *telemetry.Observer) (s *storage, err error) {
	s = &storage{}
	if settings.Secret != "" {
		s.secret = []byte(settings.Secret)
	}
	shared := settings.Store.URL != ""
	if shared {
		if err := s.openRedis(ctx, settings.Store, observer); err != nil {
			return s, err
		}
	}
	if shared && (settings.Admin.Listen == "" || settings.Admin.Token != "") {
		return s, nil
	}
	if dir == "" {
		if dir, err = s.defaultDir(settings.MainAddress()); err != nil {
			return s, err
		}
	}
	folder, err := statedir.Open(dir, observer.Logger)
	if errors.As(err, new(*fs.PathError)) {
		return s, fmt.Errorf("%w: give --state-dir a folder that this user can write to", err)
	} else if err != nil {
		return s, err
	}
	s.adminToken, s.opened = folder.AdminToken(), append(s.opened, folder)
	if adminAddr != "" {
		announcement, err := admin.Announce(dir, adminAddr, settings.Admin.TLS != nil)
		if err != nil {
			return s, err
		}
		s.opened = append(s.opened, announcement)
	}
	observer.Logger.Info("using the state folder", "dir", dir)
	if !shared {
		s.store = folder.Store()
		observer.WatchStore(func() telemetry.StoreHealth {
			return telemetry.StoreHealth{Kind: "memory", Up: true, Tables: folder.Store().Stats()}
		})
		if settings.Secret == "" {
			s.secret = folder.Secret()
		}
	}
	return s, nil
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
	options := []redisstore.Option{redisstore.WithOutage(outage), redisstore.WithTimeout(settings.Timeout), redisstore.WithLogger(observer.Logger)}
	if settings.Prefix != "" {
		options = append(options, redisstore.WithPrefix(settings.Prefix))
	}
	redis, err := redisstore.Open(ctx, settings.URL, options...)
	if err != nil {
		return err
	}
	s.store, s.opened = redis, append(s.opened, redis)
	observer.WatchStore(func() telemetry.StoreHealth {
		h := redis.Health()
		health := telemetry.StoreHealth{
			Kind: "redis", Up: h.Up, Address: h.Address, Outage: settings.Outage, Since: h.Since, Outages: h.Outages, Degraded: h.Degraded,
		}
		if !h.Up && h.Err != nil {
			health.Error = h.Err.Error()
		}
		return health
	})
	return nil
}

func (s *storage) close() (err error) {
	for _, opened := range slices.Backward(s.opened) {
		err = errors.Join(err, opened.Close())
	}
	return err
}
