// Package town generates street maps, for the demo, tests and benchmarks. A town is a
// bent grid of avenues, one-way streets and dead ends, cut by rivers that few
// bridges cross. The same plan gives the same town.
package town

import (
	"fmt"
	"math"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

// BlockM is the mean distance between junctions.
const BlockM = 120

const (
	avenueEvery   = 5  // blocks
	bridgeEvery   = 10 // blocks
	districtEvery = 40 // blocks between rivers, and between the railways that cross them

)

// Plan describes a square town. A river runs east to west, just north of its centre.
type Plan struct {
	Centre geo.Point
	Blocks int // along each side; at least 2
	Seed   uint64
}

// sink takes OpenStreetMap elements, as a road.Builder does.
type sink interface {
	AddNode(id int64, p geo.Point, tags road.Tags)
	AddWay(id int64, nodes []int64, tags road.Tags)
	AddRelation(members []road.Member, tags road.Tags)
}

// Graph builds the town. It panics if the plan has no blocks, or too many for a graph.
func (p Plan) Graph() *road.Graph {
	var b road.Builder
	p.draw(&b)
	g, err := b.Build()
	if err != nil {
		panic(fmt.Sprintf("a town of %d blocks: %v", p.Blocks, err))
	}
	return g
}

// The ids of a corner's nodes and ways differ by these.
const (
	east = iota
	north
	corner
)

// id names a corner's own node, or the way and the bend that lead east or north from it.
func (p Plan) id(x, y, what int) int64 { return int64(3*(y*(p.Blocks+1)+x) + what + 1) }

// chance is a number from 0 to 1 that depends only on the seed and its arguments.
func (p Plan) chance(id int64, purpose uint64) float64 {
	h := p.Seed<<40 ^ uint64(id)<<3 ^ purpose
	for range 3 {
		h = (h ^ h>>29 + 1) * 0x9e3779b97f4a7c15
	}
	return float64(h>>11) / (1 << 53)
}

// point is a place in the grid, bent by slow waves and shaken by up to a tenth of a block.
func (p Plan) point(x, y float64, id int64) geo.Point {
	x, y = x-float64(p.Blocks/2), y-float64(p.Blocks/2)
	eastM := BlockM * (x + 0.7*math.Sin(y/6) + (p.chance(id, 0)-0.5)/5)
	northM := BlockM * (y + 0.9*math.Sin(x/8) + (p.chance(id, 1)-0.5)/5)
	return geo.Point{
		Lat: p.Centre.Lat + northM/geo.MetresPerDegree,
		Lng: p.Centre.Lng + eastM/geo.MetresPerDegree/math.Cos(p.Centre.Lat*math.Pi/180),
	}
}

// every reports whether a line of the grid is a multiple of some blocks from the centre.
func (p Plan) every(blocks, line int) bool { return (line-p.Blocks/2)%blocks == 0 }

func (p Plan) draw(to sink) {
	for y := 0; y <= p.Blocks; y++ {
		for x := 0; x <= p.Blocks; x++ {
			p.drawCorner(to, x, y)
			if x < p.Blocks {
				p.drawStreet(to, x, y, east)
			}
			if y < p.Blocks {
				p.drawStreet(to, x, y, north)
			}
		}
	}
}

// drawCorner puts lights where avenues cross, and bans a left turn at some of them.
func (p Plan) drawCorner(to sink, x, y int) {
	id, tags := p.id(x, y, corner), road.Tags(nil)
	if p.every(avenueEvery, x) && p.every(avenueEvery, y) {
		tags = road.Tags{{"highway", "traffic_signals"}}
		if x > 0 && y < p.Blocks && p.chance(id, 2) < 0.3 {
			to.AddRelation(
				[]road.Member{{Role: "from", ID: p.id(x-1, y, east), Way: true}, {Role: "via", ID: id}, {Role: "to", ID: p.id(x, y, north), Way: true}},
				road.Tags{{"type", "restriction"}, {"restriction", "no_left_turn"}})
		}
	}
	to.AddNode(id, p.point(float64(x), float64(y), id), tags)
}

func (p Plan) drawStreet(to sink, x, y, heading int) {
	id, dx, dy := p.id(x, y, heading), 1-heading, heading
	line, crossesBarrier := y, p.every(districtEvery, x+districtEvery/2)
	if heading == north {
		line, crossesBarrier = x, p.every(districtEvery, y)
	}
	nodes := []int64{p.id(x, y, corner), id, p.id(x+dx, y+dy, corner)}
	tags := road.Tags{{"highway", "residential"}}
	switch luck := p.chance(id, 2); {
	case crossesBarrier && !p.every(bridgeEvery, line):
		return
	case crossesBarrier:
		tags = road.Tags{{"highway", "primary"}, {"bridge", "yes"}}
	case p.every(bridgeEvery, line):
		tags = road.Tags{{"highway", "primary"}}
	case p.every(avenueEvery, line) || line == 0 || line == p.Blocks:
		tags = road.Tags{{"highway", "secondary"}}
	case luck < 0.2:
		return
	case luck < 0.3:
		nodes = nodes[:2] // a dead end
	case p.chance(int64(2*line+heading), 3) < 0.3:
		tags = append(tags, [2]string{"oneway", []string{"yes", "-1"}[line%2]})
	}
	to.AddNode(id, p.point(float64(x)+float64(dx)/2, float64(y)+float64(dy)/2, id), nil)
	to.AddWay(id, nodes, tags)
}
