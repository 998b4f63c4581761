package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
)

// cost is what some operations took.
type cost struct {
	operations                    float64
	seconds, serverCPU, clientCPU float64
	found                         int // drivers, over all answers
}

func (c cost) perSecond() float64 { return c.operations / c.seconds }
func (c cost) serverUs() float64  { return c.serverCPU / c.operations * 1e6 }

func (c cost) String() string {
	text := fmt.Sprintf("%.0f a second; each took %.2f µs of the servers' CPU and %.2f µs of the generator's",
		c.perSecond(), c.serverUs(), c.clientCPU/c.operations*1e6)
	if c.found > 0 {
		text += fmt.Sprintf(", and found %.2f drivers", float64(c.found)/c.operations)
	}
	return text
}

// meter adds the CPU time that was spent meanwhile to what work returns.
func meter(servers []int, work func() (cost, error)) (cost, error) {
	serverBefore, err1 := cpuSeconds(servers...)
	clientBefore, err2 := cpuSeconds(os.Getpid())
	c, err := work()
	if err != nil {
		return c, err
	}
	if c.operations == 0 {
		return c, errors.New("nothing finished: try a longer -duration")
	}
	serverAfter, err3 := cpuSeconds(servers...)
	clientAfter, err4 := cpuSeconds(os.Getpid())
	c.serverCPU, c.clientCPU = serverAfter-serverBefore, clientAfter-clientBefore
	return c, errors.Join(err1, err2, err3, err4)
}

func cpuSeconds(pids ...int) (float64, error) { return sumStat(pids, procfs.ProcStat.CPUTime) }

func residentBytes(pids ...int) (float64, error) {
	return sumStat(pids, func(stat procfs.ProcStat) float64 { return float64(stat.ResidentMemory()) })
}

func sumStat(pids []int, of func(procfs.ProcStat) float64) (total float64, err error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, err
		}
		total += of(stat)
	}
	return total, nil
}

// flatOut keeps each of a peer's clients busy for the duration, with one
// operation after another. It stops at the first error.
func flatOut(ctx context.Context, clients int, duration time.Duration, do func(client, n int) error) (cost, error) {
	var started atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for client := range clients {
		group.Go(func() error {
			for time.Since(began) < duration && ctx.Err() == nil {
				if err := do(client, int(started.Add(1)-1)); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return cost{operations: float64(started.Load()), seconds: time.Since(began).Seconds()}, err
}
