package osmfile

import (
	"bufio"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

// maxElementBytes bounds the memory that one node, way or relation can take.
const maxElementBytes = 16 << 20

// element is a node, way or relation as it is read.
type element struct {
	id      int64
	point   geo.Point
	deleted bool
	nodes   []int64
	members []road.Member
	tags    road.Tags
}

func (e *extract) readXML(r io.Reader) error {
	limit := &bounded{r: r, left: maxElementBytes, excess: invalid("the file has an XML element of more than %d MiB", maxElementBytes>>20)}
	decoder := xml.NewDecoder(bufio.NewReader(limit))
	// Every value that matters is ASCII, whatever the file's encoding.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var el element
	for depth, whole := 0, false; ; {
		token, err := decoder.Token()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok && strings.HasPrefix(syntax.Msg, "unexpected EOF") {
			return io.ErrUnexpectedEOF
		}
		if errors.Is(err, io.EOF) && whole {
			return nil
		}
		switch t := token.(type) {
		case xml.StartElement:
			if depth++; depth == 1 && t.Name.Local != "osm" {
				return errNotOSM
			}
			err = el.open(t)
		case xml.EndElement:
			depth--
			if whole = depth == 0; depth == 1 {
				limit.left, err = maxElementBytes, e.add(t.Name.Local, &el)
			}
		case xml.CharData:
			if depth == 2 && strings.Contains(string(t), "runtime error") { // how Overpass ends an answer that it gave up on
				return invalid("the file is incomplete, and says: %.200s", strings.TrimSpace(string(t)))
			}
		}
		if err != nil {
			return err
		}
	}
}

func (el *element) open(t xml.StartElement) (err error) {
	get := func(name string) string {
		for _, a := range t.Attr {
			if a.Name.Local == name {
				return a.Value
			}
		}
		return ""
	}
	integer := func(name string) int64 {
		n, bad := strconv.ParseInt(get(name), 10, 64)
		if bad != nil {
			err = invalid("a <%s> has the %s %.40q, which is not a number", t.Name.Local, name, get(name))
		}
		return n
	}
	degrees := func(name string) float64 {
		if v, bad := strconv.ParseFloat(get(name), 64); bad == nil {
			return v
		}
		return math.NaN()
	}
	switch t.Name.Local {
	case "node", "way", "relation":
		*el = element{id: integer("id"), deleted: get("visible") == "false" || get("action") == "delete", nodes: el.nodes[:0], members: el.members[:0], tags: el.tags[:0]}
		if t.Name.Local == "node" {
			el.point = geo.Point{Lat: degrees("lat"), Lng: degrees("lon")}
		}
	case "nd":
		el.nodes = append(el.nodes, integer("ref"))
	case "member":
		if kind := get("type"); kind != "relation" {
			el.members = append(el.members, road.Member{Role: get("role"), ID: integer("ref"), Way: kind == "way"})
		}
	case "tag":
		el.tags = append(el.tags, [2]string{get("k"), get("v")})
	}
	return err
}

func (e *extract) add(kind string, el *element) error {
	switch {
	case el.deleted:
	case kind == "node":
		return e.addNode(el.id, el.point, el.tags)
	case kind == "way":
		return e.addWay(el.id, el.nodes, el.tags)
	case kind == "relation":
		return e.addRelation(el.members, el.tags)
	}
	return nil
}
