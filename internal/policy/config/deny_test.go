package config_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/policy/config"
)

func loadDeny(t *testing.T, list string) (*config.Settings, error) {
	path := filepath.Join(t.TempDir(), "blocklist.txt")
	if err := os.WriteFile(path, []byte(list), 0o600); err != nil {
		t.Fatal(err)
	}
	settings, err := config.Parse(filepath.Join(filepath.Dir(path), "weir.yaml"), []byte("deny: [192.0.2.0/24, {file: blocklist.txt}]"))
	if err == nil && !slices.Contains(settings.Files, path) {
		t.Errorf("the list is not among the watched files %q", settings.Files)
	}
	return settings, err
}

func TestDenyReadsListsAsTheyArePublished(t *testing.T) {
	settings, err := loadDeny(t, "\ufeff; a title\r\n198.51.100.0/25 ; SBL1\r\n\r\n  \"203.0.113.9\", 2001:db8::/32\t# two\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range map[string]bool{
		"192.0.2.1": true, "::ffff:198.51.100.1": true, "64:ff9b::cb00:7109": true, "2001:db8::1%eth0": true,
		"198.51.100.200": false, "203.0.113.10": false, "2001:db9::1": false,
	} {
		if got := settings.Deny.Contains(netip.MustParseAddr(addr)); got != want {
			t.Errorf("%s: got %t", addr, got)
		}
	}
}

func TestDenyNamesABadLine(t *testing.T) {
	_, err := loadDeny(t, "192.0.2.1\n  192.0.2.300\n"+strings.Repeat("<html>\n", 100))
	if err == nil || !strings.Contains(err.Error(), `blocklist.txt:2:3: "192.0.2.300" is not an address`) || strings.Count(err.Error(), "\n") != 4 {
		t.Errorf("got %v", err)
	}
}
