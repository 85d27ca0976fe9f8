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
	*world
	from login.Request
	// relieve, if set, has another source take over after the next guess.
	relieve func()
}

func (w *world) startGuessers() {
	// While unused addresses are left, one of them is as good as any used one, so only
	// one is at work. After that, they all are.
	var used []*guesser
	var recruit func()
	recruit = func() {
		g := &guesser{world: w, from: login.Request{Address: w.newAddress()}}
		if len(used)+1 < w.Addresses {
			g.relieve = func() {
				g.relieve, used = nil, append(used, g)
				recruit()
			}
		} else {
			for _, other := range used {
				w.after(0, other.act)
			}
		}
		w.after(0, g.act)
	}
	recruit()

	if w.Insider {
		for _, home := range w.homes {
			w.after(0, (&guesser{world: w, from: login.Request{Address: home}}).act)
		}
		tokens := make([]string, stolenTokens)
		for i := range tokens {
			_, tokens[i] = w.try(ownerAt(w.homes[0], ""), false, login.Success)
		}
		w.useToken(tokens)
	}
}

// useToken puts a stolen token to work, and after its guess the next.
func (w *world) useToken(tokens []string) {
	g := &guesser{world: w, from: login.Request{Address: w.newAddress(), Device: tokens[0]}}
	if len(tokens) > 1 {
		g.relieve = func() { w.useToken(tokens[1:]) }
	}
	w.after(0, g.act)
}

func (g *guesser) act() {
	// A hoarder works for one day in three.
	if phase := g.now % (3 * day); g.Plan == Hoarding && phase > day {
		g.after(3*day-phase, g.act)
		return
	}
	g.from.Account = victim
	g.sideline()
	g.from.Password = strconv.FormatUint(g.random.Uint64(), 36)
	d, _ := g.try(g.from, g.Solver, login.Failure)
	if d.Verdict != login.Allow {
		g.after(d.RetryAfter, g.act)
		return
	}
	if g.from.Account != lookAlike {
		g.report.Guesses = append(g.report.Guesses, g.now)
	}
	if g.relieve != nil {
		g.relieve()
	} else {
		g.after(g.pause(), g.act)
	}
}

// sideline is what a plan does besides guessing. It may change the guess to come.
func (g *guesser) sideline() {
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
