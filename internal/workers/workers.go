// Package workers runs short jobs on goroutines that have run others. A new
// goroutine copies its stack each time that it doubles, which for a forwarded
// call is several times.
package workers

import "time"

// idleFor is the least that a worker waits for another job, and half of the most.
const idleFor = time.Second

var handOver = make(chan func())

// Go is the go statement: it never waits, and runs any number of jobs at once.
func Go(job func()) {
	select {
	case handOver <- job:
	default:
		go work(job)
	}
}

func work(job func()) {
	job()
	check := time.NewTicker(idleFor)
	defer check.Stop()
	for worked := true; ; {
		select {
		case job := <-handOver:
			job()
			worked = true
		case <-check.C:
			if !worked {
				return
			}
			worked = false
		}
	}
}
