package algo

import "time"

// The fixed window keeps one counter per window, aligned to the Unix epoch on the
// clocks of its time zone, and admits while the count stays at most Limit.

// WindowEnd returns the end of the fixed window that holds now.
func (r *Rule) WindowEnd(now int64) int64 {
	if r.Zone == nil {
		return r.wallEnd(now)
	}
	return r.Zone.reaches(r.wallEnd(r.Zone.wall(now)), now)
}

// wallEnd is WindowEnd for readings of a wall clock.
func (r *Rule) wallEnd(wall int64) int64 {
	if r.Monthly {
		return monthEnd(wall)
	}
	return wall - wall%r.Window + r.Window
}

func monthEnd(now int64) int64 {
	year, month, _ := time.UnixMicro(now).UTC().Date()
	return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// fixedAdd counts cost, whether or not it fits.
func (r *Rule) fixedAdd(s State, now, cost int64) State {
	if s.Until <= now {
		s = State{Until: now + r.Window} // a sliding log of one hit is a window that began with it
		if r.Kind == Fixed {
			s.Until = r.WindowEnd(now)
		}
	}
	s.Used = min(s.Used+cost, MaxUsed)
	return s
}

// fixedCredit takes cost off the count, stopping at zero.
func fixedCredit(s State, now, cost int64) State {
	if s.Used <= cost {
		return State{Until: now}
	}
	return State{s.Until, s.Used - cost}
}

// FixedRefund takes a charge off the count, unless the window that it was made in has ended.
func FixedRefund(s State, receipt Receipt, now int64) State {
	if receipt.At <= now {
		return s
	}
	return fixedCredit(s, now, receipt.Cost)
}
