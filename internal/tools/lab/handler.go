package lab

import (
	"context"
	"embed"
	"encoding/json"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/httpreply/page"
)

var (
	//go:embed assets/*.html assets/*.js
	assets embed.FS
	//go:embed assets/lab.css
	style string
)

// Handler serves the lab. Its links are relative, so it can be mounted under any
// prefix that is stripped. It keeps no state: a page's query holds all its settings.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", view("algorithms", "scale.js", "lane.js", "track.js", "enforce.js"))
	mux.Handle("GET /compare", answer(compare))
	mux.Handle("GET /logins", view("logins"))
	mux.Handle("GET /guess", answer(guess))
	return mux
}

// view serves NAME.html with NAME.js and the scripts that it imports.
func view(name string, imports ...string) http.HandlerFunc {
	scripts := page.Sources(assets, "assets", append(imports, "settings.js", "simulator.js", name+".js")...)
	layout := page.New(page.Options{Tool: "Lab", Style: style, Scripts: append([]string{page.DOM}, scripts...), Allow: []string{"connect-src 'self'"}})
	var body strings.Builder
	if err := template.Must(template.ParseFS(assets, "assets/"+name+".html")).Execute(&body, Scenarios); err != nil {
		panic(err)
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		layout.Serve(w, http.StatusOK, "Weir lab: "+name, body.String())
	}
}

// maxQuery bounds the text that one call may have parsed.
const maxQuery = 16 << 10

// answer serves the result of a simulation as JSON, and its error as a mistake in the settings.
func answer[T any](simulate func(context.Context, url.Values) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if len(r.URL.RawQuery) > maxQuery {
			httpreply.Error(w, r, http.StatusRequestURITooLong, "the settings are too long for the page: use weir simulate")
			return
		}
		result, err := simulate(r.Context(), r.URL.Query())
		if err != nil {
			httpreply.Error(w, r, http.StatusBadRequest, err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // a client that has gone cannot be told
	}
}
