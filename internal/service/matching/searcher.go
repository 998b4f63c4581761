package matching

import (
	"math"
	"slices"
	"strings"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
)

const (
	// marginM widens each search, so that one which finds every driver in its
	// circle also answers for every place within this distance.
	marginM = 5000
	// maxFound bounds one search. It is past the drivers that a trip can exclude
	// plus those that a round can take.
	maxFound = 1000
)

// searchFunc finds drivers. It returns false once the round has run out of time.
type searchFunc = func(q positions.Query) (found []positions.Neighbor, ok bool)

// searcher gathers the drivers round many places with few searches.
type searcher struct {
	search searchFunc
	reachM float64
	// demand is how many drivers the places may use up between them. The first
	// search in an area asks for that many more, since neighbours compete.
	demand   int
	skip     func(positions.Neighbor) bool
	searched map[filter][]searchedArea
	seen     map[string]bool
	found    []positions.Neighbor
}

// filter is the comparable part of a query.
type filter struct {
	seats    int
	requires string
	sharing  positions.Sharing
}

func filterOf(q positions.Query) filter {
	return filter{q.Seats, strings.Join(q.Requires, "\x00"), q.Sharing}
}

type searchedArea struct {
	center   geo.Point
	complete bool
	radiusM  float64 // within which every driver was found
}

func newSearcher(search searchFunc, reachM float64, demand int, skip func(positions.Neighbor) bool) *searcher {
	return &searcher{search: search, reachM: reachM, demand: demand, skip: skip, searched: map[filter][]searchedArea{}, seen: map[string]bool{}}
}

// findNearest adds the q.Limit nearest drivers who are not skipped, and reports whether it had the time.
// enoughM is the distance within which it found all that it wanted, or 0.
func (s *searcher) findNearest(q positions.Query) (enoughM float64, ok bool) {
	key := filterOf(q)
	near := func(v searchedArea) bool { return geo.DistanceM(v.center, q.Center) <= marginM }
	if slices.ContainsFunc(s.searched[key], func(v searchedArea) bool { return v.complete && near(v) }) {
		return 0, true
	}
	wanted, first := q.Limit, !slices.ContainsFunc(s.searched[key], near)
	if first {
		q.Limit += s.demand
	}
	for q.RadiusM = s.reachM + marginM; ; q.Limit *= 8 {
		q.Limit = min(q.Limit, maxFound)
		found, ok := s.search(q)
		if !ok {
			return 0, false
		}
		if usable, complete := s.add(found), len(found) < q.Limit; complete || 2*usable >= wanted || q.Limit == maxFound {
			if !complete && 2*usable >= max(wanted, q.Limit) {
				enoughM = found[len(found)-1].DistanceM
			}
			if complete {
				s.searched[key] = append(s.searched[key], searchedArea{q.Center, true, q.RadiusM})
			} else if first || q.Limit == maxFound {
				s.searched[key] = append(s.searched[key], searchedArea{q.Center, false, found[len(found)-1].DistanceM})
			}
			return enoughM, true
		}
	}
}

// findWithin is findNearest for drivers who are of no use beyond radiusM.
func (s *searcher) findWithin(q positions.Query, radiusM float64) bool {
	q.RadiusM = radiusM
	found, ok := s.search(q)
	s.add(found)
	return ok
}

// covers reports whether every driver within radiusM of the query's center has been found.
func (s *searcher) covers(q positions.Query, radiusM float64) bool {
	return slices.ContainsFunc(s.searched[filterOf(q)], func(v searchedArea) bool {
		return geo.DistanceM(v.center, q.Center)+radiusM <= v.radiusM
	})
}

func (s *searcher) add(found []positions.Neighbor) (usable int) {
	for _, n := range found {
		if s.skip(n) {
			continue
		}
		if !n.Paused && !n.Unreliable { // a crowd of these must not hide a better driver
			usable++
		}
		if !s.seen[n.ID] {
			s.seen[n.ID], s.found = true, append(s.found, n)
		}
	}
	return usable
}

// square names a patch of the map, at most sideM across.
type square struct{ row, column int }

func squareOf(p geo.Point, sideM float64) square {
	degrees := sideM / geo.EarthRadiusM * 180 / math.Pi
	return square{int(math.Floor(p.Lat / degrees)), int(math.Floor(p.Lng / degrees))}
}
