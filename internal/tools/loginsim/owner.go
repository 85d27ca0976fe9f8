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
func (w *world) startOwner() {
	var device string
	for range 3 {
		w.homes = append(w.homes, w.newAddress())
		_, device = w.try(ownerAt(w.homes[len(w.homes)-1], device), false, login.Success)
	}
	owner := &w.report.Owner
	var onKnown, onNew func()
	onKnown = func() {
		w.visit(ownerAt(w.homes[w.random.IntN(len(w.homes))], device), 0, func(entry Entry, newDevice string) {
			owner.Known, device = worse(owner.Known, entry), newDevice
			w.after(w.upTo(6*time.Hour), onKnown)
		})
	}
	onNew = func() {
		w.visit(ownerAt(w.newAddress(), ""), 0, func(entry Entry, _ string) {
			owner.New = worse(owner.New, entry)
			owner.Visits++
			if entry == WithPass {
				owner.Passes++
			}
			w.after(w.upTo(6*time.Hour), onNew)
		})
	}
	// The first visits come at the worst time, in the middle of the opening burst.
	w.after(10*time.Second, onKnown)
	w.after(10*time.Second, onNew)
}

// visit logs the owner in, by whatever it takes.
func (w *world) visit(r login.Request, waited time.Duration, done func(entry Entry, device string)) {
	w.report.Owner.LongestWait = max(w.report.Owner.LongestWait, waited)
	entry := AtOnce
	d, device := w.try(r, false, login.Success)
	if d.Verdict == login.Challenge {
		entry = WithChallenge
		d, device = w.try(r, true, login.Success)
	}
	switch {
	case d.Verdict == login.Allow:
		done(entry, device)
	case d.RetryAfter <= patience:
		w.after(d.RetryAfter, func() { w.visit(r, waited+d.RetryAfter, done) })
	default:
		done(w.visitByPass(r))
	}
}

func (w *world) visitByPass(r login.Request) (Entry, string) {
	pass, err := w.guard.IssuePass(w.ctx, victim)
	if err == nil {
		_, r.Device, err = w.guard.RedeemPass(w.ctx, pass.Token, r.Device)
	}
	if err != nil {
		w.err = err
	} else if d, device := w.try(r, false, login.Success); d.Verdict == login.Allow {
		return WithPass, device
	}
	return LockedOut, r.Device
}

func worse(a, b Entry) Entry {
	return entries[max(slices.Index(entries, a), slices.Index(entries, b))]
}
