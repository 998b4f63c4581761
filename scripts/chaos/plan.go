package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos"
)

// plan is a range of seeds, from Config.Seed on, each in its own directory under Config.Dir.
type plan struct {
	chaos.Config
	seeds uint64
	keep  bool
}

func (p plan) run(ctx context.Context) error {
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return err
	}
	var failed []uint64
	for i := range p.seeds {
		passed, err := p.runSeed(ctx, p.Seed+i)
		if err != nil {
			return err
		}
		if !passed {
			failed = append(failed, p.Seed+i)
		}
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
	config := p.Config
	config.Seed = seed
	if config.Dir, err = os.MkdirTemp(p.Dir, fmt.Sprintf("hailring-chaos-%d-", seed)); err != nil {
		return false, err
	}
	history, err := chaos.Run(ctx, config)
	if ctx.Err() != nil {
		return false, errors.Join(errors.New("interrupted"), os.RemoveAll(config.Dir))
	}
	if err != nil {
		return false, fmt.Errorf("seed %d could not begin (the logs are in %s): %w", seed, config.Dir, err)
	}
	verdict := audit.Check(history)
	fmt.Println(verdict)
	if verdict.Passed() && !p.keep {
		return true, os.RemoveAll(config.Dir)
	}
	data, err := json.Marshal(history)
	if err != nil {
		return false, err
	}
	path := filepath.Join(config.Dir, "history.json")
	fmt.Printf("  kept, beside the nodes' logs and data: %s\n", path)
	return verdict.Passed(), os.WriteFile(path, data, 0o600)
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
