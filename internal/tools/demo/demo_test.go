package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/weir/weir/internal/logins/operator"
	"github.com/weir/weir/internal/server/admin"
	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func start(t *testing.T, morePolicy string) *Demo {
	t.Helper()
	d, err := Start(t.Context(), Options{Listen: anyPort, Log: io.Discard, MorePolicy: morePolicy, HashCost: bcrypt.MinCost})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Wait(); err != nil {
			t.Error(err)
		}
	})
	return d
}

type reply struct {
	status     int
	retryAfter int
	body       string
}

// ask sends a GET, or with a form a POST. From is the address that it claims.
func ask(t *testing.T, address, from string, form url.Values) (got reply) {
	t.Helper()
	r, err := http.NewRequest(http.MethodGet, address, strings.NewReader(form.Encode()))
	if err != nil {
		t.Fatal(err)
	}
	if form != nil {
		r.Method = http.MethodPost
	}
	r.Close, r.Header = true, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "X-Forwarded-For": {from}}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	got.retryAfter, _ = strconv.Atoi(response.Header.Get("Retry-After"))
	got.status, got.body = response.StatusCode, string(body)
	return got
}

func as(name, password string) url.Values {
	return url.Values{"username": {name}, "password": {password}}
}

func TestCommandRefusesTheSixthRequestAndItsLinksWork(t *testing.T) {
	addr := testenv.FreeAddr(t)
	process := binarytest.Start(t, addr, "demo", "--listen", addr)
	testenv.Eventually(t, "the tour", func() bool { return strings.Contains(process.Output(), "Ctrl+C") })
	for i := 1; i <= 6; i++ {
		got := ask(t, "http://"+addr+"/hello", fmt.Sprint("192.0.2.", i), nil)
		if i < 6 && got.status != http.StatusOK || i == 6 && (got.status != http.StatusTooManyRequests || got.retryAfter < 1 || got.retryAfter > 60) {
			t.Errorf("request %d: %+v", i, got)
		}
	}
	for _, link := range regexp.MustCompile(`http://\S+`).FindAllString(process.Output(), -1) {
		if got := ask(t, link, "", nil); !strings.HasSuffix(link, "/hello") && !strings.Contains(got.body, "<main") {
			t.Errorf("%s is not a page: %+v", link, got)
		}
	}
	if second := binarytest.Run(t, "demo", "--listen", addr); second.Status != 1 || !strings.Contains(second.Stderr, addr) {
		t.Errorf("with the port in use: %+v", second)
	}
	if bad := binarytest.Run(t, "demo", "--listen", "nonsense"); bad.Status != 2 || !strings.Contains(bad.Stderr, "--listen") {
		t.Errorf("with a bad address: %+v", bad)
	}
}

func TestDashboardsLinkOutlastsARestart(t *testing.T) {
	listen := testenv.FreeAddr(t)
	for adminAddress(listen) == anyPort {
		listen = testenv.FreeAddr(t)
	}
	// run starts the demo, uses a dashboard's link or else its own, and returns its own.
	run := func(link string) string {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		d, err := Start(ctx, Options{Listen: listen, Log: io.Discard, HashCost: bcrypt.MinCost})
		if err != nil {
			t.Fatal(err)
		}
		address, token, _ := strings.Cut(strings.TrimPrefix(cmp.Or(link, d.Dashboard), "http://"), "/#token=")
		client := admin.Client{Address: address, Token: token}
		err = client.Do(ctx, http.MethodPost, operator.Prefix+"explain", operator.Query{Account: "alice"}, nil)
		stop()
		if err := errors.Join(err, d.Wait()); err != nil {
			t.Error(err)
		}
		return d.Dashboard
	}
	run(run(""))

	taken, err := net.Listen("tcp", adminAddress(listen))
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	run("")
}

func TestPlainLoginBlocksTheSixthTryByAccountAndByAddress(t *testing.T) {
	login := start(t, "trusted_proxies: [127.0.0.1]").URL + "/plain/login"
	for i := 1; i <= 6; i++ {
		actual, invented := ask(t, login, fmt.Sprint("192.0.2.", i), as("alice", "guess")), ask(t, login, "198.51.100.1", as(fmt.Sprint("nobody", i), "guess"))
		if i < 6 && (actual != invented || !strings.Contains(actual.body, "Wrong username or password")) {
			t.Errorf("try %d:\n%+v\n%+v", i, actual, invented)
		}
		if i == 6 && (actual.status != http.StatusTooManyRequests || invented.status != http.StatusTooManyRequests) {
			t.Errorf("the sixth tries got %d and %d", actual.status, invented.status)
		}
	}
}

func TestAUsedCodeNeverWorksAgain(t *testing.T) {
	all, err := newAccounts(bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	bob, now := all["bob"], time.Unix(1_800_000_020, 0)
	first, left, used, err := bob.codeAt(now)
	if err != nil || left != 10*time.Second || used || bob.acceptsCode("", now) || !bob.acceptsCode(first, now) || bob.acceptsCode(first, now) {
		t.Errorf("want a fresh code with 10 s left, taken once: %s, %t, %v", left, used, err)
	}
	if _, _, used, _ := bob.codeAt(now); !used {
		t.Error("the authenticator does not say that the code has been used")
	}
	now = now.Add(left)
	second, left, used, _ := bob.codeAt(now)
	if left != codePeriod || used || !bob.acceptsCode(second, now) || bob.acceptsCode(first, now) {
		t.Errorf("want the next code taken, and the first still refused: %s, %t", left, used)
	}
}
