package regions

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	// marginM and crossingDwell keep the GPS noise of a car on the border from handing it to and fro.
	marginM       = 50
	crossingDwell = 10 * time.Second
	// lendingDwell gives a region the time to make an offer to a driver whom it has borrowed.
	lendingDwell = 3 * time.Second
	// borderWait bounds how long a trip or a search at the border waits for a neighbour.
	borderWait = 1500 * time.Millisecond
	// lendTries is how many of the nearest drivers a region tries to lend.
	lendTries   = 4
	arrivalPoll = 10 * time.Millisecond
)

// watch is a positions.Watcher. For a driver inside this region's area it costs one look-up.
func (s *Service) watch(_ int, fix positions.Fix, record *dispatch.Driver) {
	f := s.current.Load()
	if len(f.links) > 0 && (record == nil || len(record.Holds) == 0 && !record.IsVisitor()) && !fix.Unreliable() && f.atlas.holder(fix.Point) != f.name {
		s.crossings.add(fix.DriverID, fix)
	}
}

// handOver cedes the drivers who are well inside a region that can take them.
func (s *Service) handOver(ctx context.Context, fixes map[string]positions.Fix) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	f, moves := s.federation(), map[string][]dispatch.Move{}
	for id, fix := range fixes {
		if time.Since(time.UnixMilli(fix.HeardMs)) > crossingDwell { // it would arrive as a new fix, from a phone that may be dead
			continue
		}
		in := f.atlas.regionAt(fix.Point, f.name)
		if l := f.link(in); l != nil && f.agreesWith(l) && f.atlas.reachM(fix.Point, in, f.name) > marginM {
			moves[in] = append(moves[in], dispatch.Move{Kind: dispatch.MoveCede, DriverID: id, Region: in, DwellMs: crossingDwell.Milliseconds()})
		}
	}
	if s.CheckCurrent() != nil {
		return
	}
	AskEach(s.Others(), func(region string) ([]dispatch.Resident, error) {
		found, _ := s.move(ctx, moves[region]) // a driver who is missed comes again with the next heartbeat
		var leaving arrivals
		for _, w := range found {
			if fix := fixes[w.DriverID]; w.Moved {
				fix.DriverID = w.DriverID
				leaving.Residents, leaving.Fixes = append(leaving.Residents, w.Resident), append(leaving.Fixes, fix)
			}
		}
		if len(leaving.Residents) == 0 {
			return nil, nil
		}
		s.counts.crossed.Add(uint64(len(leaving.Residents)))
		return residentsCall.to(ctx, s, region, leaving) // if this fails, replication delivers them
	})
}

// agreesWith reports whether a region is up and draws the same borders, so would not hand a driver straight back.
func (f *federation) agreesWith(l *link) bool {
	seen := l.survey()
	return seen.up && !seen.slow && seen.greeting.Atlas == f.atlas.digest
}

// Want describes the driver whom a trip would borrow.
type Want struct {
	// DriverID names the driver. Without it, the rest describes the nearest that will do.
	DriverID string    `cbor:"1,keyasint,omitempty"`
	Pickup   geo.Point `cbor:"2,keyasint"`
	WithinM  float64   `cbor:"3,keyasint"`
	Seats    int       `cbor:"4,keyasint,omitempty"`
	Requires []string  `cbor:"5,keyasint,omitempty"`
	Except   []string  `cbor:"6,keyasint,omitempty"`
	// MaxAge is how long the driver may have been silent.
	MaxAge time.Duration `cbor:"7,keyasint,omitempty"`
}

var lendCall = peerCall[Want, arrivals]{"lend"}

// Lenders names the regions that are up and could have a driver within a distance of a point, nearest first.
func (s *Service) Lenders(p geo.Point, withinM float64) []string {
	return slices.DeleteFunc(s.federation().within(p, withinM), func(region string) bool {
		l := s.federation().link(region)
		if l == nil {
			return true
		}
		seen := l.survey()
		return !seen.up || seen.slow
	})
}

// within names the other regions that reach nearer to a point than a distance, nearest first.
func (f *federation) within(p geo.Point, distanceM float64) (regions []string) {
	if len(f.links) == 0 {
		return nil
	}
	in, reachM := f.atlas.regionAt(p, f.name), map[string]float64{}
	for _, l := range f.links {
		if reachM[l.region] = f.atlas.reachM(p, in, l.region); reachM[l.region] <= distanceM {
			regions = append(regions, l.region)
		}
	}
	slices.SortStableFunc(regions, func(a, b string) int { return cmp.Compare(reachM[a], reachM[b]) })
	return regions
}

// Borrow asks the lenders in turn to hand over a free driver, and returns once searches here find
// that driver. It gives the driver's distance from the pickup, or infinity if none was lent.
func (s *Service) Borrow(ctx context.Context, lenders []string, want Want) (distanceM float64, failure error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, region := range lenders {
		lent, err := Promptly(ctx, s, region, func(ctx context.Context) (arrivals, error) { return lendCall.to(ctx, s, region, want) })
		if failure = cmp.Or(failure, err); len(lent.Fixes) == 0 {
			continue
		}
		if _, err := s.serveResidents(ctx, region, lent); err != nil {
			return math.Inf(1), err
		}
		fix := lent.Fixes[0]
		for !s.shows(ctx, fix) && async.Sleep(ctx, arrivalPoll) {
			continue
		}
		return geo.DistanceM(want.Pickup, fix.Point), nil
	}
	return math.Inf(1), failure
}

// shows reports whether a search finds the driver, or no longer can.
func (s *Service) shows(ctx context.Context, fix positions.Fix) bool {
	d, err := s.config.Tracker.Driver(ctx, fix.DriverID)
	if err != nil || d.Location == nil || !d.Record.Available() {
		return true
	}
	near, err := s.config.Tracker.Nearby(ctx, positions.Query{Center: d.Location.Point, RadiusM: 1, Limit: 64, Paused: true})
	return err != nil || slices.ContainsFunc(near.Drivers, func(n positions.Neighbor) bool { return n.ID == fix.DriverID })
}

// Fetch borrows a named driver, if another region has them.
func (s *Service) Fetch(ctx context.Context, driverID string) error {
	abroad, err := s.Locate(ctx, []string{driverID}, false)
	region := abroad[driverID]
	if region == "" {
		return err
	}
	distanceM, err := s.Borrow(ctx, []string{region}, Want{DriverID: driverID})
	if err == nil && math.IsInf(distanceM, 1) {
		return fault.New(fault.Conflict, string(dispatch.DriverBusy), "driver %q belongs to region %q, and is not free to be handed over", driverID, region)
	}
	return err
}

func (s *Service) serveLend(ctx context.Context, to string, want Want) (none arrivals, _ error) {
	if err := s.CheckCurrent(); err != nil {
		return none, err
	}
	move, ids := dispatch.Move{Kind: dispatch.MoveCede, Region: to}, []string{want.DriverID}
	if want.DriverID == "" {
		near, err := s.config.Tracker.Nearby(ctx, positions.Query{
			Center: want.Pickup, RadiusM: want.WithinM, Limit: lendTries + len(want.Except), Seats: want.Seats, Requires: want.Requires, MaxAge: want.MaxAge,
		})
		if err != nil {
			return none, err
		}
		move.Kind, move.DwellMs, ids = dispatch.MoveLend, lendingDwell.Milliseconds(), nil
		for _, n := range near.Drivers {
			if !n.Unreliable && !slices.Contains(want.Except, n.ID) {
				ids = append(ids, n.ID)
			}
		}
	}
	for _, move.DriverID = range ids {
		d, err := s.config.Tracker.Driver(ctx, move.DriverID)
		if err != nil || d.Location == nil || !d.Record.Available() {
			continue
		}
		if found, _ := s.move(ctx, []dispatch.Move{move}); len(found) == 1 && found[0].Residence.Serving() == to {
			s.counts.lent.Add(1)
			return arrivals{[]dispatch.Resident{found[0].Resident}, []positions.Fix{*d.Location}}, nil
		}
	}
	return none, nil
}
