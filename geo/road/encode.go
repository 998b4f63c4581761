package road

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
)

// An encoded graph is this header, its arrays, and a CRC-32. An array is its length and then the
// differences between its values, as varints. The shortcuts are left out, since the order fixes them.
const header = "hailring roads 1\n"

// ErrDamaged is what Decode finds in anything that Encode did not write.
var ErrDamaged = errors.New("the stored map is damaged")

// Encode gives the same bytes for the same graph.
func (g *Graph) Encode() []byte {
	c := codec{data: []byte(header), writing: true}
	g.transcode(&c)
	return binary.LittleEndian.AppendUint32(c.data, crc32.ChecksumIEEE(c.data))
}

// Decode checks and restores an encoded graph. It takes a small part of the time that building did.
func Decode(data []byte) (*Graph, error) {
	end := len(data) - 4
	if end < len(header) || !bytes.HasPrefix(data, []byte(header)) {
		return nil, fmt.Errorf("%w: it has no header of a known format", ErrDamaged)
	}
	if crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	g, c := &Graph{}, codec{data: data[len(header):end]}
	if g.transcode(&c); c.failed || len(c.data) > 0 || !g.validSegments() {
		return nil, fmt.Errorf("%w: its roads are not well formed", ErrDamaged)
	}
	if g.numberEdges(); !g.validEdges() || !g.validTurns() {
		return nil, fmt.Errorf("%w: its turns are not well formed", ErrDamaged)
	}
	g.names = newNames([]string{""}, make([]Name, len(g.tail)))
	if err := g.prepare(); err != nil {
		return nil, err
	}
	return g, nil
}

// codec reads or writes, so that one list of the arrays serves both.
type codec struct {
	data            []byte
	writing, failed bool
}

func (g *Graph) transcode(c *codec) {
	for _, values := range []*[]int32{&g.tail, &g.head, &g.lengthDm, &g.firstNode, &g.lat, &g.lng, &g.defaultMs, &g.firstTurn, &g.turnTo} {
		array(c, values, 1)
	}
	array(c, &g.class, 1)
	array(c, &g.flags, 1)
	array(c, &g.way, 1)
	array(c, &g.order, 1)
	array(c, &g.copyOf, 1)
	array(c, &g.turnCost, millisecond)
	counts := []int64{int64(g.restrictions)}
	if array(c, &counts, 1); !c.writing && len(counts) > 0 {
		g.restrictions = int(counts[0])
	}
}

// array takes values that are multiples of a unit.
func array[T ~uint8 | ~int32 | ~int64](c *codec, values *[]T, unit T) {
	previous := int64(0)
	if c.writing {
		c.data = binary.AppendVarint(c.data, int64(len(*values)))
		for _, v := range *values {
			c.data, previous = binary.AppendVarint(c.data, int64(v/unit)-previous), int64(v/unit)
		}
		return
	}
	length := c.read()
	if length < 0 || length > int64(len(c.data)) {
		c.failed, length = true, 0
	}
	*values = make([]T, length)
	for i := range *values {
		previous += c.read()
		(*values)[i] = T(previous) * unit
	}
}

func (c *codec) read() int64 {
	v, n := binary.Varint(c.data)
	c.data, c.failed = c.data[max(n, 0):], c.failed || n <= 0
	return v
}

func within[T ~uint8 | ~int32](values []T, least, most int) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return int(v) < least || int(v) > most })
}

// divides reports whether offsets cut a total into the given number of runs, each of a bounded length.
func divides(first []int32, runs, total, least, most int) bool {
	if len(first) != runs+1 || first[0] != 0 || int(first[runs]) != total {
		return false
	}
	for i := range runs {
		if length := int(first[i+1]) - int(first[i]); length < least || length > most {
			return false
		}
	}
	return true
}

func (g *Graph) validSegments() bool {
	n := len(g.tail)
	return n > 0 && len(g.head) == n && len(g.class) == n && len(g.flags) == n && len(g.way) == n && len(g.lengthDm) == n &&
		within(g.tail, 0, 2*n) && within(g.head, 0, 2*n) && within(g.class, 0, Classes-1) && within(g.lengthDm, 1, maxEdgeDm) &&
		len(g.lat) == len(g.lng) && divides(g.firstNode, n, len(g.lat), 2, math.MaxInt32) &&
		within(g.lat, -90*unitsPerDegree, 90*unitsPerDegree) && within(g.lng, -180*unitsPerDegree, 180*unitsPerDegree)
}

func (g *Graph) validEdges() bool {
	n := len(g.segment)
	return n <= MaxEdges && g.Edges() == n && within(g.defaultMs, 1, maxEdgeMs) && within(g.copyOf, 0, n-1) &&
		len(g.order) == n && within(g.order, 0, n-1) && len(slices.Compact(slices.Sorted(slices.Values(g.order)))) == n
}

func (g *Graph) validTurns() bool {
	if len(g.turnCost) != len(g.turnTo) || !divides(g.firstTurn, g.states(), len(g.turnTo), 0, maxDegree) || !within(g.turnTo, 0, g.states()-1) {
		return false
	}
	for state := range int32(g.states()) {
		_, at := g.ends(g.edgeOf(state))
		for t := g.firstTurn[state]; t < g.firstTurn[state+1]; t++ {
			c := g.turnCost[t]
			if from, _ := g.ends(g.edgeOf(g.turnTo[t])); from != at || c < 0 || c >= 2*trespass || c.ms() > maxEdgeMs {
				return false
			}
		}
	}
	return true
}
