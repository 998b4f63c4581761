package chaos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/test/audit"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
	"github.com/hailring/hailring/internal/tool/wan"
)

// This file joins two regions, and holds the faults that part them.

const (
	roundTrip = 150 * time.Millisecond
	// Regions are apart for longer than they take to notice it.
	shortestSeparation = 3 * time.Second
	longestSeparation  = 6 * time.Second
)

// join tells each region of both, and gives the region of each node's URL.
func (r *run) join(ctx context.Context) (regionOf map[string]string, _ error) {
	regionOf = map[string]string{}
	for _, about := range r.regions {
		about.cable = wan.New(roundTrip)
		request := client.RegionRequest{Area: fleet.Area(about.name)}
		for _, url := range about.urls() {
			far, err := about.cable.Carry(func() string { return strings.TrimPrefix(url, "http://") })
			if err != nil {
				return nil, err
			}
			request.URLs, regionOf[url] = append(request.URLs, far), about.name
		}
		if err := r.each(ctx, func(told *region, ctx context.Context) error {
			return told.operate(func(api *client.Client) error {
				_, err := api.PutRegion(ctx, about.name, request)
				return err
			})
		}); err != nil {
			return nil, err
		}
	}
	return regionOf, r.awaitExchange(ctx, r.regions...)
}

func (r *region) other() *region { return r.regions[1-slices.Index(r.regions, r)] }

// awaitExchange waits for each of the regions in turn to have all that the other has committed by then.
func (r *run) awaitExchange(ctx context.Context, readers ...*region) error {
	for i := 0; r.TwoRegions && i < len(readers); i++ {
		if err := readers[i].awaitChanges(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *region) awaitChanges(ctx context.Context) error {
	return r.operate(func(api *client.Client) error {
		for since := time.Now(); ; {
			waited := time.Since(since)
			view, err := api.Cluster(ctx)
			if len(view.Links) > 0 && view.Links[0].LagS != nil && *view.Links[0].LagS < waited.Seconds() {
				return nil
			}
			if waited > healthyTimeout || !async.Sleep(ctx, pollEvery/2) {
				return cmp.Or(err, fmt.Errorf("the %s has not caught up after %v: %+v", r.name, healthyTimeout, view.Links))
			}
		}
	})
}

// residents lists the drivers whom the region calls its own.
func (r *region) residents(ctx context.Context) (ids []string, err error) {
	err = r.operate(func(api *client.Client) error {
		for d, err := range api.Drivers(ctx, client.DriverFilter{}) {
			if err != nil {
				return fmt.Errorf("listing the drivers: %w", err)
			}
			ids = append(ids, d.ID)
		}
		return nil
	})
	return ids, err
}

// working names those of the regions that have their inland drivers, who are away for a while after a reclaim.
func working(ctx context.Context, regions ...*region) (names []string, _ error) {
	for _, r := range regions {
		ids, err := r.residents(ctx)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(fleet.InlandDrivers(r.name), func(id string) bool { return !slices.Contains(ids, id) }) {
			names = append(names, r.name)
		}
	}
	return names, nil
}

// stayApart lets a separation last. The fault then mends it.
func (f fault) stayApart(ctx context.Context) (until time.Duration) {
	async.Sleep(ctx, between(f.rng, shortestSeparation, longestSeparation))
	return f.fleet.Now()
}

// noteSeparation first waits, if both regions may have promised a driver, for the time from which they may not.
// That is when the region that was hit has heard the other, and the other what came of it.
func (f fault) noteSeparation(ctx context.Context, s audit.Separation) (err error) {
	if s.Reclaimed || s.Newcomer != "" {
		err = f.awaitExchange(ctx, f.other(), f.region, f.other())
	}
	s.Healed = f.fleet.Now()
	f.history.Separations = append(f.history.Separations, s)
	return err
}

// cutLink at times has a new driver call both sides.
func (f fault) cutLink(ctx context.Context) (detail string, err error) {
	s := audit.Separation{}
	if s.Working, err = working(ctx, f.regions...); err != nil {
		return "", err
	}
	f.cable.Cut()
	f.other().cable.Cut()
	s.From, detail = f.fleet.Now(), "both ways"
	if f.rng.IntN(3) > 0 {
		s.Newcomer = f.fleet.AddDriver()
		detail += ", with " + s.Newcomer + " on both sides"
	}
	s.Until = f.stayApart(ctx)
	f.cable.Mend()
	f.other().cable.Mend()
	return detail, f.noteSeparation(ctx, s)
}

func (f fault) cutOneWay(ctx context.Context) (_ string, err error) {
	s := audit.Separation{OneWay: true}
	if s.Working, err = working(ctx, f.regions...); err != nil {
		return "", err
	}
	f.cable.Cut()
	s.From = f.fleet.Now()
	s.Until = f.stayApart(ctx)
	f.cable.Mend()
	return "which cannot be called", f.noteSeparation(ctx, s)
}

func (f fault) killRegion(ctx context.Context) (string, error) { return f.outage(ctx, false) }
func (f fault) reclaim(ctx context.Context) (string, error)    { return f.outage(ctx, true) }

func (f fault) outage(ctx context.Context, reclaim bool) (detail string, err error) {
	s := audit.Separation{Dead: f.name, Reclaimed: reclaim}
	if s.Working, err = working(ctx, f.other()); err != nil {
		return "", err
	}
	nodes := f.killRunning()
	s.From, detail = f.fleet.Now(), names(nodes...)
	if reclaim {
		f.fleet.ExpectLostShifts()
		err = f.other().operate(func(api *client.Client) error {
			taken, err := api.ReclaimDrivers(ctx, f.name)
			detail += fmt.Sprintf(", and %d drivers reclaimed", taken.Drivers)
			return err
		})
	}
	s.Until = f.stayApart(ctx)
	_, failure := f.revive(nodes...)
	return detail, cmp.Or(err, failure, f.noteSeparation(ctx, s))
}
