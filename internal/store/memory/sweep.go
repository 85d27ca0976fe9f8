package memory

// Sweep frees the shards whose keys have all long expired, and forgets each table that is
// then empty and that no limit refers to. It also evicts what Load left over a cap. Save does so too.
func (s *Store) Sweep() {
	for _, t := range s.sortedTables() {
		t.freeExpired()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropUnused()
}

// dropUnused forgets the tables that no limit refers to, once their keys have expired and any
// removals have been saved. The caller holds the mutex.
func (s *Store) dropUnused() {
	for id, t := range s.tables {
		if t.user.Value() != nil {
			continue
		}
		if t.freeExpired(); t.keys.Load() == 0 && (!s.journal || !t.changed.Load()) {
			if delete(s.tables, id); s.kinds[id.name] == id.kind {
				delete(s.kinds, id.name)
			}
		}
	}
}

func (t *table) freeExpired() {
	_ = t.eachShard(func(sh *shard) {
		b, now := sh.block.Load(), t.store.timeline.now()
		if b == noBlock {
			return
		}
		if b.bytes() > sh.budget {
			sh.rebuild(room{}, 0, now)
			return
		}
		var v value
		for p := range b.places {
			b.lock(t, &p, &v)
			if p.unlock(); v.retained(now) {
				return
			}
		}
		sh.rebuild(room{}, 0, now)
	}, func(*shards) error { return nil })
}
