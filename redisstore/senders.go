package redisstore

import "github.com/redis/rueidis"

// sendJob is a call on its way, with the arguments of batcher.send.
type sendJob struct {
	batcher *batcher
	call    *call
	client  rueidis.Client
	crowded bool
}

// senderPool is the goroutines that send calls. They stay until the store is closed, since a
// new one would first have to grow its stack. There are as many as calls have ever been
// in flight at once.
type senderPool struct {
	idle   chan sendJob
	closed <-chan struct{}
}

func (c senderPool) do(f sendJob) {
	select {
	case c.idle <- f:
	default:
		go c.work(f)
	}
}

func (c senderPool) work(f sendJob) {
	for {
		f.batcher.send(f.call, f.client, f.crowded)
		select {
		case f = <-c.idle:
		case <-c.closed:
			return
		}
	}
}
