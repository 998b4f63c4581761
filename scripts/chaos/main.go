// Command chaos injects faults into a real cluster under load, and checks what its clients saw.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hailring/hailring/internal/test/chaos"
	"github.com/hailring/hailring/internal/test/chaos/netns"
)

const (
	minDuration = 5 * time.Second
	// maxDuration keeps a history, which is held in memory, to about a gigabyte.
	maxDuration = time.Hour
	maxNodes    = 20
	maxParallel = 16
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command().Run(ctx, os.Args)
	stop()
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "chaos:", err)
	}
	os.Exit(1)
}

// errReported is a failure that has been printed already.
var errReported = errors.New("failed")

func command() *cli.Command {
	return &cli.Command{
		Name:  "chaos",
		Usage: "harm a real cluster under load, and check what its clients saw",
		Flags: []cli.Flag{
			&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "the first seed"},
			&cli.Uint64Flag{Name: "seeds", Value: 1, Usage: "run `N` seeds"},
			&cli.DurationFlag{Name: "duration", Value: time.Minute, Usage: "how long each seed's faults go on"},
			&cli.IntFlag{Name: "parallel", Value: 1, Usage: "run `N` seeds at a time"},
			&cli.IntFlag{Name: "regions", Value: 1, Usage: "how many regions: 1, or 2 with 150 ms between them"},
			&cli.IntFlag{Name: "nodes", DefaultText: "5, or 3 in each of two regions", Usage: "how many nodes to start with"},
			&cli.IntFlag{Name: "partitions", DefaultText: "64, or 8 with two regions", Usage: "how many partitions the cluster has; a second region has about half as many"},
			&cli.StringFlag{Name: "faults", Usage: "the `KINDS` of fault, separated by commas",
				DefaultText: strings.Join(chaos.Kinds(chaos.Firewall), ",") + "; with two regions, " + strings.Join(chaos.Kinds(chaos.Cables), ",")},
			&cli.StringFlag{Name: "binary", Usage: "`PATH` of hailring; without it, one is built from this checkout"},
			&cli.StringFlag{Name: "from", Usage: "`PATH` of the hailring from which the nodes are first upgraded under load; without it, the last release is built"},
			&cli.BoolFlag{Name: "no-upgrade", Usage: "begin on this build"},
			&cli.StringFlag{Name: "dir", Value: os.TempDir(), Usage: "`DIR` under which a run works, and a failed one is kept"},
			&cli.BoolFlag{Name: "keep", Usage: "keep the history and logs of a run that passes, too"},
			&cli.StringFlag{Name: "check", Usage: "run nothing, and check the history kept in `FILE`"},
		},
		OnUsageError: func(_ context.Context, _ *cli.Command, err error, _ bool) error {
			return fmt.Errorf("%w: see --help", err)
		},
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // main prints, once
		Action:         action,
	}
}

func action(ctx context.Context, cmd *cli.Command) error {
	if cmd.Args().Present() {
		return fmt.Errorf("%q is not a flag: see --help", cmd.Args().First())
	}
	if cmd.IsSet("check") {
		return recheck(cmd.String("check"))
	}
	p, err := readPlan(cmd)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "hailring-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if !netns.Inside() { // where no module could be fetched
		if err := p.build(ctx, dir, !cmd.Bool("no-upgrade") && !p.TwoRegions); err != nil {
			return err
		}
	}
	args := slices.Concat(os.Args[1:], []string{"--binary", p.Binary, "--from", p.From})

	switch {
	case !slices.ContainsFunc(p.Faults, chaos.NeedsFirewall):
	case netns.Inside():
		if p.Firewall, err = netns.Open(); err != nil {
			return err
		}
	default:
		err := runInNamespace(ctx, args)
		if p.Faults = slices.DeleteFunc(p.Faults, chaos.NeedsFirewall); !errors.Is(err, netns.ErrUnavailable) || len(p.Faults) == 0 {
			return err
		}
		fmt.Println("notice:", err)
	}
	return p.run(ctx)
}

func runInNamespace(ctx context.Context, args []string) error {
	runtime.LockOSThread() // Linux kills the child when the thread that forked it ends
	defer runtime.UnlockOSThread()
	child, err := netns.Start(args)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = child.Process.Signal(os.Interrupt) })()
	err = child.Wait()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == 1 {
		return errReported
	}
	return err
}

func readPlan(cmd *cli.Command) (plan, error) {
	config, means := chaos.Config{Nodes: 5, Partitions: 64}, chaos.Firewall
	if cmd.Int("regions") == 2 {
		config, means = chaos.Config{TwoRegions: true, Nodes: chaos.MinNodes, Partitions: 8, Drivers: 8}, chaos.Cables
	}
	config.Seed, config.Duration, config.Faults = cmd.Uint64("seed"), cmd.Duration("duration"), chaos.Kinds(means)
	if cmd.IsSet("nodes") {
		config.Nodes = cmd.Int("nodes")
	}
	if cmd.IsSet("partitions") {
		config.Partitions = cmd.Int("partitions")
	}
	var err error
	if cmd.IsSet("faults") {
		config.Faults, err = chaos.ParseKinds(cmd.String("faults"), means)
	}
	p := plan{
		Config: config, seeds: cmd.Uint64("seeds"), parallel: cmd.Int("parallel"), keep: cmd.Bool("keep"),
		Processes: chaos.Processes{Binary: cmd.String("binary"), From: cmd.String("from"), Dir: cmd.String("dir")},
	}
	switch {
	case cmd.Int("regions") != 1 && !p.TwoRegions:
		return p, errors.New("--regions must be 1 or 2")
	case err != nil:
		return p, fmt.Errorf("--faults %w", err)
	case p.From != "" && p.TwoRegions:
		return p, errors.New("two regions begin on this build, so --regions 2 cannot go with --from")
	case p.parallel < 1 || p.parallel > maxParallel:
		return p, fmt.Errorf("--parallel must be from 1 to %d", maxParallel)
	case p.parallel > 1 && slices.ContainsFunc(p.Faults, chaos.NeedsFirewall):
		return p, errors.New("seeds cannot share the firewall, so with --parallel, --faults must leave out partition and one-way")
	case p.From != "" && cmd.Bool("no-upgrade"):
		return p, errors.New("--from names a build to upgrade from, so it cannot go with --no-upgrade")
	case p.seeds == 0:
		return p, errors.New("--seeds must be at least 1")
	case p.Partitions < 1:
		return p, errors.New("--partitions must be at least 1")
	case p.Nodes < chaos.MinNodes || p.Nodes > maxNodes:
		return p, fmt.Errorf("--nodes must be from %d to %d", chaos.MinNodes, maxNodes)
	case p.Duration < minDuration || p.Duration > maxDuration:
		return p, fmt.Errorf("--duration must be from %v to %v", minDuration, maxDuration)
	}
	return p, nil
}
