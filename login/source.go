package login

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/store"
)

// source is what one source has done at one account.
type source struct {
	streak
	repeated int64           // when it last repeated a wrong password
	wrong    []wrongPassword // newest first
}

// wrongPassword is a password that was reported wrong.
type wrongPassword struct {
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
	for r != "" && len(s.wrong) < p.StalePasswords {
		if m := (wrongPassword{r.text(), r.int()}); now < after(m.at, p.StaleLife) {
			s.wrong = append(s.wrong, m)
		}
	}
	return s
}

// sourceRecord returns a source's record, and how long it must be kept.
func (p *Policy) sourceRecord(s source, now int64) (string, time.Duration) {
	ttl := p.Backoff.forgottenIn(s.streak, now)
	w := s.write(append(make(writer, 0, store.MaxValueLen), version)).ints(s.repeated)
	for _, m := range s.wrong {
		w = w.text(m.password).ints(m.at)
		ttl = max(ttl, store.Micros(m.at-now)+p.StaleLife)
	}
	if ttl == 0 {
		return "", 0
	}
	return string(w), ttl
}

func (s *source) knowsWrong(password string) bool {
	return slices.ContainsFunc(s.wrong, func(m wrongPassword) bool { return m.password == password })
}

func (s *source) forget(password string) {
	s.wrong = slices.DeleteFunc(s.wrong, func(m wrongPassword) bool { return m.password == password })
}

func (s *source) remember(m wrongPassword, keep int) {
	s.forget(m.password)
	s.wrong = slices.Insert(s.wrong, 0, m)
	s.wrong = s.wrong[:min(len(s.wrong), keep)]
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
