package recovery

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxBatch and maxStepBytes bound one step. maxBatch also bounds one read of trips.
	maxBatch     = 500
	maxStepBytes = 1 << 20
)

// attempt is one try at reconciling the partitions, once the rebuilding is done.
type attempt struct {
	*Service
	result *client.Recovery
	number uint32
	seals  []partition.Seal // as the attempt found them
	steps  []int            // by partition: how many it has taken there
}

func (a *attempt) run(ctx context.Context, found survey, askStripe bool) error {
	lost, err := a.begin(ctx)
	if err != nil {
		return err
	}
	change := catalog.Recovery{Newest: a.Peers.Cache.View().Catalog, Alive: found.alive, Lost: lost}
	changeCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := a.Editor.Change(changeCtx, catalog.Change{Recover: &change}); err != nil {
		return err
	}

	// The slow part comes while the other partitions still serve: a step waits for three replicas.
	rebuilt := func(p int) bool { return a.seals[p].Rebuilt != nil }
	if err := a.everywhere(ctx, rebuilt, partition.RecoveryStep{}); err != nil {
		return err
	}
	var movements []dispatch.Movement
	if a.result.StripeChecked = askStripe && a.Stripe != nil; a.result.StripeChecked {
		if movements, err = a.movements(ctx); err != nil {
			return fmt.Errorf("%w; if Stripe stays away, leave it out with --without-stripe", err)
		}
	}

	all := func(int) bool { return true }
	if err := a.everywhere(ctx, func(p int) bool { return !rebuilt(p) }, partition.RecoveryStep{}); err != nil {
		return err
	}
	if err := a.deliverCreates(ctx); err != nil {
		return err
	}
	if err := a.adopt(ctx, movements); err != nil {
		return err
	}
	if err := a.everywhere(ctx, all, partition.RecoveryStep{Relink: true}); err != nil {
		return err
	}
	if err := a.reconcile(ctx); err != nil {
		return err
	}
	return a.everywhere(ctx, all, partition.RecoveryStep{Open: true})
}

// begin numbers the attempt, and names the nodes that this and any unfinished recovery has given up.
func (a *attempt) begin(ctx context.Context) (lost []string, err error) {
	partitions := a.Machines.Partitions()
	a.seals, a.steps = make([]partition.Seal, partitions), make([]int, partitions)
	err = each(ctx, partitions, func(ctx context.Context, p int) (err error) {
		a.seals[p], err = a.seal(ctx, p, struct{}{})
		return err
	})
	// The time keeps it above any attempt that the survivors have forgotten.
	a.number = uint32(time.Now().Unix())
	for _, seal := range a.seals {
		if a.number = max(a.number, seal.Attempt+1); seal.Rebuilt != nil {
			lost = distinct(append(lost, seal.Rebuilt.Lost...))
		}
	}
	return lost, err
}

// take commits the partition's next step.
func (a *attempt) take(ctx context.Context, p int, step partition.RecoveryStep) error {
	step.Attempt, step.Number = a.number, a.steps[p]
	a.steps[p]++
	_, err := a.step(ctx, p, step)
	return err
}

func (a *attempt) everywhere(ctx context.Context, where func(p int) bool, step partition.RecoveryStep) error {
	return each(ctx, len(a.steps), func(ctx context.Context, p int) error {
		if !where(p) {
			return nil
		}
		return a.take(ctx, p, step)
	})
}

// place is the partition of a home or, with none, of a trip; or -1.
func (a *attempt) place(home, tripID string) int {
	if p, ok := partition.Place(home, tripID, len(a.steps)); ok {
		return p
	}
	return -1
}

func (a *attempt) repair(ctx context.Context, repairs []dispatch.Repair) error {
	placed := map[int][]dispatch.Repair{}
	for _, r := range repairs {
		p := a.place(r.Home, r.TripID)
		placed[p] = append(placed[p], r)
	}
	return each(ctx, len(a.steps), func(ctx context.Context, p int) error {
		for left := placed[p]; len(left) > 0; {
			count := 0
			for size := 0; count < min(len(left), maxBatch) && size < maxStepBytes; count++ {
				size += len(wire.Marshal(left[count]))
			}
			if err := a.take(ctx, p, partition.RecoveryStep{Repairs: left[:count]}); err != nil {
				return err
			}
			left = left[count:]
		}
		return nil
	})
}

// gather reads all pages from all partitions.
func (a *attempt) gather(ctx context.Context, read leaderCall[[]byte, partition.TiesPage]) (all partition.TiesPage, err error) {
	var mu sync.Mutex
	err = each(ctx, len(a.steps), func(ctx context.Context, p int) error {
		for from := []byte(nil); ; {
			page, err := read(ctx, p, from)
			mu.Lock()
			all.Add(page.Ties)
			all.Creates = append(all.Creates, page.Creates...)
			mu.Unlock()
			if from = page.Next; from == nil || err != nil {
				return err
			}
		}
	})
	return all, err
}

// lookUp reads those of the trips that exist.
func (a *attempt) lookUp(ctx context.Context, ids []string) (map[string]*dispatch.Trip, error) {
	placed := map[int][]string{}
	for _, id := range ids {
		p := a.place("", id)
		placed[p] = append(placed[p], id)
	}
	var mu sync.Mutex
	found := map[string]*dispatch.Trip{}
	err := each(ctx, len(a.steps), func(ctx context.Context, p int) error {
		for some := range slices.Chunk(placed[p], maxBatch) {
			trips, err := a.trips(ctx, p, some)
			if err != nil {
				return err
			}
			mu.Lock()
			for i, t := range trips {
				found[some[i]] = t
			}
			mu.Unlock()
		}
		return nil
	})
	return found, err
}

// deliverCreates saves the bookings and imported vehicles in the outboxes, which are about to be emptied.
func (a *attempt) deliverCreates(ctx context.Context) error {
	outboxes, err := a.gather(ctx, a.creates)
	if err != nil {
		return err
	}
	repairs := make([]dispatch.Repair, len(outboxes.Creates))
	for i, create := range outboxes.Creates {
		repairs[i] = dispatch.Resend(create)
	}
	return a.repair(ctx, repairs)
}

func (a *attempt) reconcile(ctx context.Context) error {
	all, err := a.gather(ctx, a.ties)
	if err != nil {
		return err
	}
	ended, err := a.lookUp(ctx, all.Dangling())
	if err != nil {
		return err
	}
	repairs, findings := dispatch.Reconcile(all.Ties, dispatch.Horizons{
		OfHome: func(id string) int64 { return a.seals[a.place(id, "")].Horizon() },
		OfTrip: func(id string) int64 { return a.seals[a.place("", id)].Horizon() },
	}, func(id string) bool {
		t, dangling := ended[id]
		return dangling && t == nil
	})
	for _, f := range findings {
		a.note(f)
	}
	return a.repair(ctx, repairs)
}

// note logs a finding too, since an attempt that is interrupted has no reply. It leaves out the people, since no erasure reaches a log.
func (a *attempt) note(f dispatch.Finding) {
	a.Peers.Log.Warn("a recovery has lost or changed a trip", "trip", f.TripID, "was", f.Was, "now", f.Now)
	a.result.Trips = append(a.result.Trips, client.RecoveredTrip{
		TripID: f.TripID, RiderID: f.RiderID, DriverID: f.DriverID, Was: client.TripStatus(f.Was), Now: client.TripStatus(f.Now), Lost: f.Now == "",
	})
}
