package town

import (
	"fmt"
	"slices"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

// XML is the town as an OpenStreetMap file.
func (p Plan) XML() []byte {
	var f File
	p.draw(&f)
	return f.Bytes()
}

// File writes OpenStreetMap XML for a generated map. It escapes nothing.
type File struct {
	nodes, ways, relations []byte
	relationID             int
}

// Bytes is the whole file.
func (f *File) Bytes() []byte {
	return slices.Concat([]byte("<?xml version='1.0' encoding='UTF-8'?>\n<osm version='0.6' generator='hailring'>\n"), f.nodes, f.ways, f.relations, []byte("</osm>\n"))
}

// AddNode writes a node.
func (f *File) AddNode(id int64, p geo.Point, tags road.Tags) {
	f.nodes = finish(fmt.Appendf(f.nodes, "<node id='%d' lat='%.7f' lon='%.7f'>", id, p.Lat, p.Lng), tags, "node")
}

// AddWay writes a way.
func (f *File) AddWay(id int64, nodes []int64, tags road.Tags) {
	f.ways = fmt.Appendf(f.ways, "<way id='%d'>", id)
	for _, node := range nodes {
		f.ways = fmt.Appendf(f.ways, "<nd ref='%d'/>", node)
	}
	f.ways = finish(f.ways, tags, "way")
}

// AddRelation writes a relation.
func (f *File) AddRelation(members []road.Member, tags road.Tags) {
	f.relationID++
	f.relations = fmt.Appendf(f.relations, "<relation id='%d'>", f.relationID)
	for _, m := range members {
		kind := "node"
		if m.Way {
			kind = "way"
		}
		f.relations = fmt.Appendf(f.relations, "<member type='%s' ref='%d' role='%s'/>", kind, m.ID, m.Role)
	}
	f.relations = finish(f.relations, tags, "relation")
}

func finish(text []byte, tags road.Tags, element string) []byte {
	for _, tag := range tags {
		text = fmt.Appendf(text, "<tag k='%s' v='%s'/>", tag[0], tag[1])
	}
	return fmt.Appendf(text, "</%s>\n", element)
}
