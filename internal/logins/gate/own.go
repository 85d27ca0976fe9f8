package gate

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/login"
)

const maxOwnForm = 2 * challenge.MaxAnswer

// sameSite keeps another site from replacing a browser's device cookie with its own.
var sameSite = http.NewCrossOriginProtection()

// serveOwn answers the paths below /.weir/: the script, challenges and passes.
func (g *Gate) serveOwn(w http.ResponseWriter, r *http.Request, request *rules.Request) {
	if request.Path == scriptPath && isSafe(r.Method) {
		serveScript(w, r)
		return
	}
	if sameSite.Check(r) != nil {
		httpreply.Error(w, r, http.StatusForbidden, "Another site cannot send this form.")
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxOwnForm)
	if r.ParseForm() != nil {
		httpreply.Error(w, r, http.StatusBadRequest, "The form cannot be read.")
		return
	}
	q := &loginRequest{w: w, r: r, exchange: &exchange{request: request}}
	for _, e := range g.endpoints {
		if e.Settings.Name == r.Form.Get("login") {
			q.loginEndpoint = e
		}
	}
	switch isPost := r.Method == http.MethodPost; {
	case q.loginEndpoint != nil && request.Path == challengePath && isPost:
		q.takeAnswer()
	case q.loginEndpoint != nil && request.Path == challengePath:
		q.offerChallenge()
	case q.loginEndpoint != nil && request.Path == registry.PassPath && isPost:
		q.redeemPass()
	case q.loginEndpoint != nil && request.Path == registry.PassPath:
		showPass(w, q.PassLink(r.Form.Get("pass"))) // mail scanners follow links, and must not spend it
	default:
		httpreply.Error(w, r, http.StatusNotFound, "There is no such page. If you followed a link, check that it is whole.")
	}
}

// offerChallenge gives the wait page a fresh puzzle, or shows a hosted provider's widget.
func (q *loginRequest) offerChallenge() {
	subject, back := q.r.Form.Get("subject"), localPath(q.r.Form.Get("back"))
	switch issued, err := q.Challenger.Issue(subject); {
	case err != nil:
		q.warn("cannot issue a challenge", err)
		q.tell(http.StatusServiceUnavailable, "The check is not available", "Please try again in a moment.", back)
	case httpreply.WantsPage(q.r):
		q.showChallenge(http.StatusOK, issued, subject, back, 0)
	default:
		q.w.Header().Set("Content-Type", "application/json")
		q.w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(q.w).Encode(issued) // a client that has gone cannot be told
	}
}

func (q *loginRequest) takeAnswer() {
	form := q.r.PostForm
	subject, back, answer := form.Get("subject"), localPath(form.Get("back")), form.Get("answer")
	if field := q.Challenger.Widget().Field; field != "" {
		answer = form.Get(field)
	}
	switch proof, err := q.checkAnswer(subject, answer); {
	case errors.Is(err, challenge.ErrUnavailable):
		q.tell(http.StatusServiceUnavailable, "The check is not available", "It could not be confirmed just now. Please try again in a moment.", back)
	case err != nil:
		q.tell(http.StatusBadRequest, "The check did not pass", "It may have expired. Sign in again for a new one.", back)
	case q.r.Header.Get("Accept") == "application/json": // the wait page stays where it is
		q.keepProof(subject, proof)
		q.w.WriteHeader(http.StatusNoContent)
	default:
		q.keepProof(subject, proof)
		q.w.Header().Set("Location", back) // http.Redirect would tidy the path, perhaps into another site's
		q.w.WriteHeader(http.StatusSeeOther)
	}
}

// redeemPass trusts a browser by a cookie, or with for=network the client's network.
func (q *loginRequest) redeemPass() {
	ctx, pass, trusted := q.r.Context(), q.r.Form.Get("pass"), "browser"
	var account, device string
	var err error
	if q.r.Form.Get("for") == "network" {
		if trusted = "network"; q.relayed() {
			q.tell(http.StatusBadRequest, "This network cannot be trusted", "The request came through a proxy that does not say, or is not trusted to say, whose it is.", q.loginPage())
			return
		}
		account, err = q.Guard.RedeemPassForNetwork(ctx, pass, q.request.Addr)
	} else {
		account, device, err = q.Guard.RedeemPass(ctx, pass, q.cookie(q.deviceCookie))
	}
	switch {
	case errors.Is(err, login.ErrToken):
		q.tell(http.StatusBadRequest, "This pass is not valid", "Check that the link is whole, or ask for a new one.", q.loginPage())
	case errors.Is(err, login.ErrSpent):
		q.tell(http.StatusGone, "This pass no longer works", "It has been used or has expired. Ask for a new one.", q.loginPage())
	case err != nil:
		q.warn("cannot redeem a pass", err)
		q.tell(http.StatusServiceUnavailable, "The pass cannot be used just now", "It is still good. Please try the link again in a few minutes.", q.loginPage())
	default:
		q.welcome(account, trusted, device)
	}
}

func (q *loginRequest) welcome(account, trusted, device string) {
	if device != "" {
		q.setCookie(q.deviceCookie, device, q.Settings.Policy.DeviceLife)
	}
	if httpreply.WantsPage(q.r) {
		showMessage(q.w, http.StatusOK, "You can sign in now", "This "+trusted+" is trusted for “"+account+"”. Type the name just like that.", q.loginPage())
		return
	}
	q.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(q.w).Encode(map[string]string{"account": account, "trusted": trusted}) // a client that has gone cannot be told
}

// tell states a problem, and gives a browser the way back.
func (q *loginRequest) tell(status int, heading, detail, back string) {
	if httpreply.WantsPage(q.r) {
		showProblem(q.w, status, heading, detail, back)
	} else {
		httpreply.Error(q.w, q.r, status, heading+". "+detail)
	}
}
