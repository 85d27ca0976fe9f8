package gate

import (
	_ "embed" // for the pages
	"encoding/json"
	"html/template"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/httpreply/page"
	"github.com/weir/weir/internal/logins/challenge"
)

var (
	//go:embed assets/pages.html
	pagesText string

	pages       = template.Must(template.New("").Funcs(template.FuncMap{"words": httpreply.WaitInWords}).Parse(pagesText))
	plainLayout = page.New(page.Options{})
)

// challengeLayout allows the origins of a hosted provider, and otherwise none.
func challengeLayout(widget challenge.Widget) *page.Layout {
	if widget.Script == "" {
		return page.New(page.Options{Style: page.CountdownStyle, Scripts: []string{challenge.Script}})
	}
	origins := strings.Join(widget.Origins, " ")
	return page.New(page.Options{Style: ".widget { margin-bottom: 1rem; }", Allow: []string{
		"script-src " + origins, "frame-src " + origins, "connect-src " + origins, "style-src 'unsafe-inline' " + origins,
	}})
}

func show(w http.ResponseWriter, layout *page.Layout, status int, name, heading string, data map[string]any) {
	var body strings.Builder
	data["Heading"] = heading
	if err := pages.ExecuteTemplate(&body, name, data); err != nil {
		panic(err) // the templates and the types of their data are fixed
	}
	layout.Serve(w, status, heading, body.String())
}

func showMessage(w http.ResponseWriter, status int, heading, text, back string) {
	show(w, plainLayout, status, "message", heading, map[string]any{"Text": text, "Back": back})
}

func showPass(w http.ResponseWriter, link string) {
	show(w, plainLayout, http.StatusOK, "pass", "Trust this browser?", map[string]any{"Link": link})
}

func showWait(w http.ResponseWriter, seconds int64, repeated bool, back string) {
	heading, lead := "Too many attempts", "You can try again in"
	if repeated {
		heading, lead = "That password did not work before", "You can repeat it in"
	}
	show(w, page.Waiting, http.StatusTooManyRequests, "wait", heading, map[string]any{
		"Seconds": seconds, "Repeated": repeated, "Back": back,
		"Countdown": template.HTML(page.Countdown(lead, seconds, httpreply.WaitInWords(seconds))),
	})
}

func (q *loginRequest) showChallenge(issued challenge.Challenge, subject string, seconds int64) {
	puzzle, _ := json.Marshal(issued.Altcha) // it holds only strings and a number
	show(q.w, q.challengePage, http.StatusTooManyRequests, "challenge", "A quick check first", map[string]any{
		"Action": challengePath, "Login": q.Settings.Name, "Subject": subject, "Back": q.lastPage(), "Seconds": seconds,
		"Puzzle": string(puzzle), "Widget": q.Challenger.Widget(), "SiteKey": issued.SiteKey,
	})
}
