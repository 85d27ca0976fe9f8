package loginsim

import (
	"strconv"
	"time"

	"github.com/weir/weir/login"
)

const (
	lookAlike = "Alice"
	// stolenTokens is more than a month of guesses can use up, at one guess each.
	stolenTokens = 2500
)

var spellings = []string{victim, "ALICE", " alice", "ａｌｉｃｅ", "ali\u200bce"}

// guesser is one address, or one stolen token, at work.
type guesser struct {
	*simulation
	from login.Request
	// handOver, if set, has another source take over after the next guess.
	handOver func()
}

func (s *simulation) startGuessers() {
	// While unused addresses are left, one of them is as good as any used one, so only
	// one is at work. After that, they all are.
	var used []*guesser
	var addSource func()
	addSource = func() {
		g := &guesser{simulation: s, from: login.Request{Address: s.newAddress()}}
		if len(used)+1 < s.Addresses {
			g.handOver = func() {
				g.handOver, used = nil, append(used, g)
				addSource()
			}
		} else {
			for _, other := range used {
				s.after(0, other.act)
			}
		}
		s.after(0, g.act)
	}
	addSource()

	if s.Insider {
		for _, home := range s.homes {
			s.after(0, (&guesser{simulation: s, from: login.Request{Address: home}}).act)
		}
		tokens := make([]string, stolenTokens)
		for i := range tokens {
			_, tokens[i] = s.try(ownerAt(s.homes[0], ""), false, login.Success)
		}
		s.useToken(tokens)
	}
}

// useToken puts a stolen token to work, and after its guess the next.
func (s *simulation) useToken(tokens []string) {
	g := &guesser{simulation: s, from: login.Request{Address: s.newAddress(), Device: tokens[0]}}
	if len(tokens) > 1 {
		g.handOver = func() { s.useToken(tokens[1:]) }
	}
	s.after(0, g.act)
}

func (g *guesser) act() {
	// A hoarder works for one day in three.
	if phase := g.now % (3 * day); g.Plan == Hoarding && phase > day {
		g.after(3*day-phase, g.act)
		return
	}
	g.from.Account = victim
	g.applyPlan()
	g.from.Password = strconv.FormatUint(g.random.Uint64(), 36)
	d, _ := g.try(g.from, g.Solver, login.Failure)
	if d.Verdict != login.Allow {
		g.after(d.RetryAfter, g.act)
		return
	}
	if g.from.Account != lookAlike {
		g.report.Guesses = append(g.report.Guesses, g.now)
		g.lastAfter(0, g.visitAfterGuess)
	}
	if g.handOver != nil {
		g.handOver()
	} else {
		g.after(g.pause(), g.act)
	}
}

// applyPlan is what a plan does besides guessing. It may change the guess to come.
func (g *guesser) applyPlan() {
	switch g.Plan {
	case Spraying:
		for range g.random.IntN(3) {
			g.try(login.Request{Account: "user" + strconv.Itoa(g.random.IntN(100)), Address: g.from.Address}, g.Solver, login.Failure)
		}
		if !g.Insider {
			g.from.Account = spellings[g.random.IntN(len(spellings))]
		}
	case LookAlike:
		own := login.Request{Account: lookAlike, Password: "my own", Address: g.from.Address, Device: g.from.Device}
		if _, device := g.try(own, g.Solver, login.Success); device != "" {
			g.from.Device = device
		}
		if g.now%(2*day) > day && g.random.IntN(4) > 0 {
			g.from.Account = lookAlike
		}
	}
}

func (g *guesser) pause() time.Duration {
	policy := g.guard.Policy()
	switch {
	case g.Plan == Paced:
		return g.upTo(policy.Strangers.Every)
	case g.Plan == Besieging && g.standing().SourceFailures >= policy.ReserveCutoff:
		return policy.Backoff.Forget
	}
	return 0
}

func (g *guesser) standing() login.Explanation {
	e, err := g.guard.Explain(g.ctx, g.from)
	if err != nil {
		g.err = err
	}
	return e
}
