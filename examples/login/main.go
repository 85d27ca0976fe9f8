// Command login is the small app that docs/guides/login.md puts Weir in front of. It knows
// nothing of Weir, and has one account: alice, with the password "correct horse".
package main

import (
	"crypto/rand"
	"crypto/subtle"
	"flag"
	"fmt"
	"log"
	"net/http"
	"sync"
	"time"
)

const form = `<!doctype html><title>Sign in</title><p>%s</p>
<form method="post" action="/session">
<label>Name <input name="username" autocomplete="username"></label>
<label>Password <input name="password" type="password" autocomplete="current-password"></label>
<button>Sign in</button>
</form>`

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "the `address` to listen on")
	flag.Parse()
	server := http.Server{Addr: *listen, Handler: newApp(), ReadHeaderTimeout: 10 * time.Second}
	log.Printf("the app is at http://%s/login", *listen)
	log.Fatal(server.ListenAndServe())
}

func newApp() http.Handler {
	var sessions sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, form, "Please sign in.")
	})
	mux.HandleFunc("POST /session", func(w http.ResponseWriter, r *http.Request) {
		right := subtle.ConstantTimeCompare([]byte(r.PostFormValue("password")), []byte("correct horse")) == 1
		if !right || r.PostFormValue("username") != "alice" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, form, "Wrong name or password.")
			return
		}
		id := rand.Text()
		sessions.Store(id, "alice")
		http.SetCookie(w, &http.Cookie{Name: "session", Value: id, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		http.Redirect(w, r, "/", http.StatusSeeOther)
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("session"); err == nil {
			if name, signedIn := sessions.Load(cookie.Value); signedIn {
				fmt.Fprintf(w, "Hello, %s.\n", name)
				return
			}
		}
		http.Redirect(w, r, "/login", http.StatusSeeOther)
	})
	return mux
}
