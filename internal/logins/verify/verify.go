// Package verify tests a login's settings against the running app, for `weir login verify`.
package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/internal/logins/caller"
	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/login"
)

// Verification is a test of one login's settings against the running app.
type Verification struct {
	Settings          *config.Settings
	Login             *config.Login
	Account, Password string // of a real user
	// JSON sends a JSON body instead of a form.
	JSON bool
	// BasicPath is a page that demands Basic credentials. Where the login has a form
	// too, Basic is tried only if this or the policy's test page is set.
	BasicPath string
}

// Trial is one attempt, the app's answer, and what the gateway would make of it.
type Trial struct {
	Name, Answer string
	Outcome      login.Outcome
	Fault        string // empty if the outcome is right
}

// Run sends the attempts straight to the app, so they spend no budget of the guard's.
func (v Verification) Run(ctx context.Context) (trials []Trial, err error) {
	l := v.Login
	if l.Form == nil && l.Basic == nil {
		return nil, fmt.Errorf("login %q serves only the API, so it has no request to try: give it a preset or a match", l.Name)
	}
	if l.Form != nil {
		if trials, err = v.tryForm(ctx); err != nil {
			return nil, err
		}
	}
	// An account with a second factor seldom gets in by Basic alone, and in WordPress
	// Basic takes only application passwords.
	needsCode := slices.ContainsFunc(trials, func(t Trial) bool { return t.Outcome == login.SecondFactor })
	if l.Basic != nil && (l.Form == nil || v.BasicPath != "" || l.Basic.TestPage != "" && !needsCode && l.Preset != "wordpress") {
		more, err := v.tryBasic(ctx)
		return append(trials, more...), err
	}
	return trials, nil
}

type credentials struct{ account, password string }

// attempt is a trial to be made, and the outcomes that are right for it.
type attempt struct {
	name string
	credentials
	right []login.Outcome
	fault string
}

var charged = []login.Outcome{login.Failure, login.Unclear}

func (v Verification) attempts() []attempt {
	wrong := rand.Text()
	const free = "guessing would be free: make success, pending and neutral narrower"
	return []attempt{
		{"wrong password", credentials{v.Account, wrong}, charged, free},
		{"invented name", credentials{"weir-" + strings.ToLower(rand.Text()[:8]), wrong}, charged, free},
		{"right password", credentials{v.Account, v.Password}, []login.Outcome{login.Success, login.SecondFactor},
			"real logins would count as failures: check the password, or make success describe this answer"},
	}
}

func (try attempt) trial(a *evidence.Answer, outcome login.Outcome) Trial {
	t := Trial{Name: try.name, Answer: summarize(a), Outcome: outcome}
	if !slices.Contains(try.right, outcome) {
		t.Fault = try.fault
	}
	return t
}

func (v Verification) tryForm(ctx context.Context) (trials []Trial, err error) {
	form := v.Login.Form
	if form.Password.Name == "" {
		return nil, errors.New(`the login does not say where its password goes: add password: "field:password"`)
	}
	signedIn := attempt{"wrong password, signed in", credentials{v.Account, rand.Text()}, charged,
		"any user could earn trust at any account: make success ask for a new cookie"}
	var client *caller.Caller
	for _, try := range append(v.attempts(), signedIn) {
		if try.name != signedIn.name {
			if client, err = caller.New(v.Settings, form.Hosts); err != nil {
				return nil, err
			}
		}
		a, err := client.SendForm(ctx, form, try.account, try.password, v.JSON)
		if err != nil {
			return nil, err
		}
		trials = append(trials, try.trial(a, a.JudgePassword(v.Login)))
	}
	return trials, nil
}

func (v Verification) tryBasic(ctx context.Context) (trials []Trial, err error) {
	basic := v.Login.Basic
	path := cmp.Or(v.BasicPath, basic.TestPage)
	if path == "" && basic.Paths != nil {
		path = basic.Paths[0]
	}
	ask := func(sent credentials) (*evidence.Answer, error) {
		client, err := caller.New(v.Settings, basic.Hosts)
		if err != nil {
			return nil, err
		}
		return client.SendBasic(ctx, cmp.Or(path, "/"), sent.account, sent.password)
	}
	bare, err := ask(credentials{})
	if err != nil {
		return nil, err
	}
	if bare.Status != http.StatusUnauthorized {
		return nil, fmt.Errorf("%s answers %d without credentials, so it proves no password: name a page that answers 401, as in --basic-path /private", bare.Request.URL.Path, bare.Status)
	}
	for _, try := range v.attempts() {
		a, err := ask(try.credentials)
		if err != nil {
			return nil, err
		}
		try.name = "Basic, " + try.name
		trials = append(trials, try.trial(a, judgeBasic(basic, a)))
	}
	return trials, nil
}

// judgeBasic reads an answer from a page that is known to demand the password.
func judgeBasic(basic *config.LoginBasic, a *evidence.Answer) login.Outcome {
	switch {
	case a.Shows(&basic.Success):
		return login.Success
	case a.Shows(&basic.Neutral):
		return login.Neutral
	case a.Status == http.StatusUnauthorized:
		return login.Failure
	}
	return login.Unclear
}

// summarize names an answer's cookies, and leaves out their values and any query.
func summarize(a *evidence.Answer) string {
	summary := fmt.Sprint(a.Status)
	if destination, redirects := a.Destination(); redirects {
		summary += fmt.Sprintf(" to %q", destination)
	}
	var fresh []string
	for _, line := range a.Header["Set-Cookie"] {
		if cookie, err := http.ParseSetCookie(line); err == nil && a.NewCookie(cookie.Name) != "" && !slices.Contains(fresh, cookie.Name) {
			fresh = append(fresh, cookie.Name)
		}
	}
	if fresh != nil {
		summary += ", sets " + strings.Join(fresh, " ")
	}
	return summary
}

// PrintTrials writes trials for a terminal, and reports whether all went right.
func PrintTrials(w io.Writer, trials []Trial) (sound bool, err error) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TRY\tREAD AS\tVERDICT\tTHE APP'S ANSWER")
	faults := ""
	for _, t := range trials {
		verdict := "ok"
		if t.Fault != "" {
			verdict, faults = "WRONG", faults+t.Name+": "+t.Fault+"\n"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.Name, t.Outcome, verdict, t.Answer)
	}
	fmt.Fprint(table, "\n", cmp.Or(faults, "The entry tells a right password from a wrong one.\n"))
	return faults == "", table.Flush()
}
