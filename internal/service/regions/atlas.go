package regions

import (
	"log/slog"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

// atlas gives every point on Earth to one region. It is immutable.
type atlas struct {
	digest   uint64       // of the names and areas; regions with the same one agree
	areas    *fence.Layer // with a fence for each region, by name
	outlines map[string]*fence.Outline
}

// of gives the regions' atlas, which is the same one if no area has changed.
func (a *atlas) of(regions []catalog.Region, log *slog.Logger) *atlas {
	digest := xxhash.New()
	for _, r := range regions {
		_, _ = digest.WriteString(r.Name + "\x00") // never fails
		_, _ = digest.Write(r.Area)
	}
	if digest.Sum64() == a.digest {
		return a
	}
	next := &atlas{digest: digest.Sum64(), outlines: map[string]*fence.Outline{}}
	var all []fence.Fence
	for _, r := range regions {
		area, err := fencefile.Decode(r.Area)
		if err != nil {
			log.Error("a region's area cannot be read: PUT it again", "region", r.Name, "error", err)
		}
		all, next.outlines[r.Name] = append(all, area...), fence.NewOutline(area)
	}
	next.areas = fence.NewLayer(all)
	return next
}

// holder names the smallest area that holds p, or "". It does not allocate.
func (a *atlas) holder(p geo.Point) string {
	if area := a.areas.Smallest(p); area != nil {
		return area.ID
	}
	return ""
}

// regionAt is the holder, or else the region with the nearest area. Until own has an area, it has all that is left.
func (a *atlas) regionAt(p geo.Point, own string) string {
	if holder := a.holder(p); holder != "" {
		return holder
	}
	nearest, nearestM := own, math.Inf(1)
	if a.outlines[own] != nil {
		for _, area := range a.areas.Fences() {
			if m := a.outlines[area.ID].DistanceM(p); m < nearestM {
				nearest, nearestM = area.ID, m
			}
		}
	}
	return nearest
}

// reachM is a lower bound on how far p is from any point of a region, given the region that p is in.
func (a *atlas) reachM(p geo.Point, in, region string) float64 {
	switch {
	case region == in:
		return 0
	case a.outlines[region] == nil:
		return a.outlines[in].DistanceM(p)
	case a.outlines[in] == nil:
		return a.outlines[region].DistanceM(p)
	}
	theirsM := a.outlines[region].DistanceM(p)
	// A gap between two areas is split down its middle, and an area inside another ends at its own outline.
	oursM := a.outlines[in].DistanceM(p)
	switch {
	case a.holder(p) == "":
		return (theirsM - oursM) / 2
	case a.holds(region, p):
		return min(theirsM, oursM)
	}
	return min(theirsM, max(oursM, theirsM/2))
}

func (a *atlas) holds(region string, p geo.Point) bool {
	for _, area := range a.areas.All(p) {
		if area.ID == region {
			return true
		}
	}
	return false
}

// CheckPoint gives Elsewhere for a point that another region serves.
func (s *Service) CheckPoint(p geo.Point) error {
	f := s.federation()
	if len(f.links) == 0 {
		return nil
	}
	return f.here(f.atlas.regionAt(p, f.name))
}
