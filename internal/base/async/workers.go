package async

import (
	"sync"
	"time"
)

// idleFor is the least that a worker waits for another job, and half of the most.
const idleFor = time.Second

type job struct {
	group *sync.WaitGroup
	run   func()
}

func (j job) do() {
	defer j.group.Done()
	j.run()
}

// Workers reuses goroutines, since a new one copies its stack several times during a forwarded call.
type Workers struct{ handOver chan job }

// NewWorkers needs no closing: idle goroutines end by themselves.
func NewWorkers() Workers { return Workers{handOver: make(chan job)} }

// Go is group.Go: it never waits, and runs any number of jobs at once.
func (w Workers) Go(group *sync.WaitGroup, run func()) {
	group.Add(1)
	job := job{group, run}
	select {
	case w.handOver <- job:
	default:
		go w.work(job)
	}
}

func (w Workers) work(first job) {
	first.do()
	check := time.NewTicker(idleFor)
	defer check.Stop()
	for worked := true; ; {
		select {
		case job := <-w.handOver:
			job.do()
			worked = true
		case <-check.C:
			if !worked {
				return
			}
			worked = false
		}
	}
}
