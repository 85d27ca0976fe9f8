package redisstore_test

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/redisstore"
)

func requireWorks(t *testing.T, url string, options ...redisstore.Option) {
	t.Helper()
	w := storetest.NewWorld(t, at(url, options...))
	for _, algorithm := range storetest.Algorithms {
		limit := w.Bind(algorithm, algorithm, "9/min")
		for i := range int64(9) {
			w.Clock.Advance(time.Millisecond)
			w.Passes(limit, "k", 8-i)
		}
	}
}

// requireFails checks an error at start. Every password in these tests holds "s3cret".
func requireFails(t *testing.T, url, want string, options ...redisstore.Option) {
	t.Helper()
	log := &journal{}
	s, err := redisstore.Open(t.Context(), url, append([]redisstore.Option{log.option(), patient}, options...)...)
	if err == nil {
		defer s.Close()
		t.Fatalf("%s opened: %+v", url, s.Health())
	}
	if !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+log.String(), "s3cret") {
		t.Errorf("%s: want an error with %q and no password, got %q and the log %q", url, want, err, log)
	}
}

// documentedUser returns the manual's command that makes the user weir.
func documentedUser(t *testing.T) []string {
	return strings.Fields(regexp.MustCompile(`ACL SETUSER .*`).FindString(strings.ReplaceAll(docstest.Text(t, "docs/redis.md"), "PASSWORD", "s3cret")))
}

func TestPasswordsAndUsers(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	node.Do(documentedUser(t)...)
	node.Do("ACL", "SETUSER", "elsewhere", "on", ">s3cret", "~other:*", "+@all")
	node.Do("ACL", "SETUSER", "limited", "on", ">s3cret", "~*", "+@all", "-setrange")
	node.Do("CONFIG", "SET", "requirepass", "s3cret/@#")

	requireWorks(t, "redis://:s3cret%2F%40%23@"+node.Addr+"/3")
	requireWorks(t, " redis://weir:s3cret@"+node.Addr+"\r\n")
	requireFails(t, node.URL(), "check the user and password")
	requireFails(t, "redis://:wrong-s3cret@"+node.Addr, "WRONGPASS")
	requireFails(t, "redis://elsewhere:s3cret@"+node.Addr, "NOPERM")
	requireFails(t, "redis://limited:s3cret@"+node.Addr, "SETRANGE")
	requireFails(t, "redis://weir:s3cret@"+node.Addr+"/99", "DB index")
	requireFails(t, "redis://weir:s3cret@"+node.Addr+"?addr="+node.Addr, "addr is only for")
}

func TestRedisThatComesUpWithAnotherPassword(t *testing.T) {
	t.Parallel()
	node, log := redistest.Start(t, "--requirepass", "another"), &journal{}
	node.Kill()
	s := open(t.Context(), t, "redis://:s3cret@"+node.Addr, log.option(), patient)
	node.Restart()
	testenv.Eventually(t, "the cause in the log", func() bool { return strings.Contains(log.String(), "check the user and password") })
	if health := s.Health(); health.Up || strings.Contains(fmt.Sprint(health, log), "s3cret") {
		t.Errorf("%+v, and the log %q", health, log)
	}
}

func TestUnknownCommandEchoesNoPassword(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t, "--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	requireFails(t, "redis://:s3cret@"+node.Addr, "unknown command")
}

func TestUnixSocket(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "s")
	redistest.Start(t, "--unixsocket", socket, "--requirepass", "s3cret")
	requireWorks(t, "unix://:s3cret@"+socket+"?db=2")
}

func TestServerThatIsNotRedis(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(nil)
	defer web.Close()
	requireFails(t, "redis://"+web.Listener.Addr().String(), "the port is Redis's")
	requireFails(t, "rediss://"+web.Listener.Addr().String(), "only for TLS")
}

func TestSentinelURLs(t *testing.T) {
	t.Parallel()
	set := redistest.StartSentinel(t)
	requireFails(t, set.Sentinels[0].URL()+"?master_set=other", "master_set")
	requireFails(t, set.Sentinels[0].URL(), "master_set")

	set.Master.Do("CONFIG", "SET", "requirepass", "s3cret")
	set.Sentinels[0].Do("ACL", "SETUSER", "default", ">another-s3cret")
	url := "redis://:%s@" + set.Sentinels[0].Addr + "?master_set=" + redistest.MasterSet + "&sentinel_password=%s"
	requireFails(t, fmt.Sprintf(url, "s3cret", "wrong-s3cret"), "WRONGPASS")
	requireFails(t, fmt.Sprintf(url, "wrong-s3cret", "another-s3cret"), "WRONGPASS")
	requireWorks(t, fmt.Sprintf(url, "s3cret", "another-s3cret"))
}

func TestCallersOwnClient(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{node.Addr}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	s, err := redisstore.New(t.Context(), client, (&journal{}).option(), patient)
	if err != nil {
		t.Fatal(err)
	}
	l := startLoad(t, s)
	node.Kill()
	l.awaitOutage()
	node.Restart()
	l.awaitRecovery()
	l.finish(true)
	s.Close()
	if err := client.Do(t.Context(), client.B().Ping().Build()).Error(); err != nil {
		t.Errorf("the client after Close: %v", err)
	}
}

func TestEvictionPolicyIsNamed(t *testing.T) {
	t.Parallel()
	safe, evicting := &journal{}, &journal{}
	awaitUp(t, open(t.Context(), t, redistest.Start(t).URL(), safe.option(), patient))
	open(t.Context(), t, redistest.Start(t, "--maxmemory-policy", "volatile-lru").URL(), evicting.option(), patient)
	testenv.Eventually(t, "the warning", func() bool { return strings.Contains(evicting.String(), "maxmemory-policy=volatile-lru") })
	if safe.String() != "" {
		t.Errorf("under noeviction the log is %q", safe)
	}
}

func TestAMissingPermissionGetsAdviceOnTheACL(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, ...string) *redistest.Node{"Redis": redistest.Start, "Valkey": redistest.StartValkey} {
		t.Run(name, func(t *testing.T) {
			node := start(t)
			for _, command := range []string{"evalsha", "time", "mget", "set"} {
				node.Do("ACL", "SETUSER", "no-"+command, "on", ">s3cret", "~*", "+@all", "-"+command)
				requireFails(t, "redis://no-"+command+":s3cret@"+node.Addr, "the user needs the prefix's keys")
			}
		})
	}
}

func TestOneEndpointThatHidesItsShards(t *testing.T) {
	t.Parallel()
	node := redistest.StartShardedEndpoint(t)
	requireWorks(t, node.URL())
	refusalGivesBack(storetest.NewWorld(t, at(node.URL())))

	// Every tag's breaker closes again when the endpoint's name leads to another server.
	proxy, promoted := node.StartProxy(), redistest.Start(t)
	l := startLoad(t, open(t.Context(), t, proxy.URL(), patient))
	if health := l.store.Health(); health.Outages != 0 {
		t.Fatalf("%+v", health)
	}
	proxy.PointAt(promoted)
	node.Do("CONFIG", "SET", "min-replicas-to-write", "1")
	testenv.Eventually(t, "keys on the other server", func() bool { return len(promoted.Keys()) > loadKeys })
	l.awaitRecovery()
	l.finish(true)
}
