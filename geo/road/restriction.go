package road

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// Member is a node or a way in a relation.
type Member struct {
	Role string
	ID   int64
	Way  bool
}

type restriction struct {
	kind              string
	from, viaWays, to []int64
	viaNodes          []int64
}

// AddRelation ignores all but the turn restrictions that bind a taxi at all hours.
func (b *Builder) AddRelation(members []Member, tags Tags) {
	r := restriction{kind: restrictionOf(tags)}
	if r.kind == "" {
		return
	}
	for _, m := range members {
		switch {
		case m.Role == "from" && m.Way:
			r.from = append(r.from, m.ID)
		case m.Role == "to" && m.Way:
			r.to = append(r.to, m.ID)
		case m.Role == "via" && m.Way:
			r.viaWays = append(r.viaWays, m.ID)
		case m.Role == "via":
			r.viaNodes = append(r.viaNodes, m.ID)
		}
	}
	b.restrictions = append(b.restrictions, r)
}

// history is the last few edges that a car drove, four bytes each.
type history string

func (h history) then(e Edge) history {
	return h + history(binary.LittleEndian.AppendUint32(nil, uint32(e)))
}

// rule says what may follow a history.
type rule struct {
	banned, only []Edge
	state        int32 // 0 until a history of several edges is given its own
}

// rules has every proper prefix of every restricted path. They are the states of an
// Aho-Corasick automaton, so restrictions that overlap are all obeyed.
type rules map[history]*rule

func (rs rules) add(path []Edge, only bool) {
	var h history
	for i, next := range path[1:] {
		h = h.then(path[i])
		if rs[h] == nil {
			rs[h] = &rule{}
		}
		if only {
			rs[h].only = append(rs[h].only, next)
		} else if i == len(path)-2 {
			rs[h].banned = append(rs[h].banned, next)
		}
	}
}

// allow reports whether an edge may follow a history, and whether a restriction names it as the way to go.
func (rs rules) allow(h history, next Edge) (allowed, required bool) {
	for ; h != ""; h = h[4:] {
		if r := rs[h]; r != nil {
			if slices.Contains(r.banned, next) || r.only != nil && !slices.Contains(r.only, next) {
				return false, false
			}
			required = required || r.only != nil
		}
	}
	return true, required
}

// longestKnown forgets as much of a history as no rule depends on.
func (rs rules) longestKnown(h history) history {
	for len(h) > 4 && rs[h] == nil {
		h = h[4:]
	}
	return h
}

// resolve turns the restrictions into rules. It drops those whose members are missing or do not join.
func (b *Builder) resolve(g *Graph, junctions map[int64]int32) rules {
	edgesOf := map[int64][]Edge{}
	for _, r := range b.restrictions {
		for _, way := range r.from {
			edgesOf[way] = nil
		}
	}
	for e := range Edge(g.Edges()) {
		if edges, wanted := edgesOf[g.Way(e)]; wanted {
			edgesOf[g.Way(e)] = append(edges, e)
		}
	}
	rs := rules{}
	for _, r := range b.restrictions {
		t := tracer{Graph: g, restriction: r, junctions: junctions}
		for _, way := range r.from {
			for _, e := range edgesOf[way] {
				t.steps = 0
				t.extend([]Edge{e})
			}
		}
		if len(t.paths) > max(len(r.from), len(r.to)) { // a way runs on through the junction, so the members do not say which turn is meant
			t.paths = slices.DeleteFunc(t.paths, func(path []Edge) bool { return !t.looksRight(path) })
		}
		for _, path := range t.paths {
			rs.add(path, strings.HasPrefix(r.kind, "only_"))
		}
		if len(t.paths) > 0 {
			g.restrictions++
		}
	}
	return rs
}

// tracer finds the paths that a restriction describes.
type tracer struct {
	*Graph
	restriction
	junctions map[int64]int32
	paths     [][]Edge
	steps     int
}

const maxTraceSteps = 256

func (t *tracer) extend(path []Edge) {
	if t.steps++; t.steps > maxTraceSteps {
		return
	}
	last := path[len(path)-1]
	_, at := t.ends(last)
	through := t.passedVia(path, at)
	for _, e := range t.leaving.of(at) {
		next := Edge(e)
		if through && slices.Contains(t.to, t.Way(next)) {
			t.paths = append(t.paths, append(slices.Clone(path), next))
		} else if slices.Contains(t.viaWays, t.Way(next)) && next != t.Opposite(last) && !slices.Contains(path, next) {
			t.extend(append(path, next))
		}
	}
}

func (t *tracer) passedVia(path []Edge, at int32) bool {
	if len(t.viaWays) == 0 {
		return slices.ContainsFunc(t.viaNodes, func(id int64) bool {
			junction, ok := t.junctions[id]
			return ok && junction == at
		})
	}
	for _, way := range t.viaWays {
		if !slices.ContainsFunc(path[1:], func(e Edge) bool { return t.Way(e) == way }) {
			return false
		}
	}
	return true
}

// looksRight reports whether a path bends as the restriction's name says.
func (t *tracer) looksRight(path []Edge) bool {
	angle := t.angleDeg(path[0], path[len(path)-1])
	switch _, turn, _ := strings.Cut(t.kind, "_"); turn {
	case "left_turn":
		return angle < 0
	case "right_turn":
		return angle > 0
	case "straight_on":
		return math.Abs(angle) < 60
	case "u_turn":
		return math.Abs(angle) > 120
	}
	return true
}
