// Package chaos runs whole nodes under a competing fleet, injects faults, and
// returns what the clients saw for package audit to judge. The nodes are real
// processes, or those of package simtest.
package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
)

const (
	// spreadTime is how long a new tariff may take to reach every node.
	spreadTime = 2 * time.Second
	// warmUp lets the first trips begin.
	warmUp = 2 * time.Second
	// settleTimeout is how long a healthy cluster has to end every trip.
	settleTimeout = time.Minute
)

// Config describes one run.
type Config struct {
	Seed       uint64
	Duration   time.Duration // no fault begins later than this
	Nodes      int
	Partitions int
	Drivers    int      // 0 is the fleet's default
	Faults     []string // from Kinds
}

// run is one cluster, its fleet, and what has been done to them.
type run struct {
	Config
	bed     Testbed
	http    *http.Client
	nodes   []Node
	members []Node // those not decommissioned
	suspect target // the node, if any, that runs on a directory which was tampered with
	fleet   *fleet.Fleet
	stripe  *stripetest.Server
	// quietFrom is the number of the first poll of Stripe after the riders had finished, or 0.
	quietFrom int
	receiver  *receiver
	history   audit.History
}

// Run does one run. An error means that it could not begin or was interrupted;
// whatever else goes wrong is in the history.
func Run(ctx context.Context, bed Testbed, config Config) (*audit.History, error) {
	stripePort, err := bed.Listen()
	if err != nil {
		return nil, err
	}
	receiverPort, err := bed.Listen()
	if err != nil {
		return nil, errors.Join(err, stripePort.Close())
	}
	r := &run{
		Config: config, bed: bed, http: &http.Client{Transport: &http.Transport{DialContext: bed.Dial}},
		stripe:   startStripe(stripePort, config.Seed),
		receiver: startReceiver(receiverPort, config.Seed),
		history:  audit.History{Seed: config.Seed, DeclinedCard: stripetest.Declined, Distrusted: map[int]client.Partition{}},
	}
	defer r.close()
	if err := r.found(ctx); err != nil {
		return nil, fmt.Errorf("founding the cluster: %w", err)
	}
	async.Sleep(ctx, spreadTime)
	if r.fleet, err = fleet.Start(ctx, fleet.Config{Seed: config.Seed, URLs: r.urls(), Drivers: config.Drivers, Dial: bed.Dial}); err != nil {
		return nil, err
	}

	async.Sleep(ctx, warmUp)
	processes, _ := bed.(*Processes)
	upgrading := processes != nil && processes.From != ""
	if upgrading {
		err = r.upgrade(ctx, processes)
		r.Duration += r.fleet.Now()
	}
	r.history.Version2At = time.Now()
	r.fleet.KeepBooks(r.stripe)
	if err == nil {
		err = r.addWebhooks(ctx)
	}
	if err == nil {
		err = r.doFaults(ctx)
	}
	r.history.Duration = r.fleet.Now()
	r.fleet.Quiesce()
	r.stripe.FailBy(nil)
	r.receiver.stopFailing()
	if err == nil {
		err = r.settle(ctx)
	}
	r.history.Calls = r.fleet.Stop()
	r.noteIncident(cmp.Or(r.crashed(), err))
	if upgrading {
		r.noteIncident(r.finishUpgrade(ctx))
	}
	r.noteIncident(r.survey(ctx))
	r.noteIncident(r.readBilling(ctx))
	r.noteIncident(r.readDeliveries(ctx))
	r.noteIncident(r.awaitMaps(ctx))
	r.noteIncident(r.compareAllReplicas(ctx))
	if simulation, ok := bed.(Simulation); ok && len(r.history.Incidents) == 0 {
		r.noteIncident(r.awaitTidy(ctx, simulation))
	}
	return &r.history, ctx.Err()
}

func (r *run) found(ctx context.Context) error {
	for range r.Nodes {
		if _, err := r.newMember(); err != nil {
			return err
		}
	}
	if _, err := r.revive(r.members...); err != nil {
		return err
	}
	founder, err := client.New(client.Config{URLs: []string{r.members[0].URL()}, HTTPClient: r.http})
	if err != nil {
		return err
	}
	if _, err := founder.Init(ctx, client.InitRequest{Partitions: r.Partitions}); err != nil {
		return cmp.Or(r.crashed(), err)
	}
	if err := r.awaitHealthy(ctx, healthyTimeout); err != nil {
		return err
	}
	if _, err := founder.PatchSettings(ctx, fleet.Settings()); err != nil {
		return err
	}
	_, err = founder.PutTariff(ctx, client.DefaultTariff, fleet.Tariff())
	return err
}

func (r *run) close() {
	for _, node := range r.nodes {
		node.Kill()
	}
	r.http.CloseIdleConnections()
	r.stripe.Close()
	_ = r.receiver.server.Close()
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
	detail, err := faults[kind].inject(fault{run: r, rng: rng}, ctx)
	if err != nil {
		return fmt.Errorf("%s at %v (%s): %w", kind, start, detail, err)
	}
	if detail != skipped {
		r.history.Faults = append(r.history.Faults, audit.Fault{Kind: kind, Detail: detail, Start: start, End: r.fleet.Now()})
	}
	// Often too short for replicas to finish moving, so that the next fault hits a move.
	pause, cancel := context.WithTimeout(ctx, between(rng, 300*time.Millisecond, 2*time.Second))
	defer cancel()
	_, _ = r.compareReplicas(pause) // under load, with whichever replicas answer in time
	<-pause.Done()
	return cmp.Or(r.tend(ctx), r.fleet.SetNodes(r.urls()))
}

// settle waits for the cluster to heal and the work to end. The audit says what is left.
func (r *run) settle(ctx context.Context) error {
	if err := r.awaitHealthy(ctx, healthyTimeout); err != nil {
		return fmt.Errorf("after the faults: %w", err)
	}
	if err := r.fleet.SetNodes(r.urls()); err != nil {
		return err
	}
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline) && async.Sleep(ctx, pollEvery); {
		if err := r.tend(ctx); err != nil {
			return err
		}
		if r.fleet.RidersDone() && r.reconciled(ctx) && r.survey(ctx) == nil && audit.Settled(r.history.Trips, r.history.Drivers) {
			return nil
		}
	}
	return fmt.Errorf("the fleet had not finished %v after the cluster healed", settleTimeout)
}

// awaitMaps allows for a node that has only just come back.
func (r *run) awaitMaps(ctx context.Context) error {
	for deadline := time.Now().Add(settleTimeout); ; {
		if err := r.fleet.CheckMaps(ctx); err == nil || time.Now().After(deadline) || !async.Sleep(ctx, pollEvery) {
			return err
		}
	}
}

func (r *run) survey(ctx context.Context) error {
	return r.operate(func(api *client.Client) (err error) {
		r.history.Trips, r.history.Drivers, err = r.fleet.Survey(ctx, api)
		return err
	})
}

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)))
}
