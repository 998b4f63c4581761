// Package demo runs three local nodes and a simulated city, serves the console
// in front of them, and tells what happens.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/tool/localcluster"
	"github.com/hailring/hailring/internal/tool/replay"
)

const (
	nodeCount = 3
	carCount  = 150
)

// Config describes a demo.
type Config struct {
	Binary   string        // the path of hailring
	HTTPPort int           // of the console, if it is free; the nodes' ports follow it
	Duration time.Duration // 0 runs until the context ends
	Roads    string        // the path of the user's own map, or ""
	Out      io.Writer
}

// Run runs the demo. It leaves no process or file behind, and the end of ctx
// is not an error.
func Run(ctx context.Context, config Config) error {
	if config.Duration < 0 {
		return fmt.Errorf("--duration must not be negative, as %v is", config.Duration)
	}
	// A closed terminal or pipe, or a second Ctrl-C, must not skip the clean-up.
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	brokenPipes := make(chan os.Signal, 1) // sockets raise these too, so they only stop being fatal
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)
	config.Out = stopOnError{config.Out, stop}

	city, err := openCity(config)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "hailring-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Fprintf(config.Out, "Starting %d nodes in %s\n", nodeCount, dir)
	nodes := make([]localcluster.NodeConfig, nodeCount)
	for i := range nodes {
		if config.HTTPPort != 0 {
			nodes[i].HTTPPort = config.HTTPPort + 1 + i
		}
	}
	cluster, err := localcluster.Start(ctx, localcluster.Config{Binary: config.Binary, Dir: dir, Nodes: nodes})
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer cluster.Kill() // their data is about to be deleted, so there is nothing to hand over
	listener, err := listen(config.HTTPPort)
	if err != nil {
		return err
	}
	proxy := newProxy(cluster.Nodes)
	defer proxy.Close()
	go func() { _ = proxy.Serve(listener) }() // it ends with Close
	return runCity(ctx, config, city, cluster, "http://"+listener.Addr().String())
}

func openCity(config Config) (*city, error) {
	if config.Roads != "" {
		return ownCity(config.Roads, config.Out)
	}
	return sketchedCity()
}

func runCity(ctx context.Context, config Config, city *city, cluster *localcluster.Cluster, url string) error {
	api, err := client.New(client.Config{URLs: cluster.URLs()})
	if err != nil {
		return err
	}
	defer api.Close()
	if err := city.configure(ctx, api); err != nil {
		return unlessEnded(ctx, err)
	}
	if config.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.Duration)
		defer cancel()
	}
	for i, node := range cluster.Nodes {
		fmt.Fprintf(config.Out, "  node %d  %s  pid %d\n", i+1, node.URL(), node.PID())
	}
	pace := replay.Pace{Speed: 20, SpeedKmh: 30, MaxWait: 8 * time.Minute, Roads: roads.NewMap("city", city.graph, time.UTC)}
	story := &narrator{out: config.Out, url: url, ctx: ctx, city: city, invitedAt: time.Now()}
	fmt.Fprintf(config.Out, "\n%d cars are driving round %s, at %v times real time.\n", carCount, city.name, pace.Speed)
	fmt.Fprintf(config.Out, "Kill a node, in the console or by its pid, and the rides go on. Ctrl-C stops everything.\n")
	story.invite()

	summary, err := replay.Run(ctx, api, replay.Config{Requests: city.requests(), Starts: city.parkedCars(carCount), Pace: pace, Observe: story.narrate})
	fmt.Fprintf(config.Out, "\nStopped. %d rides requested, %d completed, %d errors.\n", summary.Requested, summary.Completed, summary.Errors)
	return unlessEnded(ctx, err)
}

// stopOnError ends the demo once nobody is reading it.
type stopOnError struct {
	out  io.Writer
	stop func()
}

func (s stopOnError) Write(text []byte) (int, error) {
	n, err := s.out.Write(text)
	if err != nil {
		s.stop()
	}
	return n, err
}

func unlessEnded(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
