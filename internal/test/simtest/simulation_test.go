package simtest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos"
	"github.com/hailring/hailring/internal/test/testkit"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 2, "how many seeds to run")
	kinds     = flag.String("faults", strings.Join(chaos.Kinds(chaos.Machines), ","), "the kinds of fault, separated by commas")
	duration  = flag.Duration("duration", 20*time.Second, "how long each seed's faults go on, in virtual time")
	keep      = flag.Bool("keep", false, "keep the history and log of a seed that passes, too")
	inside    = flag.String("inside", "", "run one seed in this process, with its log and history in this directory")
)

// stallTimeout is how long, in real time, virtual time may stand still.
const stallTimeout = time.Minute

// Each seed has a process to itself. Libraries keep timers and channels in
// globals, which cannot pass between bubbles, and a node's panic ends only its seed.
func TestSimulation(t *testing.T) {
	if *inside != "" {
		simulate(t, *firstSeed, *inside)
	}
	if _, err := chaos.ParseKinds(*kinds, chaos.Machines); err != nil {
		t.Fatal("-faults ", err)
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			dir := testkit.Must(os.MkdirTemp("", fmt.Sprintf("hailring-simtest-%d-", seed)))(t)
			child := exec.CommandContext(t.Context(), testkit.Must(os.Executable())(t), "-test.run=^TestSimulation$",
				"-inside", dir, fmt.Sprint("-seed=", seed), "-faults", *kinds, fmt.Sprint("-duration=", *duration), fmt.Sprint("-keep=", *keep))
			child.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400")
			output, err := child.CombinedOutput()
			if testing.Verbose() || err != nil {
				fmt.Printf("%s", output)
			}
			if err != nil {
				t.Fatalf("%v; the nodes' log is in %s", err, dir)
			}
			if !*keep {
				_ = os.RemoveAll(dir)
			}
		})
	}
}

// simulate ends the process, since a bubble cannot end while killed nodes' goroutines are in it.
func simulate(t *testing.T, seed uint64, dir string) {
	cryptotest.SetGlobalRandom(t, seed) // the nodes' ids, and Raft's election timeouts
	log := testkit.Must(os.Create(filepath.Join(dir, "nodes.log")))(t)
	config := chaos.Config{
		Seed: seed, Duration: *duration, Nodes: chaos.MinNodes + int(seed%3), Partitions: 4, Drivers: 4,
		Faults: testkit.Must(chaos.ParseKinds(*kinds, chaos.Machines))(t),
	}
	histories, never := make(chan *audit.History), make(chan struct{})
	var progress atomic.Int64
	go func() { // outside the bubble, where the checker's timeouts are real
		passed, err := chaos.Judge(awaitHistory(histories, &progress), dir, *keep)
		if err != nil {
			fmt.Println(err)
		}
		if err != nil || !passed {
			os.Exit(1)
		}
		os.Exit(0)
	}()
	synctest.Test(t, func(*testing.T) {
		go func() {
			for range time.Tick(100 * time.Millisecond) {
				progress.Add(1)
			}
		}()
		history, err := chaos.Run(context.Background(), New(seed, log), config)
		if err != nil {
			history = &audit.History{Seed: seed, Incidents: []string{err.Error()}}
		}
		histories <- history
		<-never // waiting on a channel from outside stops virtual time
	})
}

// awaitHistory panics with every goroutine's stack if the run makes no progress.
func awaitHistory(histories <-chan *audit.History, progress *atomic.Int64) *audit.History {
	for {
		before := progress.Load()
		select {
		case history := <-histories:
			return history
		case <-time.After(stallTimeout):
		}
		if progress.Load() == before {
			debug.SetTraceback("all")
			panic("virtual time has stopped: look for a goroutine that spins, or waits for a mutex")
		}
	}
}
