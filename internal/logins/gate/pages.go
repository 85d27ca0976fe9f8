package gate

import (
	_ "embed" // for the pages
	"encoding/json"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/httpreply/page"
	"github.com/weir/weir/internal/logins/challenge"
)

var (
	//go:embed assets/pages.html
	pagesText string
	//go:embed assets/challenge.js
	challengeScript string
	//go:embed assets/wait.js
	waitScript string

	pages       = template.Must(template.New("").Funcs(template.FuncMap{"words": httpreply.WaitInWords}).Parse(pagesText))
	plainLayout = page.New(page.Options{})
	// waitAndSolve withholds "You can try again now" until the check has passed too.
	waitAndSolve = page.New(page.Options{
		Style:   page.CountdownStyle + ".solving .countdown.over { display: none; }",
		Scripts: []string{challenge.Solver, waitScript, page.CountdownScript},
		Allow:   []string{"connect-src 'self'"},
	})
)

// challengeLayout allows the origins of a hosted provider, and otherwise none.
func challengeLayout(widget challenge.Widget) *page.Layout {
	if widget.Script == "" {
		return page.New(page.Options{Style: page.CountdownStyle, Scripts: []string{challenge.Solver, challengeScript}})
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
	show(w, plainLayout, status, "message", heading, map[string]any{"Text": text, "Back": back, "Button": "Continue"})
}

func showProblem(w http.ResponseWriter, status int, heading, text, back string) {
	show(w, plainLayout, status, "message", heading, map[string]any{"Text": text, "Back": back, "Button": "Back to sign-in"})
}

func showPass(w http.ResponseWriter, link string) {
	show(w, plainLayout, http.StatusOK, "pass", "Trust this browser?", map[string]any{"Link": link})
}

// showWait counts a wait down. If a challenge follows it, the page solves a proof of work
// meanwhile, or leads on to a hosted widget, so that no password is typed in vain.
func (q *loginRequest) showWait(refused refusal, repeated bool, account string) {
	heading, lead, seconds := "Too many attempts", "You can try again in", refused.RetryAfter
	if repeated {
		heading, lead = "That password did not work before", "You can repeat it in"
	}
	layout, data := page.Waiting, map[string]any{
		"Seconds": seconds, "Repeated": repeated, "Back": q.lastPage(), "ChallengeFor": refused.ChallengeFor,
		"Countdown": template.HTML(page.Countdown(lead, seconds, httpreply.WaitInWords(seconds))),
	}
	if account == unknownSession {
		data["Advice"] = signInAgain
	}
	if refused.ChallengeFor > 0 {
		link := challengePath + "?" + url.Values{"login": {q.Settings.Name}, "subject": {q.subject(account)}, "back": {q.lastPage()}}.Encode()
		if q.Challenger.Widget().Script == "" {
			layout, data["Puzzle"] = waitAndSolve, link
		} else {
			data["Widget"] = link
		}
	}
	show(q.w, layout, http.StatusTooManyRequests, "wait", heading, data)
}

// showChallenge takes the seconds until no challenge is needed, or 0 if no attempt was just refused.
func (q *loginRequest) showChallenge(status int, issued challenge.Challenge, subject, back string, seconds int64) {
	puzzle, _ := json.Marshal(issued.Altcha) // it holds only strings and numbers
	show(q.w, q.challengePage, status, "challenge", "A quick check first", map[string]any{
		"Action": challengePath, "Login": q.Settings.Name, "Subject": subject, "Back": back, "Seconds": seconds,
		"Puzzle": string(puzzle), "Widget": q.Challenger.Widget(), "Issued": issued,
	})
}
