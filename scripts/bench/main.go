// Command bench measures Hailring beside Redis and etcd. It starts every server
// itself, on loopback, one system at a time, and reads their CPU time from
// Linux's /proc.
//
// -run names the rows of the comparison, or scenarios that Hailring runs alone.
// A missed target is printed; only a measurement that fails is an error.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hailring/hailring/internal/tool/load"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

// bench is one invocation: its flags, and where it works and writes.
type bench struct {
	run                 string
	binary, redis, etcd string
	profileDir          string
	contention          bool
	peers, secure       bool
	nodes               int
	load                load.Config
	tripDrivers         int
	streams             int
	peak                peakLoad
	finishedTrips       int

	dir           string
	out, progress io.Writer
}

type scenario struct {
	name string
	run  func(context.Context, *bench) error
}

var scenarios = []scenario{
	{"peak", func(ctx context.Context, b *bench) error { return b.peakHour(ctx, false) }},
	{"peak-kill", func(ctx context.Context, b *bench) error { return b.peakHour(ctx, true) }},
	{"growth", func(ctx context.Context, b *bench) error { return growth(ctx, b, false) }},
	{"growth-nodes", func(ctx context.Context, b *bench) error { return growth(ctx, b, true) }},
	{"streams", streams},
	{"history", history},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out, progress io.Writer) error {
	b := &bench{load: load.Defaults(), out: out, progress: progress}
	if err := b.parse(args); err != nil {
		return err
	}
	chosenRows, chosenScenarios, err := choose(b.run)
	if err != nil {
		return err
	}
	if err := b.findPeers(chosenRows); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "hailring-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.binary == "" {
		if b.binary, err = localcluster.Build(ctx, b.dir); err != nil {
			return err
		}
	}
	if err := b.compare(ctx, chosenRows); err != nil {
		return err
	}
	for _, s := range chosenScenarios {
		if err := s.run(ctx, b); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (b *bench) parse(args []string) error {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&b.run, "run", wholeTable, "what to measure, separated by commas: "+names())
	flags.StringVar(&b.binary, "binary", "", "the hailring `binary`; by default it is built")
	flags.StringVar(&b.redis, "redis", "redis-server", "the Redis `binary`")
	flags.StringVar(&b.etcd, "etcd", "etcd", "the etcd `binary`")
	flags.StringVar(&b.profileDir, "profile", "", "write each node's CPU and memory profiles to this `directory`")
	flags.BoolVar(&b.contention, "contention", false, "with -profile, write mutex and block profiles instead")
	flags.BoolVar(&b.peers, "peers", true, "measure Redis and etcd too")
	flags.BoolVar(&b.secure, "secure", false, "use tokens, and TLS between nodes, as the peak hour always does")
	flags.IntVar(&b.nodes, "nodes", copies, "Hailring nodes")
	flags.DurationVar(&b.load.Duration, "duration", b.load.Duration, "how long each measurement runs")
	flags.IntVar(&b.load.Drivers, "drivers", b.load.Drivers, "the size of the fleet")
	flags.IntVar(&b.load.Cities, "cities", b.load.Cities, "how many cities it is spread over")
	flags.Float64Var(&b.load.CityKm, "city-km", b.load.CityKm, "the side of a city")
	flags.IntVar(&b.load.Connections, "connections", 64, "updates or queries in flight")
	flags.IntVar(&b.load.TripClients, "trip-clients", b.load.TripClients, "trips under way at once")
	flags.IntVar(&b.tripDrivers, "trip-drivers", 10_000, "the size of the fleet in trips and history")
	flags.IntVar(&b.streams, "streams", 10_000, "how many one node holds in streams; it needs half as many open files again")
	flags.DurationVar(&b.peak.duration, "peak-duration", 5*time.Minute, "how long the peak hour lasts")
	flags.IntVar(&b.peak.connections, "peak-connections", 256, "updates, and queries, in flight in the peak hour")
	flags.Float64Var(&b.peak.scale, "peak-scale", 1, "a `factor` for the peak hour's rates")
	flags.IntVar(&b.finishedTrips, "finished-trips", 1_000_000, "where history ends; it is compared with a hundredth of that")
	_ = flags.Parse(args) // exits on an error
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: name what to measure with -run", flags.Arg(0))
	case b.nodes < copies || b.nodes > maxNodes:
		return fmt.Errorf("-nodes must be from %d to %d, not %d", copies, maxNodes, b.nodes)
	case b.tripDrivers < 1 || b.streams < 1 || b.finishedTrips < historyFactor || !(b.peak.scale > 0) || b.peak.duration <= 0:
		return fmt.Errorf("-trip-drivers, -streams, -peak-scale and -peak-duration must be above 0, and -finished-trips at least %d", historyFactor)
	}
	return b.load.Check()
}

const wholeTable = "table"

func names() string {
	all := []string{wholeTable}
	for _, r := range rows {
		all = append(all, r.name)
	}
	for _, s := range scenarios {
		all = append(all, s.name)
	}
	return strings.Join(all, ", ")
}

func choose(list string) (chosenRows []row, chosenScenarios []scenario, err error) {
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		name = strings.TrimSpace(name)
		if name == wholeTable {
			chosenRows = append(chosenRows, rows...)
		} else if i := slices.IndexFunc(rows, func(r row) bool { return r.name == name }); i >= 0 {
			chosenRows = append(chosenRows, rows[i])
		} else if i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name }); i >= 0 {
			chosenScenarios = append(chosenScenarios, scenarios[i])
		} else {
			return nil, nil, fmt.Errorf("-run takes %s, not %q", names(), name)
		}
	}
	return chosenRows, chosenScenarios, nil
}

// findPeers fails before minutes are spent, if a peer is not installed.
func (b *bench) findPeers(chosen []row) error {
	for _, r := range chosen {
		binary := map[string]string{"Redis": b.redis, "etcd": b.etcd}[r.peer]
		if _, err := exec.LookPath(binary); err != nil && b.peers {
			return fmt.Errorf("%w: install %s, name its binary with -%s, or pass -peers=false", err, r.peer, strings.ToLower(r.peer))
		}
	}
	return nil
}

func (b *bench) logf(format string, args ...any) { fmt.Fprintf(b.progress, format+"\n", args...) }

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
