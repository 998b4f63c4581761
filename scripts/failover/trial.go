package main

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	writers    = 64
	writePause = 100 * time.Millisecond
	// etcd leaves a write that it forwarded to a dead leader waiting for seconds,
	// so both systems get clients that give up early and try the next node.
	attemptTimeout = 100 * time.Millisecond
	warmUp         = 2 * time.Second
	trialTimeout   = 30 * time.Second
)

type trial struct {
	resumed time.Duration // from the kill until the last writer got through
	stall   time.Duration // the longest that one write took, with its retries
}

func killUnderLoad(ctx context.Context, s system, victim int) (result trial, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	var (
		killedAt time.Time
		killed   = make(chan struct{})
		mu       sync.Mutex
		running  sync.WaitGroup
	)
	for writer := range writers {
		running.Go(func() {
			pause := writePause * time.Duration(writer) / writers // spreads the writers out
			for afterKill := false; !afterKill && ctx.Err() == nil; pause = writePause {
				select {
				case <-killed:
					afterKill = true
				case <-time.After(pause):
				}
				took := writeUntilDone(ctx, s, writer)
				mu.Lock()
				result.stall = max(result.stall, took)
				if afterKill {
					result.resumed = max(result.resumed, time.Since(killedAt))
				}
				mu.Unlock()
			}
		})
	}
	time.Sleep(warmUp)
	killedAt = time.Now()
	s.Kill(victim)
	close(killed)
	running.Wait()
	if ctx.Err() != nil {
		return trial{}, fmt.Errorf("writes did not resume: %w", ctx.Err())
	}
	return result, nil
}

func writeUntilDone(ctx context.Context, s system, writer int) time.Duration {
	began := time.Now()
	for node := writer; ctx.Err() == nil; node++ {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := s.write(attempt, node%nodes, writer)
		cancel()
		if err == nil {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return time.Since(began)
}
