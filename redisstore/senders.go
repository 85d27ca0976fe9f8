package redisstore

// sendJob holds the arguments of batcher.send.
type sendJob struct {
	batcher *batcher
	call    *call
	crowded bool
}

// senderPool is the goroutines that send calls. They stay until the store is closed, since a
// new one would first have to grow its stack. There are as many as calls have ever been
// in flight at once.
type senderPool struct {
	idle   chan sendJob
	closed <-chan struct{}
}

func (p senderPool) do(job sendJob) {
	select {
	case p.idle <- job:
	default:
		go p.work(job)
	}
}

func (p senderPool) work(job sendJob) {
	for {
		job.batcher.send(job.call, job.crowded)
		select {
		case job = <-p.idle:
		case <-p.closed:
			return
		}
	}
}
