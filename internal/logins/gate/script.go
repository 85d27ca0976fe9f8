package gate

import (
	"crypto/sha256"
	_ "embed" // for the script
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/logins/challenge"
)

var (
	//go:embed assets/login.js
	loginModule string

	// loginScript is a classic script, which a page on any origin can load without CORS.
	loginScript = `"use strict";(() => {` + "\n" + challenge.Solver + strings.Replace(loginModule, "\nimport ", "\n// import ", 1) + "})();\n"
	loginETag   = fmt.Sprintf(`"%.12x"`, sha256.Sum256([]byte(loginScript)))
)

// serveScript serves the script with which a single-page app's fetch solves challenges.
func serveScript(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", "text/javascript; charset=utf-8")
	header.Set("Cache-Control", "max-age=3600")
	header.Set("Etag", loginETag)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "cross-origin")
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(loginScript))
}
