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

// serveOwn takes answers to challenges, and redeems passes.
func (g *Gate) serveOwn(w http.ResponseWriter, r *http.Request, request *rules.Request) {
	if sameSite.Check(r) != nil {
		httpreply.Error(w, r, http.StatusForbidden, "Another site cannot send this form.")
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxOwnForm)
	if r.ParseForm() != nil {
		httpreply.Error(w, r, http.StatusBadRequest, "The form cannot be read.")
		return
	}
	v := &visit{w: w, r: r, request: request}
	for _, d := range g.doors {
		if d.Settings.Name == r.Form.Get("login") {
			v.door = d
		}
	}
	switch isPost := r.Method == http.MethodPost; {
	case v.door != nil && request.Path == challengePath && isPost:
		v.takeAnswer()
	case v.door != nil && request.Path == registry.PassPath && isPost:
		v.redeemPass()
	case v.door != nil && request.Path == registry.PassPath:
		showPass(w, v.PassLink(r.Form.Get("pass"))) // mail scanners follow links, and must not spend it
	default:
		httpreply.Error(w, r, http.StatusNotFound, "There is no such page. If you followed a link, check that it is whole.")
	}
}

func (v *visit) verify(subject, answer string) (challenge.Proof, error) {
	proof, err := v.Challenger.Verify(v.r.Context(), subject, answer, v.request.Addr)
	if errors.Is(err, challenge.ErrUnavailable) {
		v.warn("cannot check the answer to a challenge", err)
	}
	return proof, err
}

func (v *visit) takeAnswer() {
	form := v.r.PostForm
	subject, back, answer := form.Get("subject"), localPath(form.Get("back")), form.Get("answer")
	if field := v.Challenger.Widget().Field; field != "" {
		answer = form.Get(field)
	}
	switch proof, err := v.verify(subject, answer); {
	case errors.Is(err, challenge.ErrUnavailable):
		v.tell(http.StatusServiceUnavailable, "The check is not available", "It could not be confirmed just now. Please try again in a moment.", back)
	case err != nil:
		v.tell(http.StatusBadRequest, "The check did not pass", "It may have expired. Sign in again for a new one.", back)
	default:
		v.keepProof(subject, proof)
		v.w.Header().Set("Location", back) // http.Redirect would tidy the path, perhaps into another site's
		v.w.WriteHeader(http.StatusSeeOther)
	}
}

// redeemPass trusts a browser by a cookie, or with for=network the client's network.
func (v *visit) redeemPass() {
	ctx, pass, trusted := v.r.Context(), v.r.Form.Get("pass"), "browser"
	var account, device string
	var err error
	if v.r.Form.Get("for") == "network" {
		if trusted = "network"; v.relayed() {
			v.tell(http.StatusBadRequest, "This network cannot be trusted", "The request came through a proxy that does not say, or is not trusted to say, whose it is.", v.loginPage())
			return
		}
		account, err = v.Guard.RedeemPassForNetwork(ctx, pass, v.request.Addr)
	} else {
		account, device, err = v.Guard.RedeemPass(ctx, pass, v.cookie(v.deviceCookie))
	}
	switch {
	case errors.Is(err, login.ErrToken):
		v.tell(http.StatusBadRequest, "This pass is not valid", "Check that the link is whole, or ask for a new one.", v.loginPage())
	case errors.Is(err, login.ErrSpent):
		v.tell(http.StatusGone, "This pass no longer works", "It has been used or has expired. Ask for a new one.", v.loginPage())
	case err != nil:
		v.warn("cannot redeem a pass", err)
		v.tell(http.StatusServiceUnavailable, "The pass cannot be used just now", "It is still good. Please try the link again in a few minutes.", v.loginPage())
	default:
		v.welcome(account, trusted, device)
	}
}

func (v *visit) welcome(account, trusted, device string) {
	if device != "" {
		v.setCookie(v.deviceCookie, device, v.Settings.Policy.DeviceLife)
	}
	if httpreply.WantsPage(v.r) {
		showMessage(v.w, http.StatusOK, "You can sign in now", "This "+trusted+" is trusted for “"+account+"”. Type the name just like that.", v.loginPage())
		return
	}
	v.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(v.w).Encode(map[string]string{"account": account, "trusted": trusted}) // a client that has gone cannot be told
}

// tell states a problem, and gives a browser the way back.
func (v *visit) tell(status int, heading, detail, back string) {
	if httpreply.WantsPage(v.r) {
		showMessage(v.w, status, heading, detail, back)
	} else {
		httpreply.Error(v.w, v.r, status, heading+". "+detail)
	}
}
