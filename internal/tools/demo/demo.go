// Package demo runs a small app behind the real gateway, with nothing else installed.
package demo

import (
	"cmp"
	"context"
	_ "embed" // for the policy
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/crypto/bcrypt"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/tools/lab"
)

//go:embed weir.yaml
var policy string

const anyPort = "127.0.0.1:0"

// adminToken is the same in every run, so that an open dashboard outlasts a restart. It
// could be no secret anyway, since the app's first page links to the dashboard with it.
const adminToken = "weir-demo"

// adminAddress is two ports above the gateway's, and so the same in every run, unless that
// port is taken. It is on loopback wherever the gateway listens.
func adminAddress(gateway string) string {
	_, text, _ := net.SplitHostPort(gateway) // the policy's check reports a bad address
	port, _ := strconv.Atoi(text)
	if port == 0 {
		return anyPort
	}
	address := fmt.Sprint("127.0.0.1:", port+2)
	if listener, err := net.Listen("tcp", address); err != nil || listener.Close() != nil {
		return anyPort
	}
	return address
}

// Options adjusts a demo.
type Options struct {
	Listen string    // the gateway's address
	Log    io.Writer // the gateway's log
	// MorePolicy is added to the end of the policy, which is within its login.
	MorePolicy string
	// HashCost is bcrypt's; 0 means its default.
	HashCost int
}

// Demo is a running demo.
type Demo struct {
	URL, Dashboard, Lab string

	gateway *server.Server
	app     *http.Server
	folder  string
}

// Start runs the app and the gateway until ctx ends. Each run starts with no counts.
func Start(ctx context.Context, options Options) (_ *Demo, err error) {
	d := &Demo{app: &http.Server{ReadHeaderTimeout: time.Minute}}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.cleanUp())
		}
	}()
	site := &app{links: d}
	if site.accounts, err = newAccounts(cmp.Or(options.HashCost, bcrypt.DefaultCost)); err != nil {
		return nil, err
	}
	if site.sessions, err = lru.New[string, session](maxSessions); err != nil {
		return nil, err
	}
	if d.folder, err = os.MkdirTemp("", "weir-demo-"); err != nil {
		return nil, err
	}
	listener, err := server.Listen("the sample app", anyPort)
	if err != nil {
		return nil, err
	}
	wiring := fmt.Sprintf("listen: %q\nadmin: {listen: %q, token: %q}\nroutes: [{path: /, upstream: %q}]\n",
		options.Listen, adminAddress(options.Listen), adminToken, listener.Addr())
	settings, err := config.Parse("the demo's policy", []byte(wiring+policy+options.MorePolicy))
	if err == nil {
		d.gateway, err = server.Start(ctx, settings, server.Options{StateDir: d.folder, Log: options.Log})
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	d.URL = "http://" + d.gateway.Addr.Gateway
	d.Dashboard, d.Lab = "http://"+d.gateway.Addr.Admin+"/#token="+adminToken, d.URL+"/lab/"
	mux := site.routes()
	mux.Handle("/lab/", http.StripPrefix("/lab", lab.Handler()))
	d.app.Handler = mux
	go func() { _ = d.app.Serve(listener) }() // were it to stop early, the gateway would log that
	return d, nil
}

// Wait returns once the demo has stopped and left nothing behind.
func (d *Demo) Wait() error { return errors.Join(d.gateway.Wait(), d.cleanUp()) }

func (d *Demo) cleanUp() error { return errors.Join(d.app.Close(), os.RemoveAll(d.folder)) }

// PrintTour says what to try.
func (d *Demo) PrintTour(w io.Writer) error {
	_, err := fmt.Fprintf(w, `A sample app is running behind Weir at %[1]s

A rate limit of 5/min. The sixth request gets 429, and Retry-After says when to come back:
  for i in 1 2 3 4 5 6; do curl -si %[1]s/hello | grep -E '^(HTTP|Retry-After)'; done

Two logins, for alice (password %[2]s) and bob (%[3]s, then a code):
  %[1]s/plain/login    5 tries a minute, so the sixth is blocked
  %[1]s/login          the full guard: try different wrong passwords
  %[1]s/authenticator  Bob's code

Guess with curl. A wrong password gets the form again (200); after the third, the guard starts a wait:
  for i in 1 2 3 4 5 6; do curl -si %[1]s/login -d "username=carol&password=guess$i" | grep -E '^(HTTP|Retry-After)'; done

Dashboard  %[4]s
Lab        %[5]s

Press Ctrl+C to stop.
`, d.URL, alicePassword, bobPassword, d.Dashboard, d.Lab)
	return err
}
