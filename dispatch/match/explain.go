package match

import (
	"cmp"
	"math"
	"slices"
)

const (
	// explainedNearest is how many of the nearest cars are listed even if they
	// could never have had the trip: they are the ones that people ask about.
	explainedNearest = 8
	maxExplained     = 20
)

func (m *matcher) explain(trips []*trip) [][]Candidate {
	everyone := carTree{cars: make([]treeCar, len(m.Cars))}
	for i := range m.Cars {
		everyone.cars[i] = treeCar{vectorOf(m.Cars[i].Point), i}
	}
	lists := make([][]Candidate, len(trips))
	for _, t := range trips {
		fits := slices.Clip(t.fits)
		nearest := everyone.nearest(t.position, math.Inf(1), explainedNearest, func(int) bool { return true })
		m.prepareCars(t, len(nearest), func(i int) int { return nearest[i].car })
		for _, near := range nearest {
			car := near.car
			if slices.ContainsFunc(fits, func(f fit) bool { return f.car == car }) {
				continue
			}
			f := fit{car: car, refusal: m.ineligibility(t, car)}
			if f.refusal == "" && near.chord >= m.reach {
				f.refusal = TooFar
			} else if f.refusal == "" {
				f = m.price(t, car)
			}
			fits = append(fits, f)
		}
		lists[t.index] = m.describe(t, fits)
	}
	return lists
}

func (m *matcher) describe(t *trip, fits []fit) []Candidate {
	list := make([]Candidate, len(fits))
	m.prepareCars(t, len(fits), func(i int) int { return fits[i].car })
	for i, f := range fits {
		car := &m.Cars[f.car]
		list[i] = Candidate{DriverID: car.DriverID, EtaMs: f.pickupAt - m.Now, Outcome: m.outcome(t, f)}
		if f.refusal != "" || f.early {
			list[i].EtaMs = m.Travel.TimeMs(car.Point, t.Pickup)
		}
		list[i].Routing = RoutingOf(m.Travel, car.Point, t.Pickup)
	}
	slices.SortStableFunc(list, func(a, b Candidate) int { return cmp.Compare(a.EtaMs, b.EtaMs) })
	if i := slices.IndexFunc(list, func(c Candidate) bool { return c.Outcome == Chosen }); i >= maxExplained {
		list[maxExplained-1] = list[i]
	}
	return list[:min(len(list), maxExplained)]
}

func (m *matcher) outcome(t *trip, f fit) Outcome {
	switch {
	case t.chosen != nil && t.chosen.car == f.car:
		return Chosen
	case f.refusal != "":
		return f.refusal
	case slices.Contains(t.Lapsed, m.Cars[f.car].DriverID):
		return OfferLapsed
	case m.taken[f.car]:
		return Taken
	case f.early || t.chosen == nil && t.NotBefore > m.Now:
		return TooEarly
	case m.Cars[f.car].Unreliable:
		return Unreliable
	}
	return Costlier
}
