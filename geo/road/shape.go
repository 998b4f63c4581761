package road

import (
	"math"

	"github.com/hailring/hailring/geo"
)

const (
	unitsPerDegree = 1e7 // OpenStreetMap's precision
	halfTurn       = 180 * unitsPerDegree
	metresPerUnit  = geo.EarthRadiusM * math.Pi / 180 / unitsPerDegree
)

// node is a point of a shape.
type node struct{ lat, lng int32 }

func nodeAt(p geo.Point) node {
	return node{int32(math.Round(p.Lat * unitsPerDegree)), int32(math.Round(p.Lng * unitsPerDegree))}
}

func (n node) point() geo.Point {
	return geo.Point{Lat: float64(n.lat) / unitsPerDegree, Lng: float64(n.lng) / unitsPerDegree}
}

// toward is the node a share of the way to another.
func (n node) toward(to node, share float64) node {
	north, east := float64(to.lat)-float64(n.lat), wrap(float64(to.lng)-float64(n.lng))
	return node{int32(math.Round(float64(n.lat) + share*north)), int32(math.Round(wrap(float64(n.lng) + share*east)))}
}

// wrap brings a longitude, or a difference of two, back across the antimeridian.
func wrap(lng float64) float64 {
	if math.Abs(lng) > halfTurn {
		return lng - math.Copysign(2*halfTurn, lng)
	}
	return lng
}

// distanceM is for neighbouring nodes. Up to 10 km it is within a centimetre of the great circle, and costs far less.
func (n node) distanceM(to node) float64 {
	north, east := float64(to.lat)-float64(n.lat), wrap(float64(to.lng)-float64(n.lng))
	east *= math.Cos((float64(n.lat) + north/2) * (math.Pi / 180 / unitsPerDegree))
	return metresPerUnit * math.Sqrt(north*north+east*east)
}

// headingDeg is clockwise from north.
func (n node) headingDeg(to node) float64 {
	east, north := planeAt(n.point()).project(to)
	return math.Mod(math.Atan2(east, north)*180/math.Pi+360, 360)
}

// turnDeg is the change from one heading to another, from -180 to 180. Right is positive.
func turnDeg(from, to float64) float64 { return math.Remainder(to-from, 360) }

// plane is a flat map, in metres, of the few kilometres around its origin.
type plane struct{ lat, lng, eastPerUnit float64 }

func planeAt(origin geo.Point) plane {
	return plane{origin.Lat * unitsPerDegree, origin.Lng * unitsPerDegree, metresPerUnit * math.Cos(origin.Lat*math.Pi/180)}
}

func (p plane) project(n node) (east, north float64) {
	return wrap(float64(n.lng)-p.lng) * p.eastPerUnit, (float64(n.lat) - p.lat) * metresPerUnit
}

// nodes is how many nodes an edge has: at least its two ends.
func (g *Graph) nodes(e Edge) int {
	s := g.segment[e]
	return int(g.firstNode[s+1] - g.firstNode[s])
}

// node counts in driving order.
func (g *Graph) node(e Edge, i int) node {
	if g.reversed(e) {
		i = g.nodes(e) - 1 - i
	}
	i += int(g.firstNode[g.segment[e]])
	return node{g.lat[i], g.lng[i]}
}

// headingDeg is that of an edge from its node i to the next.
func (g *Graph) headingDeg(e Edge, i int) float64 { return g.node(e, i).headingDeg(g.node(e, i+1)) }

// Points is an edge's shape, in driving order.
func (g *Graph) Points(e Edge) []geo.Point {
	points := make([]geo.Point, g.nodes(e))
	for i := range points {
		points[i] = g.node(e, i).point()
	}
	return points
}

// PointAt is the point a distance along an edge, or the nearer end.
func (g *Graph) PointAt(e Edge, offsetM float64) geo.Point {
	piece, share := g.pieceAt(e, offsetM)
	return g.node(e, piece).toward(g.node(e, piece+1), share).point()
}

// HeadingAt is an edge's heading a distance along it, in degrees clockwise from north.
func (g *Graph) HeadingAt(e Edge, offsetM float64) float64 {
	piece, _ := g.pieceAt(e, offsetM)
	return g.headingDeg(e, piece)
}

// pieceAt is the node before an offset, and the share of the way to the next.
func (g *Graph) pieceAt(e Edge, offsetM float64) (piece int, share float64) {
	pieces := g.nodes(e) - 1
	if offsetM <= 0 {
		return 0, 0
	}
	for ; piece < pieces && offsetM < g.LengthM(e); piece++ {
		lengthM := g.node(e, piece).distanceM(g.node(e, piece+1))
		if offsetM < lengthM {
			return piece, offsetM / lengthM
		}
		offsetM -= lengthM
	}
	return pieces - 1, 1
}

// appendSpan adds the nodes that lie within a span, and repeats no point.
func (g *Graph) appendSpan(points []geo.Point, s Span) []geo.Point {
	whole, offsetM := s.FromM == 0 && s.ToM == g.LengthM(s.Edge), 0.0
	for i := range g.nodes(s.Edge) {
		n := g.node(s.Edge, i)
		if !whole && i > 0 {
			offsetM = min(offsetM+g.node(s.Edge, i-1).distanceM(n), g.LengthM(s.Edge))
		}
		if i == g.nodes(s.Edge)-1 {
			offsetM = g.LengthM(s.Edge)
		}
		if p := n.point(); offsetM >= s.FromM && offsetM <= s.ToM && p != points[len(points)-1] {
			points = append(points, p)
		}
	}
	return points
}

// foot is the point of a segment that is nearest to a plane's origin.
type foot struct {
	segment   int32
	piece     int     // it lies between this node of the shape and the next
	share     float64 // of that piece
	distanceM float64
}

func (g *Graph) foot(p plane, segment int32) foot {
	best, first := foot{segment: segment, distanceM: math.Inf(1)}, g.firstNode[segment]
	x, y := p.project(node{g.lat[first], g.lng[first]})
	for i := first + 1; i < g.firstNode[segment+1]; i++ {
		nextX, nextY := p.project(node{g.lat[i], g.lng[i]})
		dx, dy, share := nextX-x, nextY-y, 0.0
		if along := -(x*dx + y*dy); along > 0 {
			share = min(along/(dx*dx+dy*dy), 1)
		}
		x, y = x+share*dx, y+share*dy
		if squared := x*x + y*y; squared < best.distanceM {
			best.piece, best.share, best.distanceM = int(i-first-1), share, squared
		}
		x, y = nextX, nextY
	}
	best.distanceM = math.Sqrt(best.distanceM)
	return best
}

// position places a foot on its segment's first edge.
func (g *Graph) position(f foot) Position {
	e := g.firstEdge[f.segment]
	a, b := g.node(e, f.piece), g.node(e, f.piece+1)
	at := Position{Edge: e, Point: a.toward(b, f.share).point(), DistanceM: f.distanceM, HeadingDeg: a.headingDeg(b)}
	for i := range f.piece {
		at.OffsetM += g.node(e, i).distanceM(g.node(e, i+1))
	}
	at.OffsetM = min(at.OffsetM+f.share*a.distanceM(b), g.LengthM(e))
	return at
}

// turnedRound is the same position on the opposite edge.
func (g *Graph) turnedRound(at Position) Position {
	at.Edge, at.OffsetM, at.HeadingDeg = g.Opposite(at.Edge), g.LengthM(at.Edge)-at.OffsetM, math.Mod(at.HeadingDeg+180, 360)
	return at
}
