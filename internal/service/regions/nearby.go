package regions

import (
	"cmp"
	"context"
	"slices"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
)

var nearbyCall = peerCall[positions.Query, positions.Answer]{"nearby"}

func (s *Service) serveNearby(ctx context.Context, _ string, q positions.Query) (positions.Answer, error) {
	return s.config.Tracker.Nearby(ctx, q)
}

// Nearby is the tracker's, with the drivers of each region that could have a nearer one. If
// such a region cannot be read, the answer is partial.
func (s *Service) Nearby(ctx context.Context, q positions.Query) (positions.Answer, error) {
	all, err := s.config.Tracker.Nearby(ctx, q)
	f := s.federation()
	if err != nil || len(f.links) == 0 {
		return all, err
	}
	if len(all.Drivers) == q.Limit {
		q.RadiusM = all.Drivers[q.Limit-1].DistanceM
	}
	for _, r := range AskEach(f.within(q.Center, q.RadiusM), func(region string) (positions.Answer, error) {
		return Promptly(ctx, s, region, func(ctx context.Context) (positions.Answer, error) { return nearbyCall.to(ctx, s, region, q) })
	}) {
		all.Drivers, all.Partial = append(all.Drivers, r.Value.Drivers...), all.Partial || r.Value.Partial || r.Err != nil
	}
	slices.SortFunc(all.Drivers, func(a, b positions.Neighbor) int {
		return cmp.Or(cmp.Compare(a.DistanceM, b.DistanceM), cmp.Compare(a.ID, b.ID))
	})
	seen := map[string]bool{} // both sides may show a driver who is being handed over
	all.Drivers = slices.DeleteFunc(all.Drivers, func(n positions.Neighbor) bool {
		defer func() { seen[n.ID] = true }()
		return seen[n.ID]
	})
	all.Drivers = all.Drivers[:min(len(all.Drivers), q.Limit)]
	return all, nil
}

// Missing names the regions within a distance of a point that cannot be read. It fails if the point's own is one.
func (s *Service) Missing(p geo.Point, withinM float64) (regions []string, _ error) {
	f := s.federation()
	for _, region := range f.within(p, withinM) {
		switch seen := f.link(region).survey(); {
		case seen.prompt():
		case region == f.atlas.regionAt(p, f.name):
			return nil, Unreachable(region, cmp.Or(seen.problem, tooSlow))
		default:
			regions = append(regions, region)
		}
	}
	return regions, nil
}
