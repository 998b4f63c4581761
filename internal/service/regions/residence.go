package regions

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	// claimers is how many batches of claims a node has under way.
	claimers = 4
	// claimWait bounds how long a new driver's first request waits for the other regions.
	claimWait = time.Second
	// claimTimeout is how long a claim waits for a region before it takes the link for cut.
	claimTimeout = 2 * time.Second
)

// CheckDriver gives Elsewhere for a driver whom another region serves. With claim, this
// region first claims a driver whom none has heard of.
func (s *Service) CheckDriver(ctx context.Context, id string, claim bool) error {
	if !claim && !s.Federated() {
		return nil
	}
	abroad, claimed, err := s.locate(ctx, []string{id}, claim)
	if claimed != nil {
		select {
		case <-claimed:
		case <-time.After(claimWait):
		case <-ctx.Done():
		}
		abroad, _, err = s.locate(ctx, []string{id}, false)
	}
	if err != nil {
		return err
	}
	return s.federation().here(abroad[id])
}

var ridingCall = peerCall[string, bool]{"riding"}

// CheckRideAbroad gives Elsewhere for a driver who has a ride under way in a region that answers. It
// is for one who has been erased, whose residence this region has forgotten while that one defers.
func (s *Service) CheckRideAbroad(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	for _, r := range AskEach(s.Others(), func(region string) (bool, error) { return ridingCall.to(ctx, s, region, id) }) {
		if r.Value {
			return Elsewhere{r.Region}
		}
	}
	return nil
}

func (s *Service) serveRiding(ctx context.Context, _, id string) (bool, error) {
	driver, err := s.config.Tracker.Driver(ctx, id)
	return driver.Record.UnderWay(), err
}

// Locate gives the regions of those of the drivers whom another serves. It claims in the
// background those whom none has heard of, so that they do not hold up the rest of a batch.
func (s *Service) Locate(ctx context.Context, ids []string) (map[string]string, error) {
	abroad, _, err := s.locate(ctx, ids, true)
	return abroad, err
}

// locate also gives a channel that is closed once its last claim is done, or nil if it made none.
func (s *Service) locate(ctx context.Context, ids []string, claim bool) (abroad map[string]string, claimed <-chan struct{}, _ error) {
	f := s.federation()
	if len(f.links) == 0 && !s.config.Machines.Federated() {
		return nil, nil, nil
	}
	found, err := s.move(ctx, movesOf(dispatch.MoveNothing, ids))
	if err != nil {
		return nil, nil, err
	}
	abroad = map[string]string{}
	for _, w := range found {
		switch serving := w.Residence.Serving(); {
		case claim && (serving == "" || w.Residence.ClaimedBy(f.name) && serving == f.name):
			claimed = s.claims.add(w.DriverID, struct{}{})
		case !w.Busy && f.here(serving) != nil:
			abroad[w.DriverID] = serving
		}
	}
	return abroad, claimed, nil
}

func movesOf(kind dispatch.MoveKind, ids []string) []dispatch.Move {
	moves := make([]dispatch.Move, len(ids))
	for i, id := range ids {
		moves[i] = dispatch.Move{Kind: kind, DriverID: id}
	}
	return moves
}

// claim commits claims, shows them to every region that it can reach, and settles those that still stand.
// Of two regions that claim at once, each has committed before it asks, so neither can miss the other.
func (s *Service) claim(ctx context.Context, drivers map[string]struct{}) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	var moves []dispatch.Move
	for id := range drivers {
		moves = append(moves, dispatch.Move{Kind: dispatch.MoveClaim, DriverID: id, Generation: s.generation(id)})
	}
	found, _ := s.move(ctx, moves) // a driver who is missed comes again with the next heartbeat
	var claims arrivals
	for _, w := range found {
		if w.Residence.ClaimedBy(s.Name()) {
			claims.Residents = append(claims.Residents, w.Resident)
		}
	}
	if moves = nil; len(claims.Residents) == 0 {
		return
	}
	asking, stop := context.WithTimeout(ctx, claimTimeout)
	defer stop()
	for _, r := range AskEach(s.Others(), func(region string) ([]dispatch.Resident, error) { return residentsCall.to(asking, s, region, claims) }) {
		moves = append(moves, s.merges(r.Value)...)
	}
	// A driver's merges must commit before the settling, and a chunk that fails stops those after it.
	for _, claim := range claims.Residents {
		moves = append(moves, dispatch.Move{Kind: dispatch.MoveSettle, DriverID: claim.DriverID})
	}
	_, _ = s.move(ctx, moves)
	s.counts.claims.Add(uint64(len(claims.Residents)))
}

// arrivals is residences on their way to another region, with the positions of the drivers who move there.
type arrivals struct {
	Residents []dispatch.Resident `cbor:"1,keyasint,omitempty"`
	Fixes     []positions.Fix     `cbor:"2,keyasint,omitempty"`
}

var residentsCall = peerCall[arrivals, []dispatch.Resident]{"residents"}

// serveResidents answers with the residences as this region now has them.
func (s *Service) serveResidents(ctx context.Context, _ string, a arrivals) (merged []dispatch.Resident, _ error) {
	found, err := s.move(ctx, s.merges(a.Residents))
	if err != nil {
		return nil, err
	}
	for _, w := range found {
		merged = append(merged, w.Resident)
	}
	for i := range a.Fixes {
		a.Fixes[i].TimeMs = 0 // a time would be taken for the phone's
	}
	s.config.Tracker.ReportBatch(ctx, a.Fixes)
	return merged, nil
}

// merges leaves out the residences that an erasure has outdated.
func (s *Service) merges(residents []dispatch.Resident) (moves []dispatch.Move) {
	for _, r := range residents {
		if r.Residence != nil && r.Residence.Generation >= s.generation(r.DriverID) {
			moves = append(moves, dispatch.Move{Kind: dispatch.MoveMerge, DriverID: r.DriverID, Residence: r.Residence})
		}
	}
	return moves
}
