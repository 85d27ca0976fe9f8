package dashboard

import (
	"embed"
	"net/http"

	"github.com/weir/weir/internal/httpreply/page"
)

var (
	//go:embed assets/dashboard.html
	body string
	//go:embed assets/dashboard.css
	style string
	//go:embed assets/*.js
	scripts embed.FS

	layout = page.New(page.Options{
		Tool:    "Dashboard",
		Style:   style,
		Scripts: append([]string{page.DOM}, page.Sources(scripts, "assets", "api.js", "words.js", "patch.js", "limits.js", "account.js", "caller.js", "lookup.js", "controls.js", "dashboard.js")...),
		Allow:   []string{"connect-src 'self'"},
	})
)

// ServePage answers with the page. It holds no data: its script asks for the admin
// token and sends it with each call. So it also serves as the body of a 401.
func ServePage(w http.ResponseWriter, status int) { layout.Serve(w, status, "Weir dashboard", body) }
