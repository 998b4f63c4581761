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
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
	"github.com/hailring/hailring/internal/tool/wan"
)

const (
	// warmUp lets the first trips begin.
	warmUp = 2 * time.Second
	// settleTimeout is how long a healthy cluster has to end every trip.
	settleTimeout = time.Minute
)

// Config describes one run.
type Config struct {
	Seed     uint64
	Duration time.Duration // no fault begins later than this
	// TwoRegions runs two clusters of that many Nodes, and needs Processes.
	TwoRegions bool
	Nodes      int
	Partitions int
	Drivers    int      // 0 is the fleet's default
	Faults     []string // from Kinds
}

// run is one or two clusters, their fleet, and what has been done to them.
type run struct {
	Config
	http    *http.Client
	secret  *auth.Secret // nil in a simulation
	token   string       // an operator's
	regions []*region
	fleet   *fleet.Fleet
	stripe  *stripetest.Server
	// quietFrom is how many polls Stripe had had when the riders had finished, or 0.
	quietFrom int
	receiver  *receiver
	history   audit.History
}

// region is one cluster of a run. A lone one has no name and no cable.
type region struct {
	*run
	name    string
	bed     Testbed
	cable   *wan.Link // carries the other region's calls to this one
	nodes   []Node
	members []Node // those not decommissioned
	suspect target // the node, if any, that runs on a directory which was tampered with
	webhook string // the id of the live one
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
		Config: config, http: &http.Client{Transport: &http.Transport{DialContext: bed.Dial}},
		stripe:   startStripe(stripePort, config.Seed),
		receiver: startReceiver(receiverPort, config.Seed),
		history:  audit.History{Seed: config.Seed, DeclinedCard: stripetest.Declined, Distrusted: map[int]client.Partition{}},
	}
	defer r.close()
	if err := r.begin(ctx, bed); err != nil {
		return nil, err
	}

	processes, _ := bed.(*Processes)
	upgrading, first := processes != nil && processes.From != "", r.regions[0]
	if upgrading {
		async.Sleep(ctx, warmUp)
		err = first.upgrade(ctx, processes)
	}
	if processes != nil {
		r.fleet.AddPeople()
	}
	if !upgrading {
		async.Sleep(ctx, warmUp)
	}
	r.history.Version2At = time.Now()
	r.fleet.KeepBooks(r.stripe)
	if err == nil && !r.TwoRegions {
		err = first.addWebhooks(ctx)
	}
	if processes != nil { // however long the upgrade or a slow start has taken
		r.Duration += r.fleet.Now() - warmUp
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
	r.noteIncident(cmp.Or(r.each(ctx, func(r *region, _ context.Context) error { return r.crashed() }), err))
	if upgrading {
		r.noteIncident(first.finishUpgrade(ctx))
	}
	if processes != nil {
		r.noteIncident(r.readPeople(ctx))
	}
	r.noteIncident(r.survey(ctx))
	r.noteIncident(r.each(ctx, (*region).readBilling))
	r.readStripe()
	r.noteIncident(r.each(ctx, (*region).readDeliveries))
	r.noteIncident(r.awaitMaps(ctx))
	r.noteIncident(r.each(ctx, (*region).compareAllReplicas))
	if simulation, ok := bed.(Simulation); ok && len(r.history.Incidents) == 0 {
		r.noteIncident(first.awaitTidy(ctx, simulation))
	}
	return &r.history, ctx.Err()
}

// each visits the regions in turn, until one fails.
func (r *run) each(ctx context.Context, visit func(*region, context.Context) error) error {
	for _, region := range r.regions {
		if err := visit(region, ctx); err != nil && region.name != "" {
			return fmt.Errorf("in the %s: %w", region.name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// allURLs are those of every region.
func (r *run) allURLs() (urls []string) {
	for _, region := range r.regions {
		urls = append(urls, region.urls()...)
	}
	return urls
}

func (r *run) close() {
	for _, region := range r.regions {
		for _, node := range region.nodes {
			node.Kill()
		}
		if region.cable != nil {
			region.cable.Close()
		}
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
	start, hit := r.fleet.Now(), r.regions[0]
	if r.TwoRegions {
		hit = r.regions[rng.IntN(len(r.regions))]
	}
	detail, err := faults[kind].inject(fault{region: hit, rng: rng}, ctx)
	if err != nil {
		return fmt.Errorf("%s at %v (%s): %w", kind, start, detail, err)
	}
	if detail != skipped {
		r.history.Faults = append(r.history.Faults, audit.Fault{Kind: kind, Region: hit.name, Detail: detail, Start: start, End: r.fleet.Now()})
	}
	// Often too short for replicas to finish moving, so that the next fault hits a move.
	pause, cancel := context.WithTimeout(ctx, between(rng, 300*time.Millisecond, 2*time.Second))
	defer cancel()
	_, _ = hit.compareReplicas(pause) // under load, with whichever replicas answer in time
	<-pause.Done()
	return cmp.Or(hit.tend(ctx), r.fleet.SetNodes(r.allURLs()))
}

// settle waits for the cluster to heal and the work to end. The audit says what is left.
func (r *run) settle(ctx context.Context) error {
	if err := r.each(ctx, func(r *region, ctx context.Context) error { return r.awaitHealthy(ctx, healthyTimeout) }); err != nil {
		return fmt.Errorf("after the faults: %w", err)
	}
	if err := r.fleet.SetNodes(r.allURLs()); err != nil {
		return err
	}
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline) && async.Sleep(ctx, pollEvery); {
		if err := r.each(ctx, (*region).tend); err != nil {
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

// survey reads the drivers through the first region, and each region's own trips.
func (r *run) survey(ctx context.Context) error {
	h := &r.history
	h.Trips, h.RegionOf = nil, map[string]string{}
	return r.each(ctx, func(region *region, ctx context.Context) error {
		return region.operate(func(api *client.Client) (err error) {
			var trips []client.Trip
			if region == r.regions[0] {
				trips, h.Drivers, err = r.fleet.Survey(ctx, api)
			} else {
				trips, err = fleet.Trips(ctx, api)
			}
			for _, trip := range trips {
				h.Trips, h.RegionOf[trip.ID] = append(h.Trips, trip), region.name
			}
			return err
		})
	})
}

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)))
}
