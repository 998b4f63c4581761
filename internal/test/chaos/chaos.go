// Package chaos runs real nodes under a competing fleet, injects faults, and
// returns what the clients saw for package audit to judge.
package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
	"github.com/hailring/hailring/internal/test/chaos/netns"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

const (
	// spreadTime is how long a new tariff may take to reach every node.
	spreadTime = 2 * time.Second
	// warmUp lets the first trips begin.
	warmUp = 2 * time.Second
	// settleTimeout is how long a healthy cluster has to end every trip.
	settleTimeout = time.Minute
	pollEvery     = 200 * time.Millisecond
)

// Config describes one run.
type Config struct {
	Binary string
	// From, if set, is an older binary. The run begins on it, and upgrades before the faults.
	From       string
	Dir        string // gets the nodes' data and logs
	Seed       uint64
	Duration   time.Duration // no fault begins later than this
	Nodes      int
	Partitions int
	Faults     []string // from Kinds
	// Firewall is nil outside a namespace. Faults must then leave out those that need one.
	Firewall *netns.Firewall
}

// run is one cluster, its fleet, and what has been done to them.
type run struct {
	Config
	cluster *localcluster.Cluster
	members []*localcluster.Node // those not decommissioned
	fleet   *fleet.Fleet
	stripe  *stripetest.Server
	hosts   int // how many addresses have been given out
	history audit.History
}

// Run does one run. An error means that it could not begin or was interrupted;
// whatever else goes wrong is in the history.
func Run(ctx context.Context, config Config) (*audit.History, error) {
	r := &run{Config: config, stripe: startStripe(config.Seed), history: audit.History{Seed: config.Seed, DeclinedCard: stripetest.Declined}}
	defer r.stripe.Close()
	nodes := make([]localcluster.NodeConfig, config.Nodes)
	for i := range nodes {
		nodes[i] = r.newNode()
	}
	var err error
	r.cluster, err = localcluster.Start(ctx, localcluster.Config{Binary: cmp.Or(config.From, config.Binary), Dir: config.Dir, Nodes: nodes, Partitions: config.Partitions})
	if err != nil {
		return nil, err
	}
	defer r.cluster.Kill()
	r.members = append(r.members, r.cluster.Nodes...)
	err = r.operate(func(api *client.Client) error {
		if _, err := api.PatchSettings(ctx, fleet.Settings()); err != nil {
			return err
		}
		_, err := api.PutTariff(ctx, client.DefaultTariff, fleet.Tariff())
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("changing the settings and the tariff: %w", err)
	}
	async.Sleep(ctx, spreadTime)
	if r.fleet, err = fleet.Start(ctx, config.Seed, r.urls()); err != nil {
		return nil, err
	}

	async.Sleep(ctx, warmUp)
	if r.From != "" {
		err = r.upgrade(ctx)
		r.Duration += r.fleet.Now()
	}
	if err == nil {
		err = r.doFaults(ctx)
	}
	r.history.Duration = r.fleet.Now()
	r.fleet.Quiesce()
	r.stripe.FailBy(nil)
	if err == nil {
		err = r.settle(ctx)
	}
	r.history.Calls = r.fleet.Stop()
	r.noteIncident(cmp.Or(r.cluster.Crashed(), err))
	if r.From != "" {
		r.noteIncident(r.finishUpgrade(ctx))
	}
	r.noteIncident(r.survey(ctx))
	r.noteIncident(r.readBilling(ctx))
	return &r.history, ctx.Err()
}

func (r *run) noteIncident(err error) {
	if err != nil {
		r.history.Incidents = append(r.history.Incidents, err.Error())
	}
}

// doFaults injects the kinds in shuffled rounds, so that a run of a minute sees
// them all. Each fault draws from its own stream: one that is skipped does not
// change those after it.
func (r *run) doFaults(ctx context.Context) error {
	shuffler := rand.New(rand.NewPCG(r.Seed, 0))
	for {
		for _, i := range shuffler.Perm(len(r.Faults)) {
			if r.fleet.Now() >= r.Duration || ctx.Err() != nil {
				return ctx.Err()
			}
			if err := r.doFault(ctx, r.Faults[i], rand.New(rand.NewPCG(r.Seed, shuffler.Uint64()))); err != nil {
				return err
			}
		}
	}
}

func (r *run) doFault(ctx context.Context, kind string, rng *rand.Rand) error {
	start := r.fleet.Now()
	detail, err := faults[kind](fault{run: r, rng: rng}, ctx)
	if err != nil {
		return fmt.Errorf("%s at %v: %w", kind, start, err)
	}
	if detail != skipped {
		r.history.Faults = append(r.history.Faults, audit.Fault{Kind: kind, Detail: detail, Start: start, End: r.fleet.Now()})
	}
	// Often too short for replicas to finish moving, so that the next fault hits a move.
	async.Sleep(ctx, between(rng, 300*time.Millisecond, 2*time.Second))
	return cmp.Or(r.cluster.Crashed(), r.fleet.SetNodes(r.urls()))
}

// settle waits for the cluster to heal and the work to end. The audit says what is left.
func (r *run) settle(ctx context.Context) error {
	if err := r.cluster.AwaitHealthy(ctx); err != nil {
		return fmt.Errorf("after the faults: %w", err)
	}
	if err := r.fleet.SetNodes(r.urls()); err != nil {
		return err
	}
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline) && async.Sleep(ctx, pollEvery); {
		if r.fleet.RidersDone() && r.survey(ctx) == nil && audit.Settled(r.history.Trips, r.history.Drivers) {
			return nil
		}
	}
	return fmt.Errorf("the fleet had not finished %v after the cluster healed", settleTimeout)
}

func (r *run) survey(ctx context.Context) error {
	return r.operate(func(api *client.Client) (err error) {
		r.history.Trips, r.history.Drivers, err = fleet.Survey(ctx, api)
		return err
	})
}

// operate calls use with an operator's client, which retries.
func (r *run) operate(use func(*client.Client) error) error {
	api, err := client.New(client.Config{URLs: r.urls()})
	if err != nil {
		return err
	}
	defer api.Close()
	return use(api)
}

// urls includes a decommissioned node for as long as it runs.
func (r *run) urls() (urls []string) {
	for _, node := range r.running() {
		urls = append(urls, node.URL())
	}
	return urls
}

func (r *run) running() (nodes []*localcluster.Node) {
	for _, node := range r.cluster.Nodes {
		if node.Running() {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (r *run) newNode() localcluster.NodeConfig {
	return localcluster.NodeConfig{Host: r.newHost(), Args: []string{"--stripe-key", stripetest.Key, "--stripe-url", r.stripe.URL}}
}

// newHost gives each node its own address, for the firewall to know it by. The
// fleet calls from 127.0.0.1, which is never cut off.
func (r *run) newHost() string {
	if r.Firewall == nil {
		return "127.0.0.1"
	}
	r.hosts++
	return fmt.Sprintf("127.0.%d.%d", r.hosts/200, 10+r.hosts%200)
}

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)))
}
