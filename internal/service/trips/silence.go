package trips

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	watchEvery = time.Second
	// recheckMs is the pause before a driver who is known to be silent, or whose home did not answer, is asked after again.
	recheckMs    = 5000
	watchTimeout = 3 * time.Second
)

// lastHeard is what a partition's leader has learnt of one attempt's driver.
type lastHeard struct {
	tripVersion   int64
	at, checkedAt int64
	silent        bool
}

// WatchDrivers has an accepted trip search again once its driver has been silent
// for driver_silence_s, in the partitions that this node leads, until ctx ends.
func (s *Service) WatchDrivers(ctx context.Context) {
	s.config.Machines.Lead(ctx, s.config.Host, s.watchDrivers)
}

// SilentTrips counts the trips in this node's partitions that keep a silent driver.
func (s *Service) SilentTrips() int { return int(s.silent.Load()) }

// watchDrivers asks after a driver only when the limit could have passed, so a
// driver who keeps reporting costs one call in each driver_silence_s.
func (s *Service) watchDrivers(ctx context.Context, id int, machine *partition.Machine) {
	var known map[string]*lastHeard
	var counted int64
	defer func() { s.silent.Add(-counted) }()
	for async.Sleep(ctx, watchEvery) {
		l := leader{Machine: machine, host: s.config.Host, id: id, version: s.config.Machines.Version()}
		if l.version < dispatch.Version2 {
			continue
		}
		open, _ := machine.OpenTrips()
		now, limitMs := s.config.Host.Now().UnixMilli(), settings.Seconds(s.config.Settings().DriverSilenceS).Milliseconds()
		watched := map[string]*lastHeard{}
		var checks errgroup.Group
		checks.SetLimit(listParallel)
		for _, t := range open {
			if t.Status != dispatch.Accepted && t.Status != dispatch.Arrived {
				continue
			}
			heard := known[t.ID]
			if heard == nil || heard.tripVersion != t.Version { // an action is a sign of life too
				heard = &lastHeard{tripVersion: t.Version, at: t.History[len(t.History)-1].Received()}
			}
			heard.at, heard.checkedAt = min(heard.at, now), min(heard.checkedAt, now) // the clock may have been set back
			if watched[t.ID] = heard; now-heard.at >= limitMs && now-heard.checkedAt >= min(recheckMs, limitMs) {
				checks.Go(func() error { return s.checkDriver(ctx, l, t, heard, limitMs) })
			}
		}
		_ = checks.Wait() // what failed is tried again
		var silent int64
		for _, heard := range watched {
			if heard.silent {
				silent++
			}
		}
		s.silent.Add(silent - counted)
		known, counted = watched, silent
	}
}

func (s *Service) checkDriver(ctx context.Context, l leader, t *dispatch.Trip, heard *lastHeard, limitMs int64) error {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	now := s.config.Host.Now().UnixMilli()
	heard.checkedAt = now
	approach, err := s.approach(ctx, t.DriverID)
	if err != nil {
		return err
	}
	heard.at = max(heard.at, now-approach.SilentMs)
	if heard.silent = approach.SilentMs >= limitMs; !heard.silent || !t.MayAbandon(approach.Fixes, now) {
		return nil
	}
	_, err = l.propose(ctx, dispatch.Command{Abandon: &dispatch.Abandon{TripID: t.ID, TripVersion: t.Version}})
	heard.silent = err != nil
	return err
}
