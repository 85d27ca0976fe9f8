package login

import (
	"context"
	"net/netip"
	"time"

	"github.com/weir/weir/internal/store"
)

// Pass lets the owner of an account past strangers who have spent its budget. Its
// holder still needs the password.
type Pass struct {
	// Token is safe in a URL, and can be redeemed once.
	Token   string
	Expires time.Time
}

// IssuePass returns a pass for the account with exactly that name. Send it to the
// owner by a way that you trust, such as the account's mail address.
func (g *Guard) IssuePass(ctx context.Context, account string) (Pass, error) {
	k, _, err := g.identify(&Request{Account: account})
	if err != nil {
		return Pass{}, err
	}
	b := g.newBatch(k)
	defer b.release()
	h, err := b.sharedHistory(ctx)
	if err != nil {
		return Pass{}, err
	}
	expires := after(b.Now, g.policy.PassLife)
	contents := writer{}.text(account).text(k.part(byID)).ints(h.stamp(b.Now), expires)
	return Pass{g.key.SealText(forPass, contents), time.UnixMicro(expires)}, nil
}

// RedeemPass makes a device known to the pass's account. It takes the client's present
// Request.Device, if any, and returns the one to keep in its place. A pass that is
// spent, revoked or expired gets [ErrSpent].
func (g *Guard) RedeemPass(ctx context.Context, pass, device string) (account, newDevice string, err error) {
	r := Request{Device: device}
	newDevice, err = g.redeem(ctx, pass, &r)
	return r.Account, newDevice, err
}

// RedeemPassForNetwork is RedeemPass for a client that keeps no cookies. It makes the
// address's network known to the account, and ends that network's delay.
func (g *Guard) RedeemPassForNetwork(ctx context.Context, pass string, address netip.Addr) (account string, err error) {
	if !address.IsValid() {
		return "", errNoAddress
	}
	r := Request{Address: address}
	_, err = g.redeem(ctx, pass, &r)
	return r.Account, err
}

// redeem sets r.Account if it succeeds. It trusts r's network if r has an address.
func (g *Guard) redeem(ctx context.Context, pass string, r *Request) (device string, err error) {
	contents, err := g.open(forPass, pass)
	if err != nil {
		return "", err
	}
	account, id, issued, expires := contents.text(), contents.text(), contents.int(), contents.int()
	k, held, err := g.identify(&Request{Account: account, Address: r.Address, Device: r.Device})
	if err != nil {
		return "", err
	}
	b := g.newBatch(k[:idAt] + keys(id))
	defer b.release()
	h, err := b.sharedHistory(ctx)
	if err != nil {
		return "", err
	}
	if issued <= h.revoked || b.Now >= expires {
		return "", ErrSpent
	}

	earned := trust{since: h.stamp(b.Now), byPass: true}
	b.reset()
	b.swap(passes, "", present, store.Micros(expires-b.Now)+g.policy.AttemptLife) // outlasts a slow rival
	if r.Address.IsValid() {
		b.put(networks, earned.record(), g.policy.NetworkLife)
		b.put(networkSources, "", 0)
	}
	if err := b.apply(ctx); err != nil {
		return "", err
	}
	if !b.Admitted {
		return "", ErrSpent
	}
	r.Account = account
	return g.newDevice(b.keys, earned, held.others), nil
}
