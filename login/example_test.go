package login_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/login"
	"github.com/weir/weir/weirtest"
)

func passwordIsRight(name, password string) bool { return name == "alice" && password == "tangerine" }

// stillStore is a memory store whose time stands still, so that the waits print alike.
func stillStore() weir.Store { return weir.NewMemoryStore(weirtest.NewClock(time.Now())) }

// A login handler. The fourth wrong password in a row has to wait.
func Example() {
	guard, err := login.New("app", login.Options{Store: stillStore(), Secret: []byte("32 random bytes from your vault.")})
	if err != nil {
		log.Fatal(err)
	}

	handler := func(w http.ResponseWriter, r *http.Request) {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr)
		request := login.Request{Account: r.FormValue("name"), Password: r.FormValue("password"), Address: peer.Addr()}
		if cookie, err := r.Cookie("device"); err == nil {
			request.Device = cookie.Value
		}
		switch attempt, err := guard.Begin(r.Context(), request); {
		case err != nil:
			http.Error(w, "Cannot log you in", http.StatusServiceUnavailable)
		case attempt.Verdict != login.Allow:
			w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(attempt.RetryAfter.Seconds())))
			http.Error(w, "Too many attempts", http.StatusTooManyRequests)
		case !passwordIsRight(request.Account, request.Password):
			_, _ = attempt.Finish(r.Context(), login.Failure) // unreported, it is a failure anyway
			http.Error(w, "Wrong username or password", http.StatusUnauthorized)
		default:
			if result, _ := attempt.Finish(r.Context(), login.Success); result.Device != "" {
				http.SetCookie(w, &http.Cookie{Name: "device", Value: result.Device, MaxAge: 180 * 86400, HttpOnly: true, Secure: r.TLS != nil})
			}
			fmt.Fprintln(w, "Welcome")
		}
	}

	for _, password := range []string{"tangerine", "apple", "banana", "cherry", "damson"} {
		r := httptest.NewRequest(http.MethodPost, "/login", strings.NewReader("name=alice&password="+password))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		w := httptest.NewRecorder()
		handler(w, r)
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 200 Welcome
	// 401 Wrong username or password
	// 401 Wrong username or password
	// 401 Wrong username or password
	// 429 Too many attempts
}

// A right password earns no trust until the code is right too.
func ExampleGuard_BeginCode() {
	ctx := context.Background()
	guard, _ := login.New("app", login.Options{})
	request := login.Request{Account: "alice", Address: netip.MustParseAddr("192.0.2.1")}

	password, _ := guard.Begin(ctx, request)
	result, _ := password.Finish(ctx, login.SecondFactor)
	fmt.Println("a device token after the password:", result.Device != "")

	code, _ := guard.BeginCode(ctx, request)
	result, _ = code.Finish(ctx, login.Success)
	fmt.Println("a device token after the code:", result.Device != "")
	// Output:
	// a device token after the password: false
	// a device token after the code: true
}

// A pass makes a new browser a known device, until the account is revoked.
func ExampleGuard_IssuePass() {
	ctx := context.Background()
	guard, _ := login.New("app", login.Options{})

	pass, _ := guard.IssuePass(ctx, "alice") // mail a link that holds pass.Token
	account, device, _ := guard.RedeemPass(ctx, pass.Token, "")
	standing, _ := guard.Explain(ctx, login.Request{Account: account, Device: device})
	fmt.Println(account, standing.Lane)

	_ = guard.Revoke(ctx, "alice")
	standing, _ = guard.Explain(ctx, login.Request{Account: account, Device: device})
	fmt.Println(account, standing.Lane)
	// Output:
	// alice device
	// alice stranger
}

// An attempt can travel as text, and is finished exactly once.
func ExampleGuard_Resume() {
	ctx := context.Background()
	guard, _ := login.New("app", login.Options{})
	begun, _ := guard.Begin(ctx, login.Request{Account: "alice", Address: netip.MustParseAddr("192.0.2.1")})

	attempt, _ := guard.Resume(begun.Token())
	for range 2 {
		_, err := attempt.Finish(ctx, login.Success)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// the token has been used or has expired
}

func ExampleDelay() {
	ctx := context.Background()
	clock := weirtest.NewClock(time.Now())
	delay, _ := login.NewDelay("pin", login.Backoff{}, weir.NewMemoryStore(clock))

	for range 8 {
		wait, _ := delay.Try(ctx, "card 4417")
		fmt.Print(wait, " ")
		clock.Advance(wait)
	}
	// Output: 0s 0s 0s 1s 0s 2s 0s 4s
}
