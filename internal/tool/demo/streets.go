package demo

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/town"
)

const (
	gridReachM    = 11_000 // from the middle
	uptownBearing = 29
	seamM         = 330 // the longest street that joins two grids
)

var middle = geo.Point{Lat: 40.75, Lng: -73.98}

// crossings are the two ends of each bridge or tunnel.
var crossings = [][]geo.Point{
	outline(40.7105, -74.0020, 40.7000, -73.9905),
	outline(40.7175, -73.9830, 40.7105, -73.9630),
	outline(40.7605, -73.9640, 40.7515, -73.9430),
	outline(40.8060, -73.9360, 40.8100, -73.9280),
	outline(40.7245, -74.0075, 40.7290, -74.0380),
	outline(40.7590, -73.9990, 40.7660, -74.0230),
}

// quarter is a part of the city with a grid at an angle of its own.
type quarter struct {
	shore                    string // quarters on one shore are joined where they meet
	holds                    func(geo.Point) bool
	bearing, avenueM, blockM float64
}

var trees = strings.Fields(`Alder Ash Aspen Beech Birch Cedar Cherry Chestnut Cypress Elm Fir Hawthorn Hazel Hemlock Hickory Holly Juniper
	Larch Laurel Linden Locust Magnolia Maple Mulberry Myrtle Oak Olive Orchard Pine Poplar Rowan Spruce Sycamore Walnut Willow`)

// name is that of an avenue, on axis 0, or of a street. Uptown's are numbered, and the rest are named after trees.
func (q *quarter) name(axis, line int) string {
	kind, number := [2]string{" Avenue", " Street"}[axis], [2]int{5 - line, 38 + line}[axis]
	if q.bearing != uptownBearing || number < 1 {
		return trees[(line%len(trees)+len(trees))%len(trees)] + kind
	}
	if last := number % 10; last > 0 && last < 4 && number/10%10 != 1 {
		return strconv.Itoa(number) + [...]string{"st", "nd", "rd"}[last-1] + kind
	}
	return strconv.Itoa(number) + "th" + kind
}

type corner struct {
	id int64
	geo.Point
	quarter *quarter
}

// streetPlan writes an OpenStreetMap file.
type streetPlan struct {
	town.File
	lastID int64
	rim    []corner // those that lack a neighbour
	all    []corner
}

// sketchedStreets is a street map for the sketch of New York.
func sketchedStreets() []byte {
	onIsland, downtown := inside(manhattan), inside(lowerManhattan)
	unbuilt := fence.NewLayer([]fence.Fence{area("1", "", centralPark), area("2", "", prospectPark), area("3", "", libertyPark)})
	var plan streetPlan
	for _, q := range []quarter{
		{"island", func(p geo.Point) bool { return onIsland(p) && !downtown(p) }, uptownBearing, 260, 110},
		{"island", func(p geo.Point) bool { return onIsland(p) && downtown(p) }, 14, 190, 130},
		{"west", inside(newJersey), 15, 340, 190},
		{"north", inside(bronx), 20, 340, 190},
		{"east", inside(queens), 35, 330, 170},
		{"east", inside(northBrooklyn), -24, 310, 170},
		{"east", inside(southBrooklyn), 22, 330, 170},
	} {
		plan.addGrid(&q, unbuilt)
	}
	for _, c := range plan.rim {
		across := nearest(plan.rim, c.Point, func(o corner) bool { return o.quarter != c.quarter && o.quarter.shore == c.quarter.shore })
		if across.id > c.id && geo.DistanceM(c.Point, across.Point) < seamM {
			plan.addStreet(c, across, road.Tags{{"highway", "tertiary"}})
		}
	}
	for _, ends := range crossings {
		anyCorner := func(corner) bool { return true }
		plan.addStreet(nearest(plan.all, ends[0], anyCorner), nearest(plan.all, ends[1], anyCorner), road.Tags{{"highway", "trunk"}, {"bridge", "yes"}})
	}
	return plan.Bytes()
}

func nearest(corners []corner, to geo.Point, wanted func(corner) bool) (best corner) {
	bestM := math.Inf(1)
	for _, c := range corners {
		if wanted(c) && geo.DistanceM(c.Point, to) < bestM {
			best, bestM = c, geo.DistanceM(c.Point, to)
		}
	}
	return best
}

func (s *streetPlan) addGrid(q *quarter, unbuilt *fence.Layer) {
	sin, cos := math.Sincos(q.bearing * math.Pi / 180)
	eastM := geo.MetresPerDegree * math.Cos(middle.Lat*math.Pi/180)
	corners := map[[2]int]corner{}
	var cells [][2]int
	for avenue := -int(gridReachM / q.avenueM); avenue <= int(gridReachM/q.avenueM); avenue++ {
		for street := -int(gridReachM / q.blockM); street <= int(gridReachM/q.blockM); street++ {
			along, across := float64(street)*q.blockM, float64(avenue)*q.avenueM
			p := geo.Point{Lat: middle.Lat + (along*cos-across*sin)/geo.MetresPerDegree, Lng: middle.Lng + (along*sin+across*cos)/eastM}
			if math.Hypot(along, across) < gridReachM && q.holds(p) && unbuilt.Smallest(p) == nil {
				s.lastID++
				s.AddNode(s.lastID, p, nil)
				corners[[2]int{avenue, street}], cells = corner{s.lastID, p, q}, append(cells, [2]int{avenue, street})
			}
		}
	}
	onRim := func(at [2]int) bool {
		return slices.ContainsFunc([][2]int{{1, 0}, {-1, 0}, {0, 1}, {0, -1}}, func(d [2]int) bool { return corners[[2]int{at[0] + d[0], at[1] + d[1]}].id == 0 })
	}
	for _, at := range cells {
		if s.all = append(s.all, corners[at]); onRim(at) {
			s.rim = append(s.rim, corners[at])
		}
		for axis, line := range at {
			next := at
			if next[1-axis]++; corners[next].id == 0 {
				continue
			}
			tags := road.Tags{{"highway", "secondary"}}
			if line%[2]int{3, 8}[axis] != 0 {
				tags = road.Tags{{"highway", [2]string{"tertiary", "residential"}[axis]}}
				if !onRim(at) && !onRim(next) {
					tags = append(tags, [2]string{"oneway", [2]string{"yes", "-1"}[line&1]})
				}
			}
			s.addStreet(corners[at], corners[next], append(tags, [2]string{"name", q.name(axis, line)}))
		}
	}
}

func (s *streetPlan) addStreet(from, to corner, tags road.Tags) {
	s.lastID++
	s.AddWay(s.lastID, []int64{from.id, to.id}, tags)
}
