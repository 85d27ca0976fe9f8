package main

import (
	"syscall"
	"time"
)

// sleep may return early. On Linux, time.Sleep would round a short wait up to a millisecond.
func sleep(wait time.Duration) {
	length := syscall.NsecToTimespec(wait.Nanoseconds())
	_ = syscall.Nanosleep(&length, nil)
}
