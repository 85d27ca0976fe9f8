package login

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/store"
)

// source is what one source has done at one account.
type source struct {
	streak
	repeated int64     // when it last repeated a wrong password
	mistakes []mistake // newest first
}

// mistake is a password that was reported wrong.
type mistake struct {
	password string // its keyed hash, with the exact name
	at       int64
}

// readSource leaves out whatever has been forgotten by now.
func (p *Policy) readSource(found string, now int64) (s source) {
	r := readRecord(found)
	if r == "" {
		return s
	}
	s.streak, s.repeated = p.Backoff.read(&r, now), r.int()
	for r != "" && len(s.mistakes) < p.StalePasswords {
		if m := (mistake{r.text(), r.int()}); now < after(m.at, p.StaleLife) {
			s.mistakes = append(s.mistakes, m)
		}
	}
	return s
}

// sourceRecord returns a source's record, and how long it must be kept.
func (p *Policy) sourceRecord(s source, now int64) (string, time.Duration) {
	life := p.Backoff.forgottenIn(s.streak, now)
	w := s.write(append(make(writer, 0, store.MaxValueLen), version)).ints(s.repeated)
	for _, m := range s.mistakes {
		w = w.text(m.password).ints(m.at)
		life = max(life, store.Micros(m.at-now)+p.StaleLife)
	}
	if life == 0 {
		return "", 0
	}
	return string(w), life
}

func (s *source) knowsWrong(password string) bool {
	return slices.ContainsFunc(s.mistakes, func(m mistake) bool { return m.password == password })
}

func (s *source) forget(password string) {
	s.mistakes = slices.DeleteFunc(s.mistakes, func(m mistake) bool { return m.password == password })
}

func (s *source) remember(m mistake, keep int) {
	s.forget(m.password)
	s.mistakes = slices.Insert(s.mistakes, 0, m)
	s.mistakes = s.mistakes[:min(len(s.mistakes), keep)]
}

// claim is what an attempt wrote to a source's record.
type claim struct {
	table         table
	record        string
	before, after streak // equal if the attempt was not counted
}

// giveBack takes the attempt's failure out of the streak, or with wipe ends the streak.
// If a later attempt has been counted, the wait is that attempt's, and stays.
func (c *claim) giveBack(s streak, wipe bool) streak {
	switch {
	case s == c.after && wipe:
		return streak{}
	case s == c.after:
		return c.before
	case c.after != c.before && s.began == c.after.began && s.count > 0:
		s.count--
	}
	return s
}
