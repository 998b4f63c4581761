package road_test

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
	"github.com/hailring/hailring/internal/test/testkit"
)

// privateMs is what the reference charges for entering a private road: more than any drive.
const privateMs = 1e10

// label is a car at the start of an edge, with the edge that it came by.
type label struct {
	before, edge road.Edge
	ms           float64
}

type queue []label

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].ms < q[j].ms }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(l any)        { *q = append(*q, l.(label)) }
func (q *queue) Pop() (l any)      { l, *q = (*q)[len(*q)-1], (*q)[:len(*q)-1]; return l }

// dijkstra is the reference: the least time between two positions, or -1. It takes no three ways in a row that are banned.
func dijkstra(m *road.Metric, from, to road.Position, banned map[[3]int64]bool) float64 {
	g := m.Graph()
	ms := func(e road.Edge, metres float64) float64 {
		return float64(g.DefaultMs(e)) * float64(m.Factor(e)) * metres / g.LengthM(e)
	}
	if from.Edge == to.Edge && to.OffsetM >= from.OffsetM-5 {
		return ms(from.Edge, max(0, to.OffsetM-from.OffsetM))
	}
	settled := map[[2]road.Edge]bool{}
	for q := (&queue{{road.NoEdge, from.Edge, -ms(from.Edge, from.OffsetM)}}); q.Len() > 0; {
		l := heap.Pop(q).(label)
		if l.edge == to.Edge && l.before != road.NoEdge {
			return math.Mod(l.ms+ms(to.Edge, to.OffsetM), privateMs)
		}
		if settled[[2]road.Edge{l.before, l.edge}] {
			continue
		}
		settled[[2]road.Edge{l.before, l.edge}] = true
		for next, turnMs := range g.Turns(l.edge) {
			if l.before != road.NoEdge && banned[[3]int64{g.Way(l.before), g.Way(l.edge), g.Way(next)}] && next != g.Opposite(l.edge) && l.edge != g.Opposite(l.before) {
				continue
			}
			arrival := l.ms + ms(l.edge, g.LengthM(l.edge)) + float64(turnMs)*float64(m.Factor(l.edge))
			if g.Private(next) && !g.Private(l.edge) {
				arrival += privateMs
			}
			heap.Push(q, label{l.edge, next, arrival})
		}
	}
	return -1
}

func randomSpeeds(random *rand.Rand, g *road.Graph) *road.Metric {
	factors := make([]float32, g.Edges())
	for e := range factors {
		factors[e] = 0.5 + 3*random.Float32()
	}
	return g.Customize(factors)
}

func randomPosition(random *rand.Rand, g *road.Graph) road.Position {
	e := road.Edge(random.IntN(g.Edges()))
	return positionOn(random, g, e)
}

func positionOn(random *rand.Rand, g *road.Graph, e road.Edge) road.Position {
	offsetM := random.Float64() * g.LengthM(e)
	return road.Position{Edge: e, OffsetM: offsetM, Point: g.PointAt(e, offsetM)}
}

// checkRoute checks that a route's spans join, and that they and its points add up to its leg.
func checkRoute(t *testing.T, m *road.Metric, r road.Route) {
	t.Helper()
	g, ms, spansM, pointsM := m.Graph(), 0.0, 0.0, 0.0
	for i, s := range r.Spans {
		ms, spansM = ms+s.DefaultMs*float64(m.Factor(s.Edge)), spansM+s.ToM-s.FromM
		if i > 0 && g.PointAt(r.Spans[i-1].Edge, r.Spans[i-1].ToM) != g.PointAt(s.Edge, s.FromM) {
			t.Fatalf("span %d does not start where the last ended: %+v", i, r.Spans)
		}
	}
	for i := 1; i < len(r.Points); i++ {
		pointsM += geo.DistanceM(r.Points[i-1], r.Points[i])
	}
	slack := float64(len(r.Spans) + 1)
	if math.Abs(ms-float64(r.TimeMs)) > slack || math.Abs(spansM-r.DistanceM) > 0.2 || r.DistanceM > 0 && math.Abs(pointsM-r.DistanceM) > slack/10 {
		t.Fatalf("the leg is %+v, but its spans take %.0f ms and %.1f m, and its points %.1f m", r.Leg, ms, spansM, pointsM)
	}
}

func compareWithDijkstra(t *testing.T, random *rand.Rand, g *road.Graph, banned map[[3]int64]bool, pairs int) (found int) {
	t.Helper()
	m := randomSpeeds(random, g)
	for i := range pairs {
		from, to := randomPosition(random, g), randomPosition(random, g)
		if i%5 == 0 {
			to = positionOn(random, g, max(from.Edge-road.Edge(i%2), 0))
		}
		want := dijkstra(m, from, to, banned)
		r, ok := m.Route(g.Place(from), g.Place(to))
		if leg := m.Leg(g.Place(from), g.Place(to)); leg != r.Leg || ok != leg.Found() {
			t.Fatalf("the leg is %+v, and the route's is %+v", leg, r.Leg)
		}
		turnsRound := false
		for i, s := range r.Spans {
			uTurn := func(i int) bool { return i > 0 && r.Spans[i].Edge == g.Opposite(r.Spans[i-1].Edge) }
			turnsRound = turnsRound || uTurn(i)
			if i > 1 && !uTurn(i) && !uTurn(i-1) && banned[[3]int64{g.Way(r.Spans[i-2].Edge), g.Way(r.Spans[i-1].Edge), g.Way(s.Edge)}] {
				t.Fatalf("the route takes a banned turn onto way %d", g.Way(s.Edge))
			}
		}
		// The reference does not know that a car may turn round where a restriction via ways leaves it no way on.
		if excused := banned != nil && turnsRound; ok != (want >= 0) && !excused || !excused && math.Abs(want-float64(r.TimeMs)) > float64(len(r.Spans)+1) {
			t.Fatalf("from %+v to %+v takes %d ms, and %.0f by Dijkstra", from, to, r.TimeMs, want)
		}
		if ok {
			checkRoute(t, m, r)
			found++
		}
	}
	return found
}

// tangle is a map with no plan: loops, parallel roads, islands, private roads and, if asked, restrictions via ways.
func tangle(t *testing.T, random *rand.Rand, restricted bool) (g *road.Graph, banned map[[3]int64]bool) {
	var b road.Builder
	junctions := 2 + random.Int64N(25)
	ends := make([][2]int64, 1+random.Int64N(3*junctions))
	for id := range junctions + int64(len(ends)) {
		b.AddNode(id, geo.Point{Lat: 50 + random.Float64()/100, Lng: 8 + random.Float64()/100}, nil)
	}
	for way := range ends {
		ends[way] = [2]int64{random.Int64N(junctions), random.Int64N(junctions)}
		b.AddWay(int64(way), []int64{ends[way][0], junctions + int64(way), ends[way][1]}, road.Tags{
			{"highway", []string{"residential", "primary", "service", "motorway"}[random.IntN(4)]},
			{"oneway", []string{"no", "no", "yes", "-1"}[random.IntN(4)]},
			{"access", []string{"private", "yes"}[min(random.IntN(8), 1)]},
		})
	}
	if restricted {
		banned = map[[3]int64]bool{}
		for range 50 * len(ends) {
			from, via, to := random.IntN(len(ends)), random.IntN(len(ends)), random.IntN(len(ends))
			joints := []int64{ends[from][0], ends[from][1], ends[via][1], ends[to][1]}
			if slices.Sort(joints); ends[from][1] == ends[via][0] && ends[via][1] == ends[to][0] && len(slices.Compact(joints)) == 4 {
				banned[[3]int64{int64(from), int64(via), int64(to)}] = true
				b.AddRelation([]road.Member{{"from", int64(from), true}, {"via", int64(via), true}, {"to", int64(to), true}},
					road.Tags{{"type", "restriction"}, {"restriction", "no_left_turn"}})
			}
		}
	}
	return testkit.Must(b.Build())(t), banned
}

func TestRoutesAreDijkstrasOnTangles(t *testing.T) {
	found, bans := 0, 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		g, banned := tangle(t, random, seed%2 == 0)
		found, bans = found+compareWithDijkstra(t, random, g, banned, 30), bans+len(banned)
	}
	if found < 2000 || bans < 100 {
		t.Errorf("only %d routes were found, with %d bans", found, bans)
	}
}

var centre = geo.Point{Lat: 41.15, Lng: -8.61}

func TestRoutesAreDijkstrasInATown(t *testing.T) {
	g := town.Plan{Centre: centre, Blocks: 24, Seed: 1}.Graph()
	if found := compareWithDijkstra(t, rand.New(rand.NewPCG(1, 2)), g, nil, 50); found < 35 {
		t.Errorf("only %d routes were found", found)
	}
}

func TestRoutesAreDijkstrasInMonaco(t *testing.T) {
	g := testkit.Must(osmfile.Open(testkit.RealData(t, "roads/monaco.osm.pbf"), nil))(t)
	if found := compareWithDijkstra(t, rand.New(rand.NewPCG(1, 3)), g, nil, 50); found < 35 {
		t.Errorf("only %d routes were found", found)
	}
}

// A snapped place may be left and reached in either direction, or by any road of a junction.
func TestMatrixHasEveryLegBetweenSnappedPlaces(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 4))
		g, _ := tangle(t, random, true)
		m := randomSpeeds(random, g)
		places := make([]road.Place, 16)
		for i := range places {
			at := randomPosition(random, g)
			if places[i] = g.Place(at); i%3 > 0 {
				places[i], _ = g.Snap(g.PointAt(at.Edge, at.OffsetM*float64(i%3-1)), 1)
			}
		}
		from, to := places[:1+seed%15], places[seed%7:]
		for i, leg := range m.Matrix(from, to) {
			r, ok := m.Route(from[i/len(to)], to[i%len(to)])
			if leg != r.Leg {
				t.Fatalf("seed %d: cell %d is %+v, and its route %+v", seed, i, leg, r.Leg)
			}
			if ok {
				checkRoute(t, m, r)
			}
		}
	}
}

func TestNearIsEveryEdgeWithinTheDistance(t *testing.T) {
	g, random := town.Plan{Centre: centre, Blocks: 8, Seed: 2}.Graph(), rand.New(rand.NewPCG(1, 5))
	for range 10 {
		p := geo.Point{Lat: centre.Lat + (random.Float64()-0.5)/80, Lng: centre.Lng + (random.Float64()-0.5)/80}
		near := map[road.Edge]road.Position{}
		for _, at := range g.Near(p, 150) {
			near[at.Edge] = at
		}
		if g.Covers(p, 150) != (len(near) > 0) {
			t.Errorf("%v has %d edges near, and Covers disagrees", p, len(near))
		}
		for e := range road.Edge(g.Edges()) {
			wantM := math.Inf(1)
			for offsetM := 0.0; offsetM < g.LengthM(e)+4; offsetM += 4 {
				wantM = min(wantM, geo.DistanceM(p, g.PointAt(e, offsetM)))
			}
			at, ok := near[e]
			if !ok && wantM < 149 || ok && (math.Abs(at.DistanceM-wantM) > 2 || geo.DistanceM(at.Point, g.PointAt(e, at.OffsetM)) > 0.1) {
				t.Fatalf("edge %d is %.1f m from %v, and Near has %+v", e, wantM, p, at)
			}
		}
	}
}
