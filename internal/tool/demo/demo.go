// Package demo runs three local nodes and a simulated city, serves the console
// in front of them, and tells what happens.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/tool/replay"
	"github.com/hailring/hailring/internal/tool/wan"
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
	Regions  int           // 2 splits the city between two clusters; 0 means 1
	Out      io.Writer
}

// Run runs the demo. It leaves no process or file behind, and the end of ctx
// is not an error.
func Run(ctx context.Context, config Config) error {
	if config.Duration < 0 {
		return fmt.Errorf("--duration must not be negative, as %v is", config.Duration)
	}
	if config.Regions < 0 || config.Regions > len(regionNames) {
		return fmt.Errorf("--regions must be 1 or 2, not %d", config.Regions)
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

	var cable *wan.Link
	if config.Regions == len(regionNames) {
		cable = wan.New(roundTrip)
		defer cable.Close()
	}
	sites := make([]*site, max(config.Regions, 1))
	fmt.Fprintf(config.Out, "Starting %d nodes in %s\n", len(sites)*nodeCount, dir)
	for i := range sites {
		port := config.HTTPPort
		if port != 0 {
			port += i * (nodeCount + 1)
		}
		if sites[i], err = startSite(ctx, config.Binary, filepath.Join(dir, strconv.Itoa(i+1)), port, cable); err != nil {
			return unlessEnded(ctx, err)
		}
		defer sites[i].close()
		if err := city.configure(ctx, sites[i].api); err != nil {
			return unlessEnded(ctx, err)
		}
	}
	if cable != nil {
		if err := federate(ctx, city, sites, cable); err != nil {
			return unlessEnded(ctx, err)
		}
	}
	return runCity(ctx, config, city, sites)
}

func openCity(config Config) (*city, error) {
	if config.Roads != "" {
		return ownCity(config.Roads, config.Out)
	}
	return sketchedCity()
}

func runCity(ctx context.Context, config Config, city *city, sites []*site) error {
	var urls []string
	for n, s := range sites {
		if urls = append(urls, s.cluster.URLs()...); len(sites) > 1 {
			fmt.Fprintf(config.Out, "Region %s, with its console at %s\n", regionNames[n], s.url)
		}
		for i, node := range s.cluster.Nodes {
			fmt.Fprintf(config.Out, "  node %d  %s  pid %d\n", i+1, node.URL(), node.PID())
		}
	}
	api, err := client.New(client.Config{URLs: urls})
	if err != nil {
		return err
	}
	defer api.Close()
	if config.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.Duration)
		defer cancel()
	}
	pace := replay.Pace{Speed: 20, SpeedKmh: 30, MaxWait: 8 * time.Minute, Roads: roads.NewMap("city", city.graph, time.UTC)}
	story := &narrator{out: config.Out, url: sites[0].url, ctx: ctx, city: city, invitedAt: time.Now()}
	fmt.Fprintf(config.Out, "\n%d cars are driving round %s, at %v times real time.\n", carCount, city.name, pace.Speed)
	fmt.Fprintf(config.Out, "Kill a node, in the console or by its pid, and the rides go on. Ctrl-C stops everything.\n")
	if len(sites) > 1 {
		fmt.Fprintf(config.Out, "A border runs through the middle, and the regions are %v apart. Cut their link in either console, or with:\n"+
			"  curl -X POST %s/demo/link/cut    # and /demo/link/mend\n", roundTrip, sites[0].url)
	}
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
