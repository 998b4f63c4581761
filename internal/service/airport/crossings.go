package airport

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxSightings bounds one command. The next heartbeat or sweep makes up for one that is dropped.
	maxSightings = 8192
	// batchPause lets sightings gather after a commit.
	batchPause = 20 * time.Millisecond
	// sweepInterval is how soon silence or a redrawn fence is noticed.
	sweepInterval  = 500 * time.Millisecond
	proposeTimeout = 3 * time.Second
)

// crossings holds one home's sightings until they are proposed.
type crossings struct {
	crossed chan struct{}

	mu        sync.Mutex
	sightings map[string]dispatch.Sighting // by driver
}

// watch is a positions.Watcher. Unless the driver has crossed a fence, it
// costs one look-up.
func (s *Service) watch(home int, fix positions.Fix, record *dispatch.Driver) {
	placed := ""
	if record != nil {
		placed = record.QueuePlace.AirportID
	}
	if placed == "" && !record.MayQueue() || fix.Unreliable() || !s.loaded.Load() {
		return
	}
	// An old fix must not bring back a driver who was dropped for silence.
	if inside := s.At(fix.Point); inside != placed && time.Since(time.UnixMilli(fix.HeardMs)) <= s.grace() {
		s.crossings[home].add(fix.DriverID, inside, s.config.Host.Now())
	}
}

func (s *Service) grace() time.Duration { return settings.Seconds(s.config.Settings().AirportGraceS) }

func (g *crossings) add(driverID, airportID string, at time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	earlier, ok := g.sightings[driverID]
	if ok && earlier.AirportID == airportID || !ok && len(g.sightings) >= maxSightings {
		return
	}
	if g.sightings == nil {
		g.sightings = map[string]dispatch.Sighting{}
	}
	driverID = strings.Clone(driverID)
	g.sightings[driverID] = dispatch.Sighting{DriverID: driverID, AirportID: airportID, AtUs: at.UnixMicro()}
	async.Signal(g.crossed)
}

func (g *crossings) take() []dispatch.Sighting {
	g.mu.Lock()
	defer g.mu.Unlock()
	sightings := slices.Collect(maps.Values(g.sightings))
	g.sightings = nil
	return sightings
}

// lead serves one home for one term. While none of its drivers has a place, it sleeps.
func (s *Service) lead(ctx context.Context, home int) {
	machine, err := s.config.Machines.Machine(home)
	if err != nil {
		return // the replica is gone, and the leadership with it
	}
	g := &s.crossings[home]
	defer g.take()
	var seen map[string]lastSeen
	sweep := time.After(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-sweep:
			if seen, sweep = s.sweep(g, machine.DriversInQueues(), seen), nil; len(seen) == 0 {
				continue
			}
		case <-g.crossed:
			s.commit(ctx, home, s.admit(g.take(), machine.Congested()))
		}
		if sweep == nil {
			sweep = time.After(sweepInterval)
		}
	}
}

// admit lets nobody enter an airport whose partition is not taking messages,
// which bounds the outbox to it.
func (s *Service) admit(sightings []dispatch.Sighting, congested []int) []dispatch.Sighting {
	return slices.DeleteFunc(sightings, func(seen dispatch.Sighting) bool {
		return seen.AirportID != "" && slices.Contains(congested, s.partitionOf(seen.AirportID))
	})
}

// commit tries until the term ends, so that a slow commit costs nobody their time of entry.
func (s *Service) commit(ctx context.Context, home int, sightings []dispatch.Sighting) {
	for done := len(sightings) == 0; !done && ctx.Err() == nil; time.Sleep(batchPause) {
		now := s.config.Host.Now()
		if sightings = madeBy(now, sightings); len(sightings) == 0 {
			return
		}
		attempt, cancel := context.WithTimeout(ctx, proposeTimeout)
		_, err := s.config.Host.Propose(attempt, home, partition.Command(dispatch.Command{At: now.UnixMilli(), Version: s.config.Machines.Version(), Sightings: sightings}))
		cancel()
		if done = err == nil; !done {
			s.config.Log.Debug("sightings at airports were not committed", "partition", home, "error", err)
		}
	}
}

// madeBy drops the sightings that were made while the clock was ahead, which Propose can no longer tell.
func madeBy(now time.Time, sightings []dispatch.Sighting) []dispatch.Sighting {
	return slices.DeleteFunc(sightings, func(seen dispatch.Sighting) bool { return seen.AtUs > now.UnixMicro() })
}

// lastSeen outlives a driver's position, which expires before the grace does.
type lastSeen struct {
	at      geo.Point
	located bool
	timeMs  int64
}

// sweep finds the drivers who lose their places without sending a heartbeat. It
// returns what it knows of each driver, for the next sweep.
func (s *Service) sweep(g *crossings, drivers []*dispatch.Driver, before map[string]lastSeen) map[string]lastSeen {
	now, grace := time.Now(), s.grace()
	seen := make(map[string]lastSeen, len(drivers))
	for _, d := range drivers {
		last, known := before[d.ID]
		if !known {
			// Time without a leader is not the driver's silence, so each term starts the grace anew.
			last.timeMs = now.UnixMilli()
		}
		// An unreliable fix does not say on which side of a fence the car is.
		if fix, ok := s.config.Tracker.LastHeartbeat(d.ID); ok && !fix.Unreliable() {
			last = lastSeen{at: fix.Point, located: true, timeMs: max(fix.HeardMs, last.timeMs)}
		}
		last.timeMs = min(last.timeMs, now.UnixMilli()) // the clock may have been set back
		seen[d.ID] = last

		inside := d.QueuePlace.AirportID
		switch {
		case now.Sub(time.UnixMilli(last.timeMs)) > grace:
			inside = ""
		case last.located:
			inside = s.At(last.at)
		case s.config.Airports().ByID(inside) == nil:
			inside = ""
		}
		if at := s.config.Host.Now(); inside != d.QueuePlace.AirportID || d.QueuePlace.Ahead(at.UnixMilli()) && s.config.Machines.Version() >= dispatch.Version2 {
			g.add(d.ID, inside, at)
		}
	}
	return seen
}
