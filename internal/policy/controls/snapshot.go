package controls

import (
	"net/netip"
	"time"

	"github.com/gaissmai/bart"

	"github.com/weir/weir/internal/clientip"
)

// snapshot is the entries under one index, arranged for look-up. It never changes.
type snapshot struct {
	index     index
	indexText string
	entries   []entry
	// degraded means that the entries came from this instance's copy, in an outage.
	degraded bool

	ranges    bart.Table[*Ban]
	users     map[string]*Ban
	overrides map[string]map[string]*Override // by limit, then by digest
}

func (s *snapshot) arrange() *snapshot {
	s.users, s.overrides = map[string]*Ban{}, map[string]map[string]*Override{}
	for _, e := range s.entries {
		if o := e.Override; o != nil {
			if s.overrides[o.Limit] == nil {
				s.overrides[o.Limit] = map[string]*Override{}
			}
			s.overrides[o.Limit][e.Digest] = o
		} else if e.Ban != nil {
			if target, network, err := ParseTarget(e.Ban.Target); network.IsValid() {
				s.ranges.Insert(network, e.Ban)
			} else if err == nil {
				s.users[target[len(userPrefix):]] = e.Ban
			}
		}
	}
	return s
}

// bansOn returns the bans that cover a caller, whether or not they have ended.
func (s *snapshot) bansOn(addr netip.Addr, user string) (bans []*Ban) {
	if ban := s.users[user]; ban != nil {
		bans = append(bans, ban)
	}
	if s.ranges.Size() == 0 {
		return bans
	}
	for _, form := range clientip.Forms(addr) {
		if s.ranges.Contains(form) {
			bans = append(bans, s.rangesOver(form)...)
		}
	}
	return bans
}

func (s *snapshot) rangesOver(addr netip.Addr) (bans []*Ban) {
	for _, ban := range s.ranges.Supernets(netip.PrefixFrom(addr, addr.BitLen())) {
		bans = append(bans, ban)
	}
	return bans
}

// slotFor returns the slot that holds an identity, or else one that is free.
func (s *snapshot) slotFor(id identity, now time.Time) (slot int, inForce bool) {
	slot = len(s.entries)
	for i := range s.entries {
		switch e := &s.entries[i]; {
		case e.identity() == id:
			return i, e.inForce(now)
		case !e.inForce(now):
			slot = min(slot, i)
		}
	}
	return slot, false
}
