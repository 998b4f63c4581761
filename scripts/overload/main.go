// Command overload offers a local cluster several times the positions that it can
// carry, and shows what becomes of trips and memory meanwhile and afterwards.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hailring/hailring/internal/tool/load"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

var (
	binary      = flag.String("binary", "", "`path` of hailring; without it, one is built from this checkout")
	nodes       = flag.Int("nodes", 3, "how many nodes to start")
	drivers     = flag.Int("drivers", 100_000, "the size of the fleet")
	batch       = flag.Int("batch", 1000, "positions in a request; 1 uses the single-heartbeat route")
	factor      = flag.Float64("factor", 2.5, "the overload, as a multiple of the measured capacity")
	connections = flag.Int("connections", 2048, "the most requests in flight during the overload")
	resend      = flag.Bool("resend", false, "try a shed request at each other node too, which multiplies the load")
	duration    = flag.Duration("duration", 8*time.Second, "how long the overload lasts; capacity and recovery take 3 s each")
)

const (
	briefPhase = 3 * time.Second
	takenShare = 0.85
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "overload:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if *nodes < 1 || *factor <= 0 {
		return errors.New("-nodes and -factor must be above 0")
	}
	dir, err := os.MkdirTemp("", "hailring-overload-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cluster, err := localcluster.Start(ctx, localcluster.Config{Binary: *binary, Dir: dir, Nodes: make([]localcluster.NodeConfig, *nodes)})
	if err != nil {
		return err
	}
	defer cluster.Stop()

	fmt.Println("phase       asked/s     sent/s    taken/s  shed requests  rides  failed calls  call p50  call max  largest node")
	config := load.Defaults()
	config.URLs, config.Drivers, config.Batch, config.Duration = cluster.URLs(), *drivers, *batch, briefPhase
	capacity, err := runPhase(ctx, "capacity", config)
	if err != nil {
		return err
	}
	flood := config
	flood.Rate, flood.Connections, flood.Duration = *factor*capacity.updates.PerSecond, *connections, *duration
	flood.NoResend = !*resend
	overload, err := runPhase(ctx, "overload", flood)
	if err != nil {
		return err
	}
	fmt.Printf("taken under overload, over capacity: %.2f, against at least %g\n", overload.updates.PerSecond/capacity.updates.PerSecond, takenShare)
	config.Rate = capacity.updates.PerSecond / 2
	recovery, err := runPhase(ctx, "recovery", config)
	switch {
	case err != nil:
		return err
	case overload.rides.completed == 0 || overload.rides.failed > 0:
		return fmt.Errorf("trips did not keep moving: %w", cmp.Or(overload.rides.firstError, errors.New("none was completed")))
	case recovery.shed > 0 || recovery.updates.Errors > 0 || recovery.rides.failed > 0:
		return errors.New("requests still failed after the overload")
	}
	return cluster.Crashed()
}

type outcome struct {
	updates load.Stats
	rides   rides
	shed    float64
}

// runPhase sends positions and takes rides, and prints a line about both.
func runPhase(ctx context.Context, name string, config load.Config) (o outcome, err error) {
	before, err := scrapeAfresh(ctx, config.URLs)
	if err != nil {
		return o, err
	}
	beside, stop := context.WithCancel(ctx)
	var others sync.WaitGroup
	var peakBytes float64
	others.Go(func() { o.rides = takeRides(beside, config.URLs, name) })
	others.Go(func() { peakBytes = peakMemory(beside, config.URLs) })
	report, err := load.Run(ctx, config)
	stop()
	others.Wait()
	if report == nil { // with a report, the error only says that requests were refused
		return o, err
	}
	after, err := scrapeAfresh(ctx, config.URLs)
	o.updates, o.shed = *report.Updates, after.shed-before.shed

	calls := o.rides.calls
	if slices.Sort(calls); len(calls) == 0 {
		calls = []time.Duration{0}
	}
	fmt.Printf("%-8s %10.0f %10.0f %10.0f %14.0f %6d %13d %9s %9s %9.0f MiB\n", name, config.Rate,
		float64(o.updates.Requests*report.Batch)/report.ElapsedS, o.updates.PerSecond, o.shed, o.rides.completed, o.rides.failed,
		calls[len(calls)/2].Round(time.Millisecond), calls[len(calls)-1].Round(time.Millisecond), peakBytes/(1<<20))
	return o, err
}
