// Package demo runs three local nodes and a generated city, and tells what
// happens.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/localcluster"
	"github.com/hailring/hailring/internal/sim/replay"
)

const (
	nodeCount = 3
	carCount  = 60
)

var pace = replay.Pace{Speed: 20, SpeedKmh: 30, MaxWait: 8 * time.Minute}

// Config describes a demo.
type Config struct {
	Binary   string        // the path of hailring
	HTTPPort int           // of the first node, if it is free; the others follow it
	Duration time.Duration // 0 runs until the context ends
	Out      io.Writer
}

// Run runs the demo. It leaves no process or file behind, and the end of ctx
// is not an error.
func Run(ctx context.Context, config Config) error {
	if config.Duration < 0 {
		return fmt.Errorf("--duration must not be negative, as %v is", config.Duration)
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
			nodes[i].HTTPPort = config.HTTPPort + i
		}
	}
	cluster, err := localcluster.Start(ctx, localcluster.Config{Binary: config.Binary, Dir: dir, Nodes: nodes})
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer func() {
		// Their data is about to be deleted, so there is nothing to hand over.
		for _, node := range cluster.Nodes {
			node.Kill()
		}
	}()
	return runCity(ctx, config, cluster)
}

func runCity(ctx context.Context, config Config, cluster *localcluster.Cluster) error {
	api, err := client.New(client.Config{URLs: cluster.URLs()})
	if err != nil {
		return err
	}
	defer api.Close()
	if config.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.Duration)
		defer cancel()
	}
	for i, node := range cluster.Nodes {
		fmt.Fprintf(config.Out, "  node %d  %s  pid %d\n", i+1, node.URL(), node.PID())
	}
	story := &narrator{out: config.Out, url: cluster.Nodes[0].URL(), ctx: ctx, invitedAt: time.Now()}
	fmt.Fprintf(config.Out, "\n%d cars are driving round Manhattan, at %v times real time.\n", carCount, pace.Speed)
	fmt.Fprintf(config.Out, "Kill one node by its pid and the rides go on. Ctrl-C stops everything.\n")
	story.invite()

	summary, err := replay.Run(ctx, api, replay.Config{Requests: requests(), Starts: parkedCars(carCount), Pace: pace, Observe: story.tell})
	fmt.Fprintf(config.Out, "\nStopped. %d rides requested, %d completed, %d errors.\n", summary.Requested, summary.Completed, summary.Errors)
	return unlessEnded(ctx, err)
}

func unlessEnded(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

const (
	lineGap     = 400 * time.Millisecond
	inviteEvery = 15 * time.Second // the invitation scrolls away
)

// narrator prints some of the city's events, and all of the user's own trips.
type narrator struct {
	out io.Writer
	url string
	ctx context.Context

	toldAt, invitedAt time.Time
}

func (n *narrator) invite() {
	const body = `{"rider_id":"me","pickup":{"lat":40.758,"lng":-73.9855},"dropoff":{"lat":40.7484,"lng":-73.9857}}`
	fmt.Fprintf(n.out, "\nHail a ride from another terminal:\n\n"+
		"  curl %s/v1/trips -H 'Content-Type: application/json' -H \"Idempotency-Key: ride-$(date +%%s)\" -d '%s'\n\n", n.url, body)
}

func (n *narrator) tell(event replay.Event) {
	now, mine := time.Now(), event.Row == 0
	if n.ctx.Err() != nil || !mine && now.Sub(n.toldAt) < lineGap {
		return
	}
	n.toldAt = now
	if mine {
		fmt.Fprintf(n.out, "%s  >>> %s\n", now.Format(time.TimeOnly), describe(event, "you"))
		if event.Status == client.TripAccepted {
			fmt.Fprintf(n.out, "          >>> follow it: curl %s/v1/trips/%s\n", n.url, event.TripID)
		}
		return
	}
	fmt.Fprintf(n.out, "%s  %s\n", now.Format(time.TimeOnly), describe(event, fmt.Sprintf("rider %d", event.Row)))
	if now.Sub(n.invitedAt) > inviteEvery {
		n.invitedAt = now
		fmt.Fprintf(n.out, "\nSo far: %d requested, %d completed, mean wait %.0f s.", event.Progress.Requested, event.Progress.Completed, event.Progress.MeanWaitS)
		n.invite()
	}
}

func describe(event replay.Event, rider string) string {
	from, to := districtOf(event.Pickup), districtOf(event.Dropoff)
	switch event.Status {
	case client.TripSearching:
		return fmt.Sprintf("%s wants to go from %s to %s", rider, from, to)
	case client.TripAccepted:
		return fmt.Sprintf("car %d is on its way to %s in %s", event.Car, rider, from)
	case client.TripInProgress:
		return fmt.Sprintf("car %d picks up %s", event.Car, rider)
	case client.TripCompleted:
		return fmt.Sprintf("car %d drops off %s in %s", event.Car, rider, to)
	}
	return fmt.Sprintf("the trip for %s is %s", rider, event.Status)
}
