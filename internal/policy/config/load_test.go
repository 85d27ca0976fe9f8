package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func sample(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return decodeText(data)
}

func settingsOf(t *testing.T, policy string) *Settings {
	t.Helper()
	s, err := Parse("weir.yaml", []byte(policy))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func saved(t *testing.T, dir, name, contents string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEverySettingIsRead(t *testing.T) {
	s := settingsOf(t, sample(t))
	api, route := s.Limits[1], s.Routes[1]
	numbers := func(a Allowance) string { return fmt.Sprint(a.Rule.Rate(), " ", a.Rule.Capacity, " ", a.InFlight) }
	for i, c := range []struct{ got, want any }{
		{s.API.Token, "a-token-for-tests"},
		{s.Admin.Listen, "127.0.0.1:8082"},
		{s.Envoy.Listen, ""},
		{s.Store, Store{"redis://127.0.0.1:6379", "deny", 100 * time.Millisecond, "shop:", 64 << 20}},
		{fmt.Sprint(s.TrustedProxies), "[10.0.0.0/8 192.0.2.1/32]"},
		{s.ClientHeader, "Cf-Connecting-Ip"},
		{s.IPv6Prefix, 64},
		{fmt.Sprintf("%+v", s.Headers), "{NoRateLimit:false NoXRateLimit:true}"},
		{s.Server.MaxHeaderSize, int64(16 << 10)},
		{s.Log, Log{JSON: true, Level: slog.LevelWarn, Refusals: true, Access: true}},
		{s.Auth.APIKeys[0].User, "zoë"},
		{s.Auth.APIKeys[0].Hash[1], byte(0x11)},
		{s.Auth.JWT.Algorithms, []string{"ES256"}},
		{len(s.Exempt), 2},
		{s.Routes[0].Timeout, 30 * time.Second},
		{route.Name(), "api.example.com/v1"},
		{route.Upstreams[0].String(), "http://127.0.0.1:4000"},
		{route.Auth, AuthAPIKey | AuthJWT},
		{route.Timeout, 5 * time.Second},
		{s.Limits[0].Key.String(), "ip"},
		{s.Limits[0].MemoryCap, int64(64 << 20)},
		{api.Match, Match{Paths: []string{"/v1"}, Methods: []string{"GET", "POST"}, Headers: []HeaderMatch{{"X-Plan", []string{"free"}}}}},
		{api.Key.String(), "user, header:X-App"},
		{numbers(api.Allowance), "10/s 50 4"},
		{numbers(api.Tiers["pro"]), "100/s 500 4"},
		{numbers(api.Tiers["plus"]), "20/s 20 4"},
		{numbers(api.Tiers["patient"]), "10/s 90 4"},
		{api.Tiers["staff"], Allowance{}},
		{numbers(api.Overrides[0].Allowance), "1/s 1 4"},
		{api.Needs(), NeedsHeader | NeedsUser | NeedsEnd},
		{s.Limits[2].CountStatuses, Statuses{{401, 401}, {500, 599}, {404, 405}}},
		{s.Limits[2].RefuseWhenFull, true},
		{s.Limits[3].CostHeader, "X-Tokens"},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("row %d: got %v, want %v", i, c.got, c.want)
		}
	}
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	clean := sample(t)
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		return text
	}
	for name, text := range map[string]string{
		"CRLF":             windows,
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":              "\uFEFF" + windows,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"no final newline": strings.TrimSpace(clean),
		"trailing spaces":  strings.ReplaceAll(clean, "\n", "  \n"),
		"trailing tabs":    strings.ReplaceAll(clean, "\n", "\t\n"),
		"no-break spaces":  strings.NewReplacer("  ", "\u00A0\u00A0", ": ", ":\u00A0", "- ", "-\u00A0").Replace(clean),
		"document markers": "--- " + clean + "...\n---\n",
	} {
		if got, err := Parse("weir.yaml", []byte(text)); err != nil || !reflect.DeepEqual(got, settingsOf(t, clean)) {
			t.Errorf("%s reads differently: %v", name, err)
		}
	}
}

func TestVariablesAreValuesAndNeverYAML(t *testing.T) {
	const tricky = `a}, listen: "x # ${OTHER} 0123`
	t.Setenv("TRICKY", tricky)
	t.Setenv("PORT", "9000")
	s := settingsOf(t, `# ${UNSET} in a comment
api: {listen: 127.0.0.1:${PORT}, token: ${TRICKY}}
secret: "$${KEPT} and $5, ${UNSET:-by default}"`)
	if s.API.Listen != "127.0.0.1:9000" || s.API.Token != tricky || s.Secret != "${KEPT} and $5, by default" {
		t.Errorf("got %q, %q and %q", s.API.Listen, s.API.Token, s.Secret)
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	s := settingsOf(t, "limits: [{name: 007, key: user, rate: 1/s, tiers: {1.10: 2/s, true: 3/s}, exempt: {user: [0x10, 1e3]}}]")
	l := s.Limits[0]
	if l.Name != "007" || l.Tiers["1.10"].Rule.Limit != 2 || l.Tiers["true"].Rule.Limit != 3 || fmt.Sprint(l.Exempt[0].Users) != "[0x10 1e3]" {
		t.Errorf("got %+v", l)
	}
}

func TestColonsNeedNoQuotesInsideBraces(t *testing.T) {
	l := settingsOf(t, "limits: [{name: 入口 é, rate: 1/s, key: [ip, header:X-App], exempt: [2001:db8::/32]}]").Limits[0]
	if l.Key.String() != "ip, header:X-App" || fmt.Sprint(l.Exempt[0].Addresses) != "[2001:db8::/32]" {
		t.Errorf("got %+v", l)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	s := settingsOf(t, `
limits:
  - &first {name: a, rate: 5/s, key: &who user}
  - {<<: *first, name: b}
  - {name: c, rate: 1/s, key: *who}`)
	if b := s.Limits[1]; b.Name != "b" || b.Rule.Limit != 5 || s.Limits[2].Key.String() != "user" {
		t.Errorf("got %+v", s.Limits)
	}
}

func TestPathsStartAtThePolicysFolder(t *testing.T) {
	dir := t.TempDir()
	keys := saved(t, dir, "keys.yaml", "\uFEFF- {hash: \"sha256:"+strings.Repeat("ab", 32)+"\", user: bob}\r\n")
	path := saved(t, dir, "weir.yaml", "auth: {api_keys_file: keys.yaml}\nenvoy: {listen: 8083, descriptors: ./descriptors}")
	s, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if s.Auth.APIKeys[0].User != "bob" || s.Envoy.Descriptors != filepath.Join(dir, "descriptors") || !reflect.DeepEqual(s.Files, []string{path, keys}) {
		t.Errorf("got %v, %s and %v", s.Auth.APIKeys, s.Envoy.Descriptors, s.Files)
	}
	saved(t, dir, "keys.yaml", "# none yet\n")
	if s, err = Load(path); err != nil || s.Auth.APIKeys != nil {
		t.Errorf("a file with no keys: %v", err)
	}
	saved(t, dir, "keys.yaml", "\n- {user: bob}")
	if _, err = Load(path); err == nil || !strings.HasPrefix(err.Error(), keys+":2:3: hash is missing") {
		t.Errorf("a mistake in the keys file: %v", err)
	}
}

func TestPartialLoadsNeedNoSecrets(t *testing.T) {
	path := saved(t, t.TempDir(), "weir.yaml", `
secret: ${UNSET}
api: {listen: 8081, token: "${UNSET}", tls: {cert: gone.pem, key: gone.pem}}
admin: {listen: 8082}
limits: [{name: a, rate: 1/s}]`)
	if s, err := LoadLimits(path); err != nil || len(s.Limits) != 1 {
		t.Errorf("LoadLimits: %v", err)
	}
	if s, err := LoadAdmin(path); err != nil || s.Admin.Listen != "127.0.0.1:8082" || s.MainAddress() != "127.0.0.1:8081" {
		t.Errorf("LoadAdmin: %v", err)
	}
	if _, err := Load(path); err == nil {
		t.Error("Load took a policy whose secrets are missing")
	}
}

func TestFlagsBuildWhatAFileDoes(t *testing.T) {
	got, err := Flags{
		Upstream: "http://127.0.0.1:3000", Limit: "5 per second", Algorithm: "token-bucket", Burst: 9,
		Store: "redis://127.0.0.1:6379", TrustedProxies: []string{"10.0.0.0/8"},
	}.Settings()
	if err != nil {
		t.Fatal(err)
	}
	want := settingsOf(t, `
listen: 127.0.0.1:8080
store: redis://127.0.0.1:6379
trusted_proxies: 10.0.0.0/8
routes: [{upstream: "http://127.0.0.1:3000"}]
limits: [{name: default, rate: 5/s, algorithm: token-bucket, burst: 9}]`)
	want.File, want.Files = "", nil
	want.Gateway.at, want.Routes[0].At, want.Limits[0].At = Position{}, Position{}, Position{}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	_, err = Flags{Upstream: "ftp://x", Limit: "5", Listen: "x", Key: "ipp"}.Settings()
	for _, flag := range []string{"--upstream:", "--limit:", "--listen:", "--key:"} {
		if err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s is not named in: %v", flag, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sample(f), "a: &a [*a]", "limits: !!seq\n- ? [a]\n  : b", "<<: [&a {}, *a]", "secret: |\n  ${A:-}", "%YAML 1.2\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, policy string) {
		// Other sections would open files that the input names.
		s, err := parse("weir.yaml", []byte(policy), (*Settings).readOnlyLimits)
		if mistakes, ok := errors.AsType[Mistakes](err); err != nil && (!ok || mistakes[0].Line < 1 || mistakes[0].Column < 1) {
			t.Fatalf("a mistake with no place: %v", err)
		}
		for i := 0; err == nil && i < len(s.Limits); i++ {
			if l := s.Limits[i]; l.Name == "" || len(l.Key) == 0 || !l.HasRate() && l.InFlight == 0 {
				t.Fatalf("a limit that limits nothing: %+v", l)
			}
		}
	})
}
