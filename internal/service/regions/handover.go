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
	// WorthBorrowingM is how much nearer a neighbour's car must be, to make up for its handover.
	WorthBorrowingM = 250
	// BorderWait bounds how long a trip or a search at the border waits for its neighbours.
	BorderWait = 1500 * time.Millisecond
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
	return seen.prompt() && seen.greeting.Atlas == f.atlas.digest
}

// Want describes the driver whom a trip would borrow.
type Want struct {
	// DriverID names the driver, who must have the Seats and Requires. Without it, the rest describes the nearest that will do.
	DriverID string    `cbor:"1,keyasint,omitempty"`
	Pickup   geo.Point `cbor:"2,keyasint"`
	WithinM  float64   `cbor:"3,keyasint"`
	Seats    int       `cbor:"4,keyasint,omitempty"`
	Requires []string  `cbor:"5,keyasint,omitempty"`
	Except   []string  `cbor:"6,keyasint,omitempty"`
	// MaxAge is how long the driver may have been silent.
	MaxAge time.Duration `cbor:"7,keyasint,omitempty"`
}

// loan answers a Want with one driver or none.
type loan struct {
	Lent arrivals `cbor:"1,keyasint"`
	// Obstacle may say why a named driver was not lent, and Deciding that they are answering an offer.
	Obstacle *dispatch.Refusal `cbor:"2,keyasint,omitempty"`
	Deciding bool              `cbor:"3,keyasint,omitempty"`
}

var lendCall = peerCall[Want, loan]{"lend"}

// Lenders names the regions that are up and could have a driver within a distance of a point, nearest first.
func (s *Service) Lenders(p geo.Point, withinM float64) []string {
	return slices.DeleteFunc(s.federation().within(p, withinM), func(region string) bool {
		l := s.federation().link(region)
		return l == nil || !l.survey().prompt()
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

// Borrow asks the lenders in turn for a free driver who is nearer than the last one lent.
// It gives the nearest one's distance from the pickup, or infinity if none was lent.
func (s *Service) Borrow(ctx context.Context, lenders []string, want Want) (distanceM float64) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	distanceM = math.Inf(1)
	for _, region := range lenders {
		if !slices.Contains(s.Lenders(want.Pickup, want.WithinM), region) {
			continue
		}
		if l, err := s.borrow(ctx, region, want); err == nil && len(l.Lent.Fixes) > 0 { // a neighbour that fails has no car
			distanceM = geo.DistanceM(want.Pickup, l.Lent.Fixes[0].Point)
			want.WithinM = distanceM - WorthBorrowingM
		}
	}
	return distanceM
}

// borrow returns once searches here find the driver, if the region lends one.
func (s *Service) borrow(ctx context.Context, region string, want Want) (loan, error) {
	l, err := Promptly(ctx, s, region, func(ctx context.Context) (loan, error) { return lendCall.to(ctx, s, region, want) })
	if len(l.Lent.Fixes) == 0 {
		return l, err
	}
	_, err = s.serveResidents(ctx, region, l.Lent)
	for err == nil && !s.shows(ctx, l.Lent.Fixes[0]) && async.Sleep(ctx, arrivalPoll) {
		continue
	}
	return l, err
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

// Fetch borrows a named driver for a trip, if another region has them. With a
// refusal, it reports whether the driver is answering an offer, and so may soon be free.
func (s *Service) Fetch(ctx context.Context, t *dispatch.Trip, driverID string) (deciding bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	abroad, _, err := s.locate(ctx, []string{driverID}, false)
	region := abroad[driverID]
	if region == "" {
		return false, err
	}
	l, err := s.borrow(ctx, region, Want{DriverID: driverID, Seats: t.Seats, Requires: t.Requires})
	if err != nil || len(l.Lent.Fixes) > 0 {
		return false, err
	}
	why := cmp.Or(l.Obstacle, &dispatch.Refusal{Code: dispatch.DriverBusy, Detail: "the driver is not free"})
	return l.Deciding, fault.New(fault.Conflict, string(why.Code), "driver %q belongs to region %q, which cannot hand them over: %s", driverID, region, why.Detail)
}

func (s *Service) serveLend(ctx context.Context, to string, want Want) (none loan, _ error) {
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
		if err != nil {
			continue
		}
		none.Obstacle, none.Deciding = cmp.Or(d.Record.Obstacle(d.ID, want.Seats, want.Requires), d.Unreachable()), d.Record.Deciding()
		if none.Obstacle != nil || !d.Record.Available() {
			continue
		}
		if found, _ := s.move(ctx, []dispatch.Move{move}); len(found) == 1 && found[0].Residence.Serving() == to {
			s.counts.lent.Add(1)
			return loan{Lent: arrivals{[]dispatch.Resident{found[0].Resident}, []positions.Fix{*d.Location}}}, nil
		}
	}
	return none, nil
}
