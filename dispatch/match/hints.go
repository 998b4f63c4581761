package match

import (
	"cmp"
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
)

const (
	// arrivedM is how near to a hint a driver has followed it.
	arrivedM = 50.0
	// soonMs is how soon a busy car must finish to count as supply where it does.
	soonMs = 300_000
	// emptyDriveWeight is the cost of driving empty, beyond the time it takes.
	emptyDriveWeight = 0.1
	// minShortfall is the fraction of a car that an area must lack to be sent one.
	minShortfall = 0.7
	// maxRouted is how many of a car's likeliest moves are routed, on roads.
	maxRouted = 4
)

// Hint tells an idle driver where to wait.
type Hint struct {
	DriverID string
	Car      int // position among the cars given
	To       geo.Point
}

// Hints sends each idle car to the area where it can expect a rider soonest,
// given the other cars that are there or on their way. Busy cars count where
// they will finish. An area is sent no more cars than it had recent requests.
//
// The result is every hint now in force. One that a car is following (MoveTo)
// stays the same until the car arrives or the area's demand is forgotten.
func (d *Demand) Hints(now int64, cars []Car, options Options) []Hint {
	d.forget(now)
	if len(d.areas) == 0 {
		return nil
	}
	o := d.newOutlook(now, options)
	var hints []Hint
	idle := make([]move, 0, len(cars))
	for i := range cars {
		switch car := &cars[i]; {
		case len(car.Stops) > 0:
			if last := len(car.Stops) - 1; Arrivals(options.Travel, now, car.Point, car.Stops)[last] <= now+soonMs {
				o.count(car.Stops[last].Point)
			}
		case car.MoveTo != nil && geo.DistanceM(car.Point, *car.MoveTo) > arrivedM && o.count(*car.MoveTo) != nil:
			hints = append(hints, Hint{car.DriverID, i, *car.MoveTo})
		default:
			idle = append(idle, move{car: i, point: car.Point, from: o.count(car.Point)})
		}
	}

	// Short moves go first, so that a shortfall is met by the cars nearest to it.
	o.listShortfalls()
	for i := range idle {
		o.choose(&idle[i])
	}
	idle = slices.DeleteFunc(idle, func(m move) bool { return m.to == nil })
	slices.SortFunc(idle, func(a, b move) int { return cmp.Or(cmp.Compare(a.driveMs, b.driveMs), a.car-b.car) })
	for _, m := range idle {
		if o.choose(&m); m.to == nil {
			continue
		}
		if m.to.cars++; m.from != nil {
			m.from.cars--
		}
		hints = append(hints, Hint{cars[m.car].DriverID, m.car, m.to.center})
	}
	return hints
}

// outlook is the supply and demand in every area.
type outlook struct {
	Options
	index   map[square]int
	markets []market
	short   []*market
	reach   float64 // MaxPickupM as a squared chord
}

type market struct {
	*area
	position vector
	gapMs    float64 // between requests
	// doubt is the factor by which gapMs may be out by chance: a count of n is
	// uncertain by √n. A move must gain more than that, or cars would chase noise.
	uncertainty float64
	cars        float64
}

type move struct {
	car      int
	point    geo.Point
	from, to *market // nil if there is no demand there, and if the car should stay
	driveMs  float64
}

func (d *Demand) newOutlook(now int64, options Options) *outlook {
	o := &outlook{Options: options, index: d.index, markets: make([]market, len(d.areas)), reach: chordSquaredOf(options.MaxPickupM)}
	watchedMs := d.watchedMs(now)
	for i := range d.areas {
		a := &d.areas[i]
		o.markets[i] = market{area: a, position: vectorOf(a.center), gapMs: watchedMs / a.weight, uncertainty: 1 + 1/math.Sqrt(a.weight)}
	}
	return o
}

// count adds a car to the market at a point, if there is one, and returns it.
func (o *outlook) count(p geo.Point) *market {
	i, known := o.index[squareOf(p)]
	if !known {
		return nil
	}
	o.markets[i].cars++
	return &o.markets[i]
}

func (m *market) isShort() bool { return m.weight-m.cars >= minShortfall }

func (o *outlook) listShortfalls() {
	for i := range o.markets {
		if o.markets[i].isShort() {
			o.short = append(o.short, &o.markets[i])
		}
	}
}

// choose finds the car's best move. On roads, the best by the great circle are
// routed in turn, until the next could not beat one that has been.
func (o *outlook) choose(m *move) {
	stayMs := math.Inf(1)
	if m.from != nil {
		stayMs = m.from.cars * m.from.gapMs
	}
	roads, onRoads := o.Travel.(Roads)
	if !onRoads {
		m.to, m.driveMs = o.cheapest(m, o.Travel, stayMs, stayMs, nil)
		return
	}
	m.to = nil
	straight, routed := roads.Straight(), make([]*market, 0, maxRouted)
	for bestMs := stayMs; len(routed) < maxRouted; {
		to, _ := o.cheapest(m, straight, stayMs, bestMs, routed)
		if to == nil {
			return
		}
		routed = append(routed, to)
		driveMs := float64(roads.TimeMs(m.point, to.center))
		if costMs := to.costMs(driveMs); costMs < bestMs && costMs*to.uncertainty < stayMs {
			bestMs, m.to, m.driveMs = costMs, to, driveMs
		}
	}
}

// costMs is what it costs a car to move to the market. The cars there get riders in turn,
// so the last of n waits for n gaps between requests, and its drive there is part of that wait.
func (m *market) costMs(driveMs float64) float64 {
	return max(driveMs, (m.cars+1)*m.gapMs) + emptyDriveWeight*driveMs
}

// cheapest finds the best market that costs less than bestMs, or nil.
func (o *outlook) cheapest(m *move, travel Travel, stayMs, bestMs float64, except []*market) (best *market, bestDriveMs float64) {
	position, reach := vectorOf(m.point), o.reach
	for _, to := range o.short {
		if to.costMs(0) >= bestMs || to == m.from || !to.isShort() || slices.Contains(except, to) {
			continue
		}
		chord := position.chordSquared(to.position)
		if chord >= reach {
			continue
		}
		driveMs := float64(travel.TimeMs(m.point, to.center))
		if costMs := to.costMs(driveMs); costMs < bestMs && costMs*to.uncertainty < stayMs {
			bestMs, best, bestDriveMs = costMs, to, driveMs
		} else if (1+emptyDriveWeight)*driveMs >= bestMs {
			reach = chord // the drive alone rules out any market that is farther
		}
	}
	return best, bestDriveMs
}
