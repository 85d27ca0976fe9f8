package registry

import (
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/weir/weir/login"
)

// Bounds on what one login remembers: about 15 MB at worst.
const (
	maxRecentAccounts  = 4096
	maxRecentClients   = 8 // for each account
	maxRecentAddresses = 100
	maxRecentText      = 400 // a name and a device's tokens together
)

// recent remembers who has lately tried each account at this instance, and which
// addresses were held across accounts. The store cannot list its keys, so this is how
// an operator finds the clients to ask the guard about. No decision depends on it.
type recent struct {
	mu        sync.Mutex
	clients   *simplelru.LRU[string, []login.Request] // by folded name, newest first
	addresses *simplelru.LRU[netip.Addr, struct{}]
}

func newRecent() *recent {
	r := new(recent)
	r.clients, _ = simplelru.NewLRU[string, []login.Request](maxRecentAccounts, nil) // it fails only for a size below 1
	r.addresses, _ = simplelru.NewLRU[netip.Addr, struct{}](maxRecentAddresses, nil)
	return r
}

func (r *recent) note(folded string, request *login.Request, reason login.Reason) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reason == login.SourceSpent {
		r.addresses.Add(request.Address, struct{}{})
	}
	if max(len(folded), len(request.Account))+len(request.Device) > maxRecentText {
		return
	}
	// The texts are copied, since they may be part of a body that also holds the password.
	client := login.Request{Account: strings.Clone(request.Account), Address: request.Address, Device: strings.Clone(request.Device)}
	clients, _ := r.clients.Peek(folded)
	clients = slices.DeleteFunc(clients, func(other login.Request) bool { return other == client })
	r.clients.Add(strings.Clone(folded), slices.Insert(clients[:min(len(clients), maxRecentClients-1)], 0, client))
}

// RecentClients returns the last few clients that tried any spelling of the account at
// this instance, newest first. They hold no password.
func (e *Entry) RecentClients(account string) []login.Request {
	folded := e.Guard.Fold(account)
	e.recent.mu.Lock()
	defer e.recent.mu.Unlock()
	clients, _ := e.recent.clients.Peek(folded)
	return slices.Clone(clients)
}

// RecentlyHeld returns the last addresses that this instance refused for their failures
// across accounts, newest first. They may be free again.
func (e *Entry) RecentlyHeld() []netip.Addr {
	e.recent.mu.Lock()
	defer e.recent.mu.Unlock()
	addresses := e.recent.addresses.Keys()
	slices.Reverse(addresses)
	return addresses
}
