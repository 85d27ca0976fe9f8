package demo

import (
	"bytes"
	"crypto/rand"
	_ "embed" // for the pages
	"encoding/base64"
	"html/template"
	"image/png"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/internal/httpreply/page"
)

var (
	//go:embed pages.html
	pagesText string
	pages     = template.Must(template.New("").Parse(pagesText))
	//go:embed pages.css
	pagesStyle string
	form       = page.New(page.Options{Style: pagesStyle})
	tour       = page.New(page.Options{Style: pagesStyle, Tool: "Demo"})

	//go:embed authenticator.js
	authenticatorScript string
	authenticatorLayout = page.New(page.Options{Style: pagesStyle, Scripts: []string{authenticatorScript}})
)

const (
	sessionCookie = "session"
	maxSessions   = 1000
)

// app is an ordinary small site. It knows nothing of the gateway in front of it.
type app struct {
	accounts accounts
	sessions *lru.Cache[string, session]
	links    *Demo // for the first page
}

type session struct {
	account  *account
	complete bool // false while the second factor is pending
}

func (a *app) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", a.home)
	mux.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "Hello from behind Weir.\n") // a client that has gone cannot be told
	})
	for _, prefix := range []string{"", "/plain"} {
		d := loginEndpoint{a, prefix}
		mux.HandleFunc("GET "+prefix+"/login", d.askPassword)
		mux.HandleFunc("POST "+prefix+"/login", d.checkPassword)
		mux.HandleFunc("GET "+prefix+"/code", d.askCode)
		mux.HandleFunc("POST "+prefix+"/code", d.checkCode)
	}
	mux.HandleFunc("GET /authenticator", a.authenticator)
	mux.HandleFunc("POST /logout", a.signOut)
	return mux
}

func show(w http.ResponseWriter, layout *page.Layout, title, name string, data map[string]any) {
	var body strings.Builder
	if err := pages.ExecuteTemplate(&body, name, data); err != nil {
		fail(w, err)
		return
	}
	layout.Serve(w, http.StatusOK, title, body.String())
}

func fail(w http.ResponseWriter, err error) {
	page.Notice(w, http.StatusInternalServerError, "The sample app failed", err.Error())
}

func (a *app) session(r *http.Request) (s session) {
	if cookie, err := r.Cookie(sessionCookie); err == nil {
		s, _ = a.sessions.Get(cookie.Value)
	}
	return s
}

func (a *app) endSession(r *http.Request) {
	if cookie, err := r.Cookie(sessionCookie); err == nil {
		a.sessions.Remove(cookie.Value)
	}
}

// renewSession gives the browser a new session, and sends it on.
func (a *app) renewSession(w http.ResponseWriter, r *http.Request, s session, next string) {
	a.endSession(r)
	id := rand.Text()
	a.sessions.Add(id, s)
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Value: id, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (a *app) signOut(w http.ResponseWriter, r *http.Request) {
	a.endSession(r)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (a *app) home(w http.ResponseWriter, r *http.Request) {
	data := map[string]any{"AlicePassword": alicePassword, "BobPassword": bobPassword, "Dashboard": a.links.Dashboard}
	if s := a.session(r); s.complete {
		data["User"] = s.account.name
	}
	show(w, tour, "Weir demo", "home", data)
}

// authenticator stands in for the phone that a real user would have.
func (a *app) authenticator(w http.ResponseWriter, _ *http.Request) {
	const side = 200
	bob := a.accounts["bob"]
	code, left, used, err := bob.codeAt(time.Now())
	if err != nil {
		fail(w, err)
		return
	}
	var picture bytes.Buffer
	symbol, err := bob.key.Image(side, side)
	if err == nil {
		err = png.Encode(&picture, symbol)
	}
	if err != nil {
		fail(w, err)
		return
	}
	seconds := int(math.Ceil(left.Seconds()))
	w.Header().Set("Refresh", strconv.Itoa(seconds))
	show(w, authenticatorLayout, "Bob's authenticator", "authenticator", map[string]any{
		"Code": code, "Seconds": seconds, "Used": used, "Secret": bob.key.Secret(),
		"Symbol": template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(picture.Bytes())),
	})
}

// loginEndpoint is one of the app's two logins. They differ only in their paths, and so in
// what the gateway does for them.
type loginEndpoint struct {
	*app
	prefix string
}

func (d loginEndpoint) askPassword(w http.ResponseWriter, r *http.Request) {
	show(w, form, "Sign in", "login", map[string]any{
		"Plain": d.prefix != "", "Wrong": r.Method == http.MethodPost, "AlicePassword": alicePassword, "BobPassword": bobPassword,
	})
}

func (d loginEndpoint) checkPassword(w http.ResponseWriter, r *http.Request) {
	switch found := d.accounts.check(r.PostFormValue("username"), r.PostFormValue("password")); {
	case found == nil:
		d.askPassword(w, r)
	case found.key != nil:
		d.renewSession(w, r, session{account: found}, d.prefix+"/code")
	default:
		d.renewSession(w, r, session{account: found, complete: true}, "/")
	}
}

func (d loginEndpoint) askCode(w http.ResponseWriter, r *http.Request) {
	if s := d.session(r); s.account == nil || s.complete {
		http.Redirect(w, r, d.prefix+"/login", http.StatusSeeOther)
		return
	}
	show(w, form, "Enter your code", "code", map[string]any{"Wrong": r.Method == http.MethodPost})
}

func (d loginEndpoint) checkCode(w http.ResponseWriter, r *http.Request) {
	if s := d.session(r); s.account != nil && !s.complete && s.account.acceptsCode(r.PostFormValue("code"), time.Now()) {
		d.renewSession(w, r, session{account: s.account, complete: true}, "/")
		return
	}
	d.askCode(w, r)
}
