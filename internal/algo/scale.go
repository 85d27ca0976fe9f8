package algo

// Scale is the numbers on which the meaning of a State depends. Rules of one algorithm and
// one scale read each other's states as they are. Both numbers are below 2^49, and are stored.
//
//	sliding  the window, and 0
//	fixed    the window or 0 for a month, and the time zone's number or 0 for UTC
//	bucket   TicksPerMicro and TicksPerToken
type Scale struct {
	A, B int64
}

// Scale returns the rule's scale.
func (r *Rule) Scale() (s Scale) {
	if r.Kind == Bucket {
		return Scale{r.TicksPerMicro, r.TicksPerToken}
	}
	if !r.Monthly {
		s.A = r.Window
	}
	if r.Zone != nil {
		s.B = r.Zone.id
	}
	return s
}

// Rule returns enough of a rule to give the Remaining and the Wait of a live state.
func (s Scale) Rule(kind Kind, capacity int64) Rule {
	r := Rule{Kind: kind, Limit: capacity, Capacity: capacity, Window: s.A}
	if kind == Bucket {
		r.TicksPerMicro, r.TicksPerToken = s.A, s.B
		r.deriveTimes()
	}
	return r
}

// Adopt restates under r what a live counter of another scale has used.
func (r *Rule) Adopt(s State, old Scale, now int64) State {
	if r.Kind == Bucket {
		return r.bucketAdopt(s, old, now)
	}
	return State{r.WindowEnd(now), s.Used}
}
