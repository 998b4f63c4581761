// Package places finds streets, corners and fences by name, and names the street at a point.
// It reads only the maps and fences that the node holds.
package places

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/base/textmatch"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/roads"
)

const (
	// maxNames bounds how many matching names, of one map or layer, are looked up.
	maxNames = 200
	addressM = 150
	// Of two places that match as well, the nearer is first. One this far away also ranks below a looser match.
	farM, farCost = 50_000, 6
)

var (
	// A corner is written "Broadway & 42nd", "Broadway and 42nd", "Broadway at 42nd" or "Broadway/42nd".
	cornerMark  = regexp.MustCompile(`(?i)[&/@]|\s(and|at)\s`)
	houseNumber = regexp.MustCompile(`^\d+[a-zA-Z]?,?\s|,?\s\d+[a-zA-Z]?$`)
)

// Atlas is what is searched.
type Atlas struct {
	Maps   roads.Maps
	Layers []fences.Indexed
}

type match struct {
	client.NamedPlace
	cost int
}

// Find lists the best matches. A query with a Layer finds only that layer's fences, and one
// without finds no city, since a city is nowhere to be picked up.
func (a Atlas) Find(q client.PlaceQuery) []client.NamedPlace {
	text := strings.TrimSpace(q.Text)
	matches := a.matches(text, q.Layer)
	if number := houseNumber.FindString(text); matches == nil && number != "" && q.Layer == "" {
		// The map has no house numbers, so the street stands in. The number stays, for the driver.
		matches = a.matches(strings.Replace(text, number, "", 1), "")
		for i, m := range matches {
			if matches[i].Name = m.Name + number; strings.HasPrefix(text, number) {
				matches[i].Name = number + m.Name
			}
		}
	}
	awayM := func(m match) float64 {
		if q.Near == nil {
			return 0
		}
		return geo.DistanceM(geo.Point(q.Near.Coordinates()), geo.Point{Lat: m.Lat, Lng: m.Lng})
	}
	for i, m := range matches {
		if awayM(m) > farM {
			matches[i].cost += farCost
		}
	}
	slices.SortStableFunc(matches, func(x, y match) int { return cmp.Or(cmp.Compare(x.cost, y.cost), cmp.Compare(awayM(x), awayM(y))) })

	var found []client.NamedPlace
	for _, m := range matches {
		// Maps may overlap.
		if len(found) < q.Limit && !slices.ContainsFunc(found, func(p client.NamedPlace) bool { return p == m.NamedPlace }) {
			found = append(found, m.NamedPlace)
		}
	}
	return found
}

func (a Atlas) matches(text, layer string) (matches []match) {
	for _, l := range a.Layers {
		if l.Name == layer || layer == "" && l.Name != fences.Cities {
			matches = append(matches, fencesNamed(l, textmatch.Fold(text))...)
		}
	}
	if layer != "" {
		return matches
	}
	for _, m := range a.Maps {
		if sides := cornerMark.Split(text, 2); len(sides) == 2 {
			matches = append(matches, cornersNamed(m, textmatch.Fold(sides[0]), textmatch.Fold(sides[1]))...)
		}
		if !strings.HasSuffix(text, "&") { // a street's own name may have "and" in it
			matches = append(matches, streetsNamed(m, textmatch.Fold(text))...)
		}
	}
	return matches
}

type ranked struct{ index, cost int }

// best gives the maxNames of so many names that match best.
func best(count int, cost func(i int) (int, bool)) (names []ranked) {
	for i := range count {
		if c, ok := cost(i); ok {
			names = append(names, ranked{i, c})
		}
	}
	slices.SortStableFunc(names, func(x, y ranked) int { return cmp.Compare(x.cost, y.cost) })
	return names[:min(len(names), maxNames)]
}

func bestStreets(m *roads.Map, query textmatch.Folded) []ranked {
	return best(len(m.Names), func(i int) (int, bool) { return query.Cost(m.Names[i]) })
}

func streetsNamed(m *roads.Map, query textmatch.Folded) (matches []match) {
	for _, name := range bestStreets(m, query) {
		for _, middle := range m.Graph.Middles(road.Name(name.index)) {
			matches = append(matches, match{onStreet(m, middle), name.cost})
		}
	}
	return matches
}

// cornersNamed lists all of a street's corners until the second name is begun.
func cornersNamed(m *roads.Map, first, second textmatch.Folded) (matches []match) {
	crosses := func(cross road.Name) bool { _, ok := second.Cost(m.Names[cross]); return ok || second == "" }
	for _, name := range bestStreets(m, first) {
		for _, corner := range m.Graph.Corners(road.Name(name.index), crosses) {
			place := onStreet(m, corner)
			place.Kind, place.Name, place.Near = client.PlaceCorner, place.Name+" & "+place.Near, ""
			cost, _ := second.Cost(m.Names[corner.Cross])
			matches = append(matches, match{place, name.cost + cost})
		}
	}
	return matches
}

func onStreet(m *roads.Map, a road.Address) client.NamedPlace {
	names := m.Graph.Names()
	return client.NamedPlace{Kind: client.PlaceStreet, Name: names[a.Street], Near: names[a.Cross], Lat: a.Point.Lat, Lng: a.Point.Lng}
}

func fencesNamed(layer fences.Indexed, query textmatch.Folded) (matches []match) {
	all := layer.Index.Fences()
	for _, name := range best(len(all), func(i int) (int, bool) { return fenceCost(&all[i], query) }) {
		f := &all[name.index]
		at := f.Inside()
		matches = append(matches, match{client.NamedPlace{
			Kind: client.PlaceFence, Name: cmp.Or(f.Name, f.ID), Layer: layer.Name, ID: f.ID, Lat: at.Lat, Lng: at.Lng,
		}, name.cost})
	}
	return matches
}

// fenceCost takes an id, such as JFK, only whole: many are mere numbers.
func fenceCost(f *fence.Fence, query textmatch.Folded) (int, bool) {
	if query != "" && textmatch.Fold(f.ID) == query {
		return 0, true
	}
	return query.Cost(textmatch.Fold(f.Name))
}

// At names the street that is nearest to a point, if one is close.
func (a Atlas) At(p geo.Point) []client.NamedPlace {
	for _, m := range a.Maps {
		if address, ok := m.Graph.AddressNear(p, addressM); ok {
			return []client.NamedPlace{onStreet(m, address)}
		}
	}
	return nil
}
