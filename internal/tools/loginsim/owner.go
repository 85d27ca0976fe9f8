package loginsim

import (
	"net/netip"
	"slices"
	"time"

	"github.com/weir/weir/login"
)

// patience is the longest wait that the owner sits out before asking for a pass.
const patience = time.Minute

var entries = []Entry{AtOnce, WithChallenge, WithPass, LockedOut}

func ownerAt(address netip.Addr, device string) login.Request {
	return login.Request{Account: victim, Password: rightPassword, Address: address, Device: device}
}

// startOwner logs in from home, work and a phone's network before the attack. From then
// on the owner comes every few hours on a known device, and on a new device and network.
func (s *simulation) startOwner() {
	var device string
	for range 3 {
		s.homes = append(s.homes, s.newAddress())
		_, device = s.try(ownerAt(s.homes[len(s.homes)-1], device), false, login.Success)
	}
	owner := &s.report.Owner
	var onKnown, onNew func()
	onKnown = func() {
		s.logIn(ownerAt(s.homes[s.random.IntN(len(s.homes))], device), 0, func(entry Entry, newDevice string) {
			owner.Known, device = worse(owner.Known, entry), newDevice
			s.after(s.upTo(6*time.Hour), onKnown)
		})
	}
	onNew = func() {
		s.logIn(ownerAt(s.newAddress(), ""), 0, func(entry Entry, _ string) {
			owner.New = worse(owner.New, entry)
			owner.Visits++
			if entry == WithPass {
				owner.Passes++
			}
			s.after(s.upTo(6*time.Hour), onNew)
		})
	}
	// The first visits come at the worst time, in the middle of the opening burst.
	s.after(10*time.Second, onKnown)
	s.after(10*time.Second, onNew)
}

// logIn logs the owner in, by whatever it takes.
func (s *simulation) logIn(r login.Request, waited time.Duration, done func(entry Entry, device string)) {
	s.report.Owner.LongestWait = max(s.report.Owner.LongestWait, waited)
	entry := AtOnce
	d, device := s.try(r, false, login.Success)
	if d.Verdict == login.Challenge {
		entry = WithChallenge
		d, device = s.try(r, true, login.Success)
	}
	switch {
	case d.Verdict == login.Allow:
		done(entry, device)
	case d.RetryAfter <= patience:
		s.after(d.RetryAfter, func() { s.logIn(r, waited+d.RetryAfter, done) })
	default:
		done(s.logInByPass(r))
	}
}

func (s *simulation) logInByPass(r login.Request) (Entry, string) {
	pass, err := s.guard.IssuePass(s.ctx, victim)
	if err == nil {
		_, r.Device, err = s.guard.RedeemPass(s.ctx, pass.Token, r.Device)
	}
	if err != nil {
		s.err = err
	} else if d, device := s.try(r, false, login.Success); d.Verdict == login.Allow {
		return WithPass, device
	}
	return LockedOut, r.Device
}

func worse(a, b Entry) Entry {
	return entries[max(slices.Index(entries, a), slices.Index(entries, b))]
}
