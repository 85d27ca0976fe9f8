package loginsim

import (
	"net/netip"
	"slices"
	"time"

	"github.com/weir/weir/login"
)

const (
	// patience is the longest wait that the owner sits out before asking for a pass.
	patience = time.Minute
	// visitEvery is the longest time between the owner's regular visits.
	visitEvery = 6 * time.Hour
)

// Entry is what it took for the owner to get in, apart from waiting.
type Entry string

// The entries, from best to worst.
const (
	WithPassword  Entry = "password"
	WithChallenge Entry = "challenge"
	WithPass      Entry = "pass"
	LockedOut     Entry = "locked out"
)

var entries = []Entry{WithPassword, WithChallenge, WithPass, LockedOut}

// Access is the worst that the owner met on one kind of device.
type Access struct {
	Entry Entry
	// LongestWait is the longest that the guard told one login to wait, in all. It
	// includes a wait that the owner cut short with a pass.
	LongestWait time.Duration
}

func (a *Access) add(other Access) {
	a.Entry = entries[max(0, slices.Index(entries, a.Entry), slices.Index(entries, other.Entry))]
	a.LongestWait = max(a.LongestWait, other.LongestWait)
}

func ownerAt(address netip.Addr, device string) login.Request {
	return login.Request{Account: victim, Password: rightPassword, Address: address, Device: device}
}

// startOwner logs in from home, work and a phone's network before the attack. From then
// on the owner comes every few hours on a known device, and on a new device and network.
func (s *simulation) startOwner() {
	for range 3 {
		s.homes = append(s.homes, s.newAddress())
		_, s.device = s.try(ownerAt(s.homes[len(s.homes)-1], s.device), false, login.Success)
	}
	s.after(s.upTo(visitEvery), s.visitRegularly)
}

func (s *simulation) visitRegularly() {
	s.logInOnKnownDevice()
	s.logInOnNewDevice(func(entry Entry) {
		s.report.Owner.Visits++
		if entry == WithPass {
			s.report.Owner.Passes++
		}
	})
	s.after(s.upTo(visitEvery), s.visitRegularly)
}

// visitAfterGuess has the owner come at the worst time: just after a guess, the
// budgets are at their lowest. Visits at random times would miss most such moments.
func (s *simulation) visitAfterGuess() {
	s.logInOnKnownDevice()
	s.logInOnNewDevice(func(Entry) {})
}

func (s *simulation) logInOnKnownDevice() {
	s.logIn(ownerAt(s.homes[s.random.IntN(len(s.homes))], s.device), 0, func(access Access, device string) {
		s.report.Owner.Known.add(access)
		s.device = device
	})
}

func (s *simulation) logInOnNewDevice(done func(Entry)) {
	s.logIn(ownerAt(s.newAddress(), ""), 0, func(access Access, _ string) {
		s.report.Owner.New.add(access)
		done(access.Entry)
	})
}

// logIn logs the owner in, by whatever it takes.
func (s *simulation) logIn(r login.Request, waited time.Duration, done func(access Access, device string)) {
	entry := WithPassword
	d, device := s.try(r, false, login.Success)
	if d.Verdict == login.Challenge {
		entry = WithChallenge
		d, device = s.try(r, true, login.Success)
	}
	waited += d.RetryAfter
	if d.Verdict != login.Allow {
		if d.RetryAfter <= patience {
			s.lastAfter(d.RetryAfter, func() { s.logIn(r, waited, done) })
			return
		}
		entry, device = s.logInByPass(r)
	}
	done(Access{entry, waited}, device)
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
