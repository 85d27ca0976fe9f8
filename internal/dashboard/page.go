package dashboard

import (
	_ "embed" // for the page
	"net/http"

	"github.com/weir/weir/internal/page"
)

var (
	//go:embed assets/dashboard.html
	body string

	layout = page.New(page.Options{Tool: "Dashboard"})
)

// ServePage answers with the page. It holds no data: its script asks for the admin
// token and sends it with each call. So it also serves as the body of a 401.
func ServePage(w http.ResponseWriter, status int) { layout.Serve(w, status, "Weir dashboard", body) }
