package login

import (
	"context"
	"slices"
)

// view is what the store held about an attempt at one moment. Reading it is the
// first round trip, and a refusal's only one.
type view struct {
	*batch
	policy  *Policy
	request *Request
	history history

	// device and network are zero unless they hold.
	device, network trust
	// who is the kind of source: the most trusted lane that it qualifies for.
	who Lane
	// own is that source's record. stranger is the record of its address as a stranger,
	// which counts whenever the attempt is in that lane: otherwise a look-alike
	// account's tokens would be an endless supply of fresh sources.
	own, stranger source
	overflowView
}

func sourceTable(who Lane) table {
	switch who {
	case KnownDevice:
		return deviceSources
	case KnownNetwork:
		return networkSources
	}
	return strangerSources
}

// scope is how much of the store a view takes in.
type scope uint8

const (
	everyLane scope = iota
	deviceLane
	codeLanes
	everyBudget
)

// load fills in the view for a password, or for a second-factor code.
func (v *view) load(ctx context.Context, token trust, isCode bool) error {
	if isCode {
		return v.fetch(ctx, token, codeLanes)
	}
	// The other lanes seldom matter to a known device, and in memory a second look is cheap.
	if token.since != 0 && v.guard.inMemory {
		if err := v.fetch(ctx, token, deviceLane); err != nil || v.deviceHasRoom() {
			return err
		}
	}
	return v.fetch(ctx, token, everyLane)
}

func (v *view) deviceHasRoom() bool { return v.who == KnownDevice && v.wait(deviceBudget) == 0 }

func (v *view) fetch(ctx context.Context, token trust, s scope) error {
	v.reset()
	v.overflow.tables = 0
	v.read(v.historyTables()...)
	if s == codeLanes || s == everyBudget {
		v.read(deviceCodes, strangerCodes)
	}
	if s == everyLane || s == everyBudget {
		v.read(networks, networkSources, networkBudget, strangerSources, strangerBudget, strangerPace, sourceBudget, sourceCeiling)
	}
	if s == everyBudget {
		v.read(failures, deviceBudget)
	} else if token.since != 0 {
		v.read(deviceBudget)
	}
	if s != deviceLane {
		v.read(overflowMark)
	}
	if token.since != 0 {
		v.read(tokenBudget, deviceSources)
	}
	if v.request.Challenge != "" {
		v.read(challenges, strangerChallenges)
	}
	if v.request.Basic {
		v.read(verified, flights, strangerFlights)
	}
	if v.overflow.slots != 0 {
		v.readOverflow()
	}
	if err := v.apply(ctx); err != nil {
		return err
	}
	if slots := v.markedSlots(); slots != 0 && slots != v.overflow.slots {
		v.overflow.slots = slots
		return v.fetch(ctx, token, s)
	}
	if v.overflow.slots != 0 {
		v.chooseTables()
	}

	v.history = v.batch.history()
	v.who, v.device, v.network = Stranger, trust{}, trust{}
	if network := readTrust(v.found(networks)); network.holds(v.history, v.Now, v.policy.NetworkLife) {
		v.who, v.network = KnownNetwork, network
	}
	if token.holds(v.history, v.Now, v.policy.DeviceLife) && v.wait(tokenBudget) == 0 {
		v.who, v.device = KnownDevice, token
	}
	v.stranger = v.strangerSource()
	v.own = v.stranger
	if v.who != Stranger {
		v.own = v.source(v.found(sourceTable(v.who)))
	}
	return nil
}

// source leaves out what the account's history has ended. A revocation ends wrong passwords
// because the password has changed, perhaps to one of them.
func (v *view) source(found string) source {
	s := v.policy.readSource(found, v.Now)
	if s.began <= v.history.reset {
		s.streak = streak{}
	}
	s.wrong = slices.DeleteFunc(s.wrong, func(m wrongPassword) bool { return m.at <= max(v.history.revoked, v.history.reset) })
	return s
}

// solved reports whether the request comes with a challenge that has not been spent.
func (v *view) solved() bool {
	return v.request.Vouched || v.request.Challenge != "" && v.found(challenges) == "" && v.found(strangerChallenges) == ""
}

// inFlightGuess is a Basic password whose first attempt, the leader, was charged for it. Further
// attempts with it are the same guess, and share its reservation.
type inFlightGuess struct {
	leader string // its id
	until  int64
	shared bool
}

func readInFlight(found string) inFlightGuess {
	r := readRecord(found)
	return inFlightGuess{r.text(), r.int(), r.bool()}
}

func (f inFlightGuess) record() string {
	return string(writer{version}.text(f.leader).ints(f.until, bit(f.shared)))
}
