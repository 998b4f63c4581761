// Command failover measures how soon writes resume after kill -9, for three
// Hailring nodes and for three etcd members, one system after the other.
//
// 64 writers each rewrite their own key 10 times a second, through any node.
// For Hailring a key is a driver's status, one in each partition. The node that
// is killed is etcd's leader, or a Hailring node, which leads about a third of
// the partitions. Writes have resumed when every writer has completed one that
// it began after the kill.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"text/tabwriter"
	"time"
)

func main() {
	etcd := flag.String("etcd", "etcd", "the etcd `binary`")
	kills := flag.Int("kills", 9, "kills for each system")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *etcd, max(*kills, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "failover:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, etcd string, kills int) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "SYSTEM\tMEDIAN\tWORST\tLONGEST STALL\tMEDIAN OVER DEFAULT ETCD'S")
	var baseline time.Duration
	for _, contender := range []struct {
		name  string
		start starter
	}{
		{"etcd, default timers", startEtcd(etcd)},
		{"etcd, 10 ms and 100 ms", startEtcd(etcd, "--heartbeat-interval", "10", "--election-timeout", "100")},
		{"Hailring", startHailring},
	} {
		fmt.Fprintln(os.Stderr, "measuring", contender.name)
		resumed, stall, err := measure(ctx, contender.start, kills)
		if err != nil {
			return fmt.Errorf("%s: %w", contender.name, err)
		}
		slices.Sort(resumed)
		median := resumed[len(resumed)/2]
		if baseline == 0 {
			baseline = median
		}
		fmt.Fprintf(table, "%s\t%d ms\t%d ms\t%d ms\t%.2f\n", contender.name,
			median.Milliseconds(), slices.Max(resumed).Milliseconds(), stall.Milliseconds(), float64(median)/float64(baseline))
	}
	return nil
}

func measure(ctx context.Context, start starter, kills int) (resumed []time.Duration, stall time.Duration, err error) {
	dir, err := os.MkdirTemp("", "hailring-failover")
	if err != nil {
		return nil, 0, err
	}
	defer os.RemoveAll(dir)
	s, err := start(ctx, dir)
	if err != nil {
		return nil, 0, err
	}
	defer s.Stop()
	for round := range kills {
		victim, err := s.victim(ctx, round)
		if err != nil {
			return nil, 0, err
		}
		r, err := killUnderLoad(ctx, s, victim)
		if err == nil {
			err = s.Start(ctx, victim)
		}
		if err != nil {
			return nil, 0, err
		}
		resumed, stall = append(resumed, r.resumed), max(stall, r.stall)
	}
	return resumed, stall, nil
}
