package road

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/hailring/hailring/geo"
)

const (
	maxNameRunes = 100
	// Roads of one name are one street if they lie in touching squares of this size, about a kilometre.
	streetSquareUnits = unitsPerDegree / 100
	// Two streets with dual carriageways cross at four junctions, which are one corner.
	sameCornerM = 100
)

// Name numbers a graph's street names in alphabetical order. 0 is that of the roads with none.
type Name int32

// names are stored apart from the rest of a graph, since an older map has none.
type names struct {
	texts    []string // by Name
	of       []Name   // by segment
	segments groups   // by Name; derived
}

// nameOf falls back on a road's number, such as A4.
func nameOf(tags Tags) string {
	name := strings.Join(strings.Fields(cmp.Or(tags.get("name"), tags.get("ref"))), " ")
	if name == "" {
		return ""
	}
	return strings.ToValidUTF8(fmt.Sprintf("%.*s", maxNameRunes, name), "")
}

func namesOf(segments []stretch) names {
	texts := []string{""}
	for _, s := range segments {
		texts = append(texts, s.way.name)
	}
	slices.Sort(texts)
	texts, of := slices.Clone(slices.Compact(texts)), make([]Name, len(segments))
	for i, s := range segments {
		at, _ := slices.BinarySearch(texts, s.way.name)
		of[i] = Name(at)
	}
	return newNames(texts, of)
}

func newNames(texts []string, of []Name) names {
	return names{texts, of, groupBy(len(texts), len(of), func(s int32) int32 { return int32(of[s]) })}
}

// EncodeNames gives what Encode leaves out: each segment's Name, and then the names, one to a line.
func (g *Graph) EncodeNames() []byte {
	c := codec{writing: true}
	array(&c, &g.names.of, 1)
	return append(c.data, strings.Join(g.names.texts, "\n")...)
}

// DecodeNamed is Decode for a graph with its street names, which may be empty.
func DecodeNamed(graph, streetNames []byte) (*Graph, error) {
	g, err := Decode(graph)
	if err != nil || len(streetNames) == 0 {
		return g, err
	}
	var of []Name
	c := codec{data: streetNames}
	array(&c, &of, 1)
	texts := strings.Split(string(c.data), "\n")
	if c.failed || len(of) != len(g.tail) || !within(of, 0, len(texts)-1) {
		return nil, fmt.Errorf("%w: its street names are not well formed", ErrDamaged)
	}
	g.names = newNames(texts, of)
	return g, nil
}

// Names lists the street names by Name. Do not change the slice.
func (g *Graph) Names() []string { return g.names.texts }

// Address is a point on a street.
type Address struct {
	Point geo.Point
	// Cross is a street that meets it there or close by, or 0.
	Street, Cross Name
}

// Middles has the middle of each street with a name. Many towns have a High Street.
func (g *Graph) Middles(name Name) (middles []Address) {
	type square [2]int32
	squareOf := func(s int32) square {
		return square{g.lat[g.firstNode[s]] / streetSquareUnits, g.lng[g.firstNode[s]] / streetSquareUnits}
	}
	unseen := map[square][]int32{}
	for _, s := range g.names.segments.of(int32(name)) {
		unseen[squareOf(s)] = append(unseen[squareOf(s)], s)
	}
	for _, first := range g.names.segments.of(int32(name)) {
		var street []int32
		for next := []square{squareOf(first)}; len(next) > 0; next = next[1:] {
			if at := next[0]; unseen[at] != nil {
				street = append(street, unseen[at]...)
				delete(unseen, at)
				for i := range int32(9) {
					next = append(next, square{at[0] + i/3 - 1, at[1] + i%3 - 1})
				}
			}
		}
		if street != nil {
			middles = append(middles, g.middleOf(street))
		}
	}
	return middles
}

// middleOf is halfway along the segment that is nearest to the mean of them all.
func (g *Graph) middleOf(street []int32) Address {
	halfway := func(s int32) geo.Point { return g.PointAt(g.firstEdge[s], g.LengthM(g.firstEdge[s])/2) }
	var mean geo.Point
	for _, s := range street {
		p := halfway(s)
		mean.Lat, mean.Lng = mean.Lat+p.Lat/float64(len(street)), mean.Lng+p.Lng/float64(len(street))
	}
	s := slices.MinFunc(street, func(a, b int32) int {
		return cmp.Compare(geo.DistanceM(halfway(a), mean), geo.DistanceM(halfway(b), mean))
	})
	return Address{halfway(s), g.names.of[s], g.crossing(s, g.tail[s], g.head[s])}
}

// crossing is the first other name that meets a segment at some junctions.
func (g *Graph) crossing(s int32, junctions ...int32) Name {
	for _, junction := range junctions {
		for name := range g.namesAt(junction) {
			if name != g.names.of[s] {
				return name
			}
		}
	}
	return 0
}

// namesAt yields the names of a junction's roads, with repeats.
func (g *Graph) namesAt(junction int32) iter.Seq[Name] {
	return func(yield func(Name) bool) {
		for _, state := range slices.Concat(g.leaving.of(junction), g.arriving.of(junction)) {
			if name := g.names.of[g.segment[g.edgeOf(state)]]; name != 0 && !yield(name) {
				return
			}
		}
	}
}

// Corners lists where the streets of a name meet others that are wanted.
func (g *Graph) Corners(name Name, wanted func(Name) bool) (corners []Address) {
	found := map[Name][]geo.Point{}
	for _, s := range g.names.segments.of(int32(name)) {
		for _, end := range [2][2]int32{{g.tail[s], g.firstNode[s]}, {g.head[s], g.firstNode[s+1] - 1}} {
			at := node{g.lat[end[1]], g.lng[end[1]]}.point()
			for cross := range g.namesAt(end[0]) {
				if cross != name && wanted(cross) && !slices.ContainsFunc(found[cross], func(p geo.Point) bool { return geo.DistanceM(p, at) < sameCornerM }) {
					found[cross], corners = append(found[cross], at), append(corners, Address{at, name, cross})
				}
			}
		}
	}
	return corners
}

// AddressNear is the nearest point of a named street above ground, if one is within a distance.
func (g *Graph) AddressNear(p geo.Point, withinM float64) (Address, bool) {
	best := foot{distanceM: math.Inf(1)}
	for f := range g.feet(p, withinM) {
		if g.names.of[f.segment] != 0 && g.flags[f.segment]&tunnel == 0 && f.distanceM < best.distanceM {
			best = f
		}
	}
	if best.distanceM > withinM {
		return Address{}, false
	}
	at, nearer, farther := g.position(best), g.tail[best.segment], g.head[best.segment]
	if at.OffsetM > g.LengthM(at.Edge)/2 {
		nearer, farther = farther, nearer
	}
	return Address{at.Point, g.names.of[best.segment], g.crossing(best.segment, nearer, farther)}, true
}
