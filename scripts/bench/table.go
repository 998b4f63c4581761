package main

import (
	"context"
	"fmt"
	"text/tabwriter"
)

// copies is how many of everything each system keeps.
const copies = 3

// positions is a system that holds a fleet: Hailring, or Redis.
type positions interface {
	populate(ctx context.Context) error
	// updates populates the system afresh, and nearby needs it populated.
	updates(ctx context.Context, batch int) (cost, error)
	nearby(ctx context.Context, radiusM float64) (cost, error)
	LiveBytes(ctx context.Context) (float64, error)
	Stop()
}

// figure is one system's cell in the table, and what lies behind it.
type figure struct {
	value  float64
	detail string
}

type measurement func(ctx context.Context, b *bench, name string) (figure, error)

type row struct {
	name, work, unit string
	higherWins       bool
	target, aim      float64 // how many times better than the peer; 0 is none
	peer             string
	ours, theirs     measurement
}

var rows = []row{
	besideRedis(row{name: "batch", work: "Updates in batches of 100", unit: "µs CPU", target: 4, aim: 6}, updates(100, cost.serverUs)),
	besideRedis(row{name: "single", work: "One heartbeat per request", unit: "a second", higherWins: true, target: 0.8, aim: 1}, updates(1, cost.perSecond)),
	besideRedis(row{name: "single-home", work: "The same, at the home learnt from replies", unit: "a second", higherWins: true, target: 0.8, aim: 1}, direct),
	besideRedis(row{name: "stream", work: "One fix at a time on each phone's stream", unit: "a second", higherWins: true, target: 1.2, aim: 2}, streamed),
	besideRedis(row{name: "nearby", work: "Nearest 10 within 3 km", unit: "µs CPU", target: 10, aim: 16}, nearby(3000)),
	besideRedis(row{name: "nearby-300", work: "Nearest 10 within 300 m", unit: "µs CPU", target: 1, aim: 1.5}, nearby(300)),
	besideRedis(row{name: "memory", work: "Memory per driver and copy", unit: "bytes", target: 0.5, aim: 1}, memory),
	{name: "trips", work: "Whole durable trips", unit: "a second", higherWins: true, target: 2.5, aim: 4, peer: "etcd", ours: hailringTrips, theirs: etcdTrips},
}

// A trial measures a system that is still empty.
type trial func(ctx context.Context, system positions, drivers int) (figure, error)

func besideRedis(r row, try trial) row {
	r.peer = "Redis"
	r.ours = func(ctx context.Context, b *bench, name string) (figure, error) {
		system, err := b.startHailring(ctx, name)
		if err != nil {
			return figure{}, err
		}
		defer system.Stop()
		return try(ctx, system, b.load.Drivers)
	}
	r.theirs = func(ctx context.Context, b *bench, _ string) (figure, error) {
		system, err := b.startRedis(ctx)
		if err != nil {
			return figure{}, err
		}
		defer system.Stop()
		return try(ctx, system, b.load.Drivers)
	}
	return r
}

func updates(batch int, value func(cost) float64) trial {
	return func(ctx context.Context, system positions, _ int) (figure, error) {
		c, err := system.updates(ctx, batch)
		return figure{value(c), c.String()}, err
	}
}

// direct is what Redis's client always does: it calls the primary.
func direct(ctx context.Context, system positions, drivers int) (figure, error) {
	if h, ours := system.(*hailring); ours {
		h.load.Direct = true
	}
	return updates(1, cost.perSecond)(ctx, system, drivers)
}

func nearby(radiusM float64) trial {
	return func(ctx context.Context, system positions, _ int) (figure, error) {
		if err := system.populate(ctx); err != nil {
			return figure{}, err
		}
		c, err := system.nearby(ctx, radiusM)
		return figure{c.serverUs(), c.String()}, err
	}
}

func memory(ctx context.Context, system positions, drivers int) (figure, error) {
	empty, err := system.LiveBytes(ctx)
	if err == nil {
		err = system.populate(ctx)
	}
	if err != nil {
		return figure{}, err
	}
	full, err := system.LiveBytes(ctx)
	return figure{(full - empty) / float64(drivers*copies), fmt.Sprintf("%.1f MB in all when empty, %.1f MB with the fleet", empty/1e6, full/1e6)}, err
}

// compare prints the table. Each figure comes from newly started servers.
func (b *bench) compare(ctx context.Context, chosen []row) error {
	if len(chosen) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "WORK\tUNIT\tHAILRING\tPEER\tTIMES BETTER\tTARGET")
	for _, r := range chosen {
		ours, err := b.take(ctx, r, "Hailring", r.ours)
		if err != nil {
			return err
		}
		against := "-\t-\t-"
		if b.peers {
			theirs, err := b.take(ctx, r, r.peer, r.theirs)
			if err != nil {
				return err
			}
			against = r.judge(ours, theirs)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.work, r.unit, number(ours), against)
	}
	return nil
}

func (b *bench) take(ctx context.Context, r row, system string, measure measurement) (float64, error) {
	f, err := measure(ctx, b, r.name)
	if err != nil {
		return 0, fmt.Errorf("%s, %s: %w", r.name, system, err)
	}
	b.logf("%s, %s: %s", r.name, system, f.detail)
	return f.value, nil
}

// judge gives a row's last three cells.
func (r row) judge(ours, theirs float64) string {
	ratio, goal := theirs/ours, "none"
	if r.higherWins {
		ratio = ours / theirs
	}
	if r.target > 0 {
		goal = fmt.Sprintf("%g, aiming for %g: %s", r.target, r.aim, verdict(ratio >= r.target))
	}
	return fmt.Sprintf("%s %s\t%.2f\t%s", r.peer, number(theirs), ratio, goal)
}

func number(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.0f", value)
}
