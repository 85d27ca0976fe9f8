package api

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/login"
)

// Logins is the policy's guards, or nil for none.
type Logins = *registry.Set

func (s *Service) loginCalls() map[string]call {
	return map[string]call{
		"/v1/login/begin":     loginCall(s.beginPassword),
		"/v1/login/code":      loginCall(s.beginCode),
		"/v1/login/finish":    loginCall(s.finishAttempt),
		"/v1/login/challenge": loginCall(s.issueChallenge),
		"/v1/login/pass":      loginCall(s.issuePass),
		"/v1/login/redeem":    loginCall(s.redeemPass),
		"/v1/login/revoke":    loginCall(s.revoke),
	}
}

// loginCall is jsonCall, with a status for each of the guard's errors.
func loginCall[Request any](handle func(context.Context, *Request) (reply, error)) call {
	return jsonCall(func(ctx context.Context, request *Request) (reply, error) {
		answer, err := handle(ctx, request)
		switch {
		case errors.Is(err, login.ErrSpent):
			err = mistake(http.StatusConflict, "Nothing changed: %v.", err)
		case errors.Is(err, login.ErrRequest), errors.Is(err, login.ErrToken):
			err = badRequest("Nothing changed: %.300v.", err)
		case errors.Is(err, challenge.ErrUnavailable):
			err = mistake(http.StatusServiceUnavailable, "Nothing changed: %v.", challenge.ErrUnavailable)
		}
		return answer, err
	})
}

func (s *Service) findLogin(name string) (*registry.Entry, error) {
	if s.Logins == nil || len(s.Logins.All()) == 0 {
		return nil, badRequest(`The policy has no logins. Add one, such as "logins: [{name: app}]".`)
	}
	if entry := s.Logins.Get(name); entry != nil {
		return entry, nil
	}
	var names []string
	for _, entry := range s.Logins.All() {
		names = append(names, entry.Settings.Name)
	}
	return nil, badRequest(`The field "login" is %.100q. The policy's logins are: %s.`, name, strings.Join(names, ", "))
}

// accountRequest names an account.
type accountRequest struct {
	Login   string `json:"login"`
	Account string `json:"account"`
}

func (s *Service) findAccount(r *accountRequest) (*registry.Entry, error) {
	entry, err := s.findLogin(r.Login)
	if err == nil && (r.Account == "" || len(r.Account) > login.MaxAccountLength) {
		err = badRequest(`The field "account" must be the name as the user gave it, such as "alice", of at most %d bytes.`, login.MaxAccountLength)
	}
	return entry, err
}

func parseClient(field, address string) (netip.Addr, error) {
	addr, ok := clientip.ParseAddr(strings.TrimSpace(address))
	if !ok {
		return addr, badRequest(`The field %q is %.100q. Send the user's IP address, such as "192.0.2.1".`, field, address)
	}
	return addr, nil
}

type codeRequest struct {
	Login   string `json:"login"`
	Account string `json:"account"`
	Address string `json:"address"`
	Device  string `json:"device"`
}

type passwordRequest struct {
	Login    string `json:"login"`
	Account  string `json:"account"`
	Address  string `json:"address"`
	Device   string `json:"device"`
	Password string `json:"password"`
	Basic    bool   `json:"basic"`
	// Challenge is the answer to one of Weir's, or true to vouch for the app's own.
	Challenge any `json:"challenge"`
	// Hostname is the site on which a hosted CAPTCHA must have been solved.
	Hostname string `json:"hostname"`
}

// attemptAnswer leaves out the lane and the reason, which an app might pass on to a guesser.
type attemptAnswer struct {
	Verdict         login.Verdict        `json:"verdict"`
	Attempt         string               `json:"attempt,omitempty"`
	RetryAfter      int64                `json:"retry_after,omitempty"`
	ChallengeFor    int64                `json:"challenge_for,omitempty"`
	Challenge       *challenge.Challenge `json:"challenge,omitempty"`
	AskSecondFactor bool                 `json:"ask_second_factor,omitempty"`
	Shadowed        login.Verdict        `json:"shadowed,omitempty"`
	Degraded        bool                 `json:"degraded,omitempty"`
}

func (s *Service) readAttempt(r *codeRequest) (*registry.Entry, login.Request, error) {
	entry, err := s.findAccount(&accountRequest{r.Login, r.Account})
	if err != nil {
		return nil, login.Request{}, err
	}
	if !entry.Folds(r.Account) {
		return nil, login.Request{}, badRequest("The login %q cannot tell which account the app would take this name for. Refuse the attempt.", r.Login)
	}
	addr, err := parseClient("address", r.Address)
	if err == nil {
		err = s.Engine.CheckCaller(addr, "")
	}
	return entry, login.Request{Account: r.Account, Address: addr, Device: r.Device}, err
}

func (s *Service) beginPassword(ctx context.Context, r *passwordRequest) (reply, error) {
	entry, request, err := s.readAttempt(&codeRequest{r.Login, r.Account, r.Address, r.Device})
	if err != nil {
		return reply{}, err
	}
	request.Password, request.Basic = r.Password, r.Basic
	switch answer := r.Challenge.(type) {
	case nil:
	case bool:
		request.Vouched = answer
	case string: // a wrong answer is as good as none
		proof, err := entry.CheckAnswer(ctx, challenge.Answer{Account: entry.Guard.Fold(r.Account), Text: answer, Client: request.Address, Host: r.Hostname})
		if errors.Is(err, challenge.ErrUnavailable) {
			return reply{}, err
		}
		request.Challenge = proof.ID
	default:
		return reply{}, badRequest(`The field "challenge" must be the answer as a string, or true for a challenge that the app has verified.`)
	}
	attempt, err := entry.Begin(ctx, request)
	if err != nil {
		return reply{}, err
	}
	return answerAttempt(entry, attempt)
}

func (s *Service) beginCode(ctx context.Context, r *codeRequest) (reply, error) {
	entry, request, err := s.readAttempt(r)
	if err != nil {
		return reply{}, err
	}
	attempt, err := entry.BeginCode(ctx, request)
	if err != nil {
		return reply{}, err
	}
	return answerAttempt(entry, attempt)
}

func answerAttempt(entry *registry.Entry, a *login.Attempt) (reply, error) {
	answer := attemptAnswer{Verdict: a.Verdict, AskSecondFactor: a.AskSecondFactor, Shadowed: a.Shadowed, Degraded: a.Degraded}
	switch {
	case a.Verdict == login.Allow:
		answer.Attempt = entry.Settings.Name + "." + a.Token() // so that finishing needs no other field
		return reply{Body: answer}, nil
	case a.Reason == login.TablesFull:
		return reply{}, store.ErrFull
	case a.Verdict == login.Challenge:
		issued, err := entry.Challenger.Issue(entry.Guard.Fold(a.Account()))
		if err != nil {
			return reply{}, err
		}
		answer.Challenge = &issued
	}
	answer.RetryAfter, answer.ChallengeFor = store.Seconds(a.RetryAfter), store.Seconds(a.ChallengeFor)
	return reply{Status: http.StatusTooManyRequests, RetryAfter: a.RetryAfter, Body: answer}, nil
}

type finishRequest struct {
	Attempt string        `json:"attempt"`
	Outcome login.Outcome `json:"outcome"`
}

type finishAnswer struct {
	Device          string `json:"device,omitempty"`
	RetryAfter      int64  `json:"retry_after,omitempty"`
	AskSecondFactor bool   `json:"ask_second_factor,omitempty"`
}

func (s *Service) finishAttempt(ctx context.Context, r *finishRequest) (reply, error) {
	dot := strings.LastIndexByte(r.Attempt, '.')
	entry, err := s.findLogin(r.Attempt[:max(dot, 0)])
	if err != nil {
		return reply{}, badRequest(`The field "attempt" must be the one that /v1/login/begin or /v1/login/code gave.`)
	}
	attempt, err := entry.Guard.Resume(r.Attempt[dot+1:])
	if err != nil {
		return reply{}, err
	}
	result, err := entry.Finish(ctx, attempt, r.Outcome)
	flagged := attempt.AskSecondFactor && (r.Outcome == login.Success || r.Outcome == login.SecondFactor)
	return reply{Body: finishAnswer{result.Device, store.Seconds(result.RetryAfter), flagged}}, err
}
