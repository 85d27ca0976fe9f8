package api

import (
	"context"

	"github.com/weir/weir/internal/store"
)

// issueChallenge is for apps that want a challenge solved before the form is sent.
func (s *Service) issueChallenge(_ context.Context, r *accountRequest) (reply, error) {
	entry, err := s.findAccount(r)
	if err != nil {
		return reply{}, err
	}
	issued, err := entry.Challenger.Issue(entry.Guard.Fold(r.Account))
	return reply{Body: issued}, err
}

type passAnswer struct {
	Pass      string `json:"pass"`
	ExpiresIn int64  `json:"expires_in"`
	// Link is the path at which the gateway redeems the pass.
	Link string `json:"link"`
}

func (s *Service) issuePass(ctx context.Context, r *accountRequest) (reply, error) {
	entry, err := s.findAccount(r)
	if err != nil {
		return reply{}, err
	}
	pass, err := entry.Guard.IssuePass(ctx, r.Account)
	return reply{Body: passAnswer{pass.Token, store.Seconds(entry.Guard.Policy().PassLife), entry.PassLink(pass.Token)}}, err
}

type redeemRequest struct {
	Login  string `json:"login"`
	Pass   string `json:"pass"`
	Device string `json:"device"`
	// Network is an address whose network is to be trusted, in place of a device.
	Network string `json:"network"`
}

type redeemAnswer struct {
	Account string `json:"account"`
	Device  string `json:"device,omitempty"`
}

func (s *Service) redeemPass(ctx context.Context, r *redeemRequest) (reply, error) {
	entry, err := s.findLogin(r.Login)
	if err != nil {
		return reply{}, err
	}
	var answer redeemAnswer
	if r.Network == "" {
		answer.Account, answer.Device, err = entry.Guard.RedeemPass(ctx, r.Pass, r.Device)
		return reply{Body: answer}, err
	}
	addr, err := parseClient("network", r.Network)
	if err == nil {
		answer.Account, err = entry.Guard.RedeemPassForNetwork(ctx, r.Pass, addr)
	}
	return reply{Body: answer}, err
}

func (s *Service) revoke(ctx context.Context, r *accountRequest) (reply, error) {
	entry, err := s.findAccount(r)
	if err != nil {
		return reply{}, err
	}
	return reply{Body: map[string]bool{"revoked": true}}, entry.Guard.Revoke(ctx, r.Account)
}
