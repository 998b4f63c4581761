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
	"github.com/hailring/hailring/internal/tool/localcluster"
)

const (
	minDuration = 5 * time.Second
	// maxDuration keeps a history, which is held in memory, to about a gigabyte.
	maxDuration = time.Hour
	maxNodes    = 20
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
			&cli.Uint64Flag{Name: "seeds", Value: 1, Usage: "run `N` seeds in a row"},
			&cli.DurationFlag{Name: "duration", Value: time.Minute, Usage: "how long each seed's faults go on"},
			&cli.IntFlag{Name: "nodes", Value: 5, Usage: "how many nodes to start with"},
			&cli.IntFlag{Name: "partitions", Value: 64, Usage: "how many partitions the cluster has"},
			&cli.StringFlag{Name: "faults", Value: strings.Join(chaos.Kinds(), ","), Usage: "the `KINDS` of fault, separated by commas"},
			&cli.StringFlag{Name: "binary", Usage: "`PATH` of hailring; without it, one is built from this checkout"},
			&cli.StringFlag{Name: "from", Usage: "`PATH` of an older hailring, from which the nodes are first upgraded under load"},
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
	args := os.Args[1:]
	if p.Binary == "" { // before entering the namespace, where no module could be fetched
		dir, err := os.MkdirTemp("", "hailring-build-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if p.Binary, err = localcluster.Build(ctx, dir); err != nil {
			return err
		}
		args = slices.Concat(args, []string{"--binary", p.Binary})
	}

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
	p := plan{seeds: cmd.Uint64("seeds"), keep: cmd.Bool("keep"), Config: chaos.Config{
		Binary: cmd.String("binary"), From: cmd.String("from"), Dir: cmd.String("dir"), Seed: cmd.Uint64("seed"),
		Duration: cmd.Duration("duration"), Nodes: cmd.Int("nodes"), Partitions: cmd.Int("partitions"),
		Faults: strings.Fields(strings.ReplaceAll(cmd.String("faults"), ",", " ")),
	}}
	for _, kind := range p.Faults {
		if !slices.Contains(chaos.Kinds(), kind) {
			return p, fmt.Errorf("--faults has no kind %q: choose from %s", kind, strings.Join(chaos.Kinds(), ", "))
		}
	}
	switch {
	case len(p.Faults) == 0:
		return p, errors.New("--faults must name a kind of fault")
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
