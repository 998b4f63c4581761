package main

import (
	"cmp"
	"context"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/hailring/hailring/internal/tool/load"
)

const (
	// historyFactor is how many times more trips the second look follows than the first.
	historyFactor = 100
	tripsPerStep  = 50_000
	// quiet lets the last messages arrive, and requests' memory go.
	quiet = 2 * time.Second
)

// footprint is what a history costs, over all nodes.
type footprint struct {
	heap, resident, restartedHeap float64 // in bytes
	restart                       time.Duration
}

// history compares memory and restart time after few finished trips and after many.
func history(ctx context.Context, b *bench) error {
	h, err := b.startHailring(ctx, "history")
	if err != nil {
		return err
	}
	defer h.Stop()
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nFINISHED TRIPS\tLIVE HEAP MB PER NODE\tRESIDENT MB\tRESTART OF ALL, UNTIL HEALTHY\tLIVE HEAP MB AFTER IT")
	finished := 0
	for _, goal := range []int{b.finishedTrips / historyFactor, b.finishedTrips} {
		h.name = fmt.Sprint("history-", goal)
		for finished < goal {
			config := h.tripLoad()
			config.Duration, config.TripCount = time.Hour, min(goal-finished, tripsPerStep)
			report, err := load.Run(ctx, config)
			if report == nil || report.Trips.Errors > 0 || ctx.Err() != nil {
				return cmp.Or(ctx.Err(), h.cluster.Crashed(), err)
			}
			finished += report.Trips.Count
			b.logf("history: %d trips, the last at %.0f a second", finished, report.Trips.PerSecond)
		}
		f, err := h.footprint(ctx)
		if err != nil {
			return err
		}
		mb := 1e6 * float64(b.nodes)
		fmt.Fprintf(table, "%d\t%.1f\t%.0f\t%.2f s\t%.1f\n", finished, f.heap/mb, f.resident/mb, f.restart.Seconds(), f.restartedHeap/mb)
	}
	return nil
}

// footprint kills every node, so that the restart includes recovery.
func (h *hailring) footprint(ctx context.Context) (f footprint, err error) {
	time.Sleep(quiet)
	if f.heap, err = h.LiveBytes(ctx); err != nil {
		return f, err
	}
	if f.resident, err = residentBytes(h.pids()...); err != nil {
		return f, err
	}
	h.cluster.Kill()
	began := time.Now()
	for _, node := range h.cluster.Nodes {
		if err := node.Start(); err != nil {
			return f, err
		}
	}
	if err := h.cluster.AwaitHealthy(ctx); err != nil {
		return f, err
	}
	f.restart = time.Since(began)
	h.name += "-restarted"
	f.restartedHeap, err = h.LiveBytes(ctx)
	return f, err
}
