package rules

import "sync"

// flights counts one limit's requests in flight, by key. It holds no key with none.
type flights struct {
	mu     sync.Mutex
	counts map[string]int64
}

// enter takes a place if fewer than most are taken.
func (f *flights) enter(key string, most int64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.counts[key] >= most {
		return false
	}
	if f.counts == nil {
		f.counts = map[string]int64{}
	}
	f.counts[key]++
	return true
}

func (f *flights) leave(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.counts[key]--; f.counts[key] == 0 {
		delete(f.counts, key)
	}
}

func (f *flights) count(key string) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.counts[key]
}
