package redisstore

import "github.com/redis/rueidis"

// flight is a call on its way, with the arguments of lane.fly.
type flight struct {
	lane    *lane
	call    *call
	client  rueidis.Client
	crowded bool
}

// crew is the goroutines that send calls. They stay until the store is closed, since a
// new one would first have to grow its stack. There are as many as calls have ever been
// in flight at once.
type crew struct {
	idle   chan flight
	closed <-chan struct{}
}

func (c crew) do(f flight) {
	select {
	case c.idle <- f:
	default:
		go c.work(f)
	}
}

func (c crew) work(f flight) {
	for {
		f.lane.fly(f.call, f.client, f.crowded)
		select {
		case f = <-c.idle:
		case <-c.closed:
			return
		}
	}
}
