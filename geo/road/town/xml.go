package town

import (
	"fmt"
	"slices"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

// XML is the town as an OpenStreetMap file.
func (p Plan) XML() []byte {
	var d document
	p.draw(&d)
	return slices.Concat([]byte("<?xml version='1.0' encoding='UTF-8'?>\n<osm version='0.6' generator='hailring'>\n"), d.nodes, d.ways, d.relations, []byte("</osm>\n"))
}

// document escapes nothing, since a town's tags need no escaping.
type document struct {
	nodes, ways, relations []byte
	relationID             int
}

func (d *document) AddNode(id int64, p geo.Point, tags road.Tags) {
	d.nodes = finish(fmt.Appendf(d.nodes, "<node id='%d' lat='%.7f' lon='%.7f'>", id, p.Lat, p.Lng), tags, "node")
}

func (d *document) AddWay(id int64, nodes []int64, tags road.Tags) {
	d.ways = fmt.Appendf(d.ways, "<way id='%d'>", id)
	for _, node := range nodes {
		d.ways = fmt.Appendf(d.ways, "<nd ref='%d'/>", node)
	}
	d.ways = finish(d.ways, tags, "way")
}

func (d *document) AddRelation(members []road.Member, tags road.Tags) {
	d.relationID++
	d.relations = fmt.Appendf(d.relations, "<relation id='%d'>", d.relationID)
	for _, m := range members {
		kind := "node"
		if m.Way {
			kind = "way"
		}
		d.relations = fmt.Appendf(d.relations, "<member type='%s' ref='%d' role='%s'/>", kind, m.ID, m.Role)
	}
	d.relations = finish(d.relations, tags, "relation")
}

func finish(text []byte, tags road.Tags, element string) []byte {
	for _, tag := range tags {
		text = fmt.Appendf(text, "<tag k='%s' v='%s'/>", tag[0], tag[1])
	}
	return fmt.Appendf(text, "</%s>\n", element)
}
