package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

// plan is a range of seeds, from Config.Seed on, each in its own directory under Processes.Dir.
type plan struct {
	chaos.Config
	chaos.Processes
	seeds    uint64
	parallel int
	keep     bool
}

// build compiles the binaries that were not given into dir.
func (p *plan) build(ctx context.Context, dir string, upgrade bool) (err error) {
	if p.Binary == "" {
		if p.Binary, err = localcluster.Build(ctx, dir); err != nil {
			return err
		}
	}
	if p.From == "" && upgrade {
		if p.From, err = localcluster.BuildRelease(ctx, dir); errors.Is(err, localcluster.ErrNoRelease) {
			fmt.Println("notice: the upgrade is left out:", err)
			return nil
		}
	}
	return err
}

func (p plan) run(ctx context.Context) error {
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return err
	}
	var mu sync.Mutex
	var failed []uint64
	runs, running := errgroup.WithContext(ctx)
	runs.SetLimit(p.parallel)
	for i := uint64(0); i < p.seeds && running.Err() == nil; i++ {
		runs.Go(func() error {
			passed, err := p.runSeed(running, p.Seed+i)
			mu.Lock()
			defer mu.Unlock()
			if !passed {
				failed = append(failed, p.Seed+i)
			}
			return err
		})
	}
	if err := cmp.Or(runs.Wait(), ctx.Err()); err != nil {
		return err
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d seeds failed: %v", len(failed), p.seeds, failed)
	}
	if p.seeds > 1 {
		fmt.Printf("all %d seeds passed\n", p.seeds)
	}
	return nil
}

func (p plan) runSeed(ctx context.Context, seed uint64) (passed bool, err error) {
	config, bed := p.Config, p.Processes
	config.Seed = seed
	if bed.Dir, err = os.MkdirTemp(p.Dir, fmt.Sprintf("hailring-chaos-%d-", seed)); err != nil {
		return false, err
	}
	history, err := chaos.Run(ctx, &bed, config)
	if ctx.Err() != nil {
		return false, errors.Join(errors.New("interrupted"), os.RemoveAll(bed.Dir))
	}
	if err != nil {
		return false, fmt.Errorf("seed %d could not begin (the logs are in %s): %w", seed, bed.Dir, err)
	}
	if passed, err = chaos.Judge(history, bed.Dir, p.keep); passed && !p.keep {
		err = os.RemoveAll(bed.Dir)
	}
	return passed, err
}

func recheck(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var history audit.History
	if err := json.Unmarshal(data, &history); err != nil {
		return fmt.Errorf("%s is not a history: %w", path, err)
	}
	verdict := audit.Check(&history)
	fmt.Println(verdict)
	if !verdict.Passed() {
		return errReported
	}
	return nil
}
