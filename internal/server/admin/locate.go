package admin

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store/statedir"
)

// urlFile is in the state folder of a running server, and holds its admin listener's URL.
const urlFile = "admin-url"

// Announcement lets commands find a server and its token without a policy file.
type Announcement struct{ path string }

// Announce notes an admin listener's address in the state folder, which the caller has locked.
func Announce(dir, address string, secure bool) (Announcement, error) {
	path := filepath.Join(dir, urlFile)
	return Announcement{path}, os.WriteFile(path, []byte(baseURL(address, secure)+"\n"), 0o600)
}

// Close withdraws the announcement. One that a kill leaves behind yields to any newer one.
func (a Announcement) Close() error { return os.RemoveAll(a.path) }

func announcedIn(dir string) string {
	if dir == "" {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(dir, urlFile)) // without one, no server runs there
	return strings.TrimSpace(string(text))
}

// announced returns the default state folders that announce a URL, by that URL. They are one's neighbours.
func announced(one string) map[string]string {
	root, _ := filepath.Split(one)
	dirs, since := map[string]string{}, map[string]time.Time{}
	entries, _ := os.ReadDir(root) // without it, no server has run
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		info, err := os.Stat(filepath.Join(dir, urlFile))
		if url := announcedIn(dir); err == nil && url != "" && info.ModTime().After(since[url]) {
			dirs[url], since[url] = dir, info.ModTime()
		}
	}
	return dirs
}

// locate returns the admin listener's URL, and the state folder that goes with it, or "".
func (c *Client) locate(settings *config.Settings) (url, dir string, err error) {
	usual := baseURL(defaultAddress, false)
	if address := cmp.Or(c.Address, settings.Admin.Listen); address != "" && !strings.HasSuffix(address, ":0") {
		url = baseURL(address, settings.Admin.TLS != nil)
	}
	own, _ := statedir.DefaultDir(settings.MainAddress()) // with no home, a token can still be given
	if dir = cmp.Or(c.StateDir, own); c.StateDir != "" || c.Config != "" && !strings.HasSuffix(settings.MainAddress(), ":0") {
		// Whatever listens at the usual address is another server, which must get neither the token nor the command.
		if url = cmp.Or(url, announcedIn(dir)); url == "" {
			return "", "", fmt.Errorf("no server with an admin listener runs in %s: start weir serve with --admin %s, or with admin.listen in its policy", dir, defaultAddress)
		}
		return url, dir, nil
	}
	running := announced(own)
	urls := slices.Sorted(maps.Keys(running))
	switch {
	case url != "":
	case len(urls) == 0 || running[usual] != "":
		url = usual
	case len(urls) == 1:
		url = urls[0]
	default:
		return "", "", fmt.Errorf("there are servers at %s: name one with --admin", strings.Join(urls, " and "))
	}
	return url, running[url], nil
}

// baseURL spells an address or a URL so that this machine can call it.
func baseURL(address string, secure bool) string {
	scheme, hostPort, isURL := strings.Cut(strings.TrimSuffix(address, "/"), "://")
	if !isURL {
		if scheme, hostPort = "http", address; secure {
			scheme = "https"
		}
		if listen, err := config.ParseListen(address); err == nil {
			hostPort = listen
		}
	}
	host, port, err := net.SplitHostPort(hostPort)
	if ip, _ := netip.ParseAddr(host); err == nil && (host == "" || ip.IsUnspecified() || host == "localhost" && scheme == "http") {
		hostPort = net.JoinHostPort("127.0.0.1", port)
	}
	return scheme + "://" + hostPort
}
