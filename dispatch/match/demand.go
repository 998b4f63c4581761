package match

import (
	"cmp"
	"math"
	"slices"

	"github.com/hailring/hailring/geo"
)

const (
	// areaM is the side of the squares in which requests are counted.
	areaM = 600.0
	// memoryMs is the time over which a request's weight falls to 1/e.
	memoryMs = 1800_000.0
	// forgottenWeight is where an area is dropped: an hour and a half after a lone request.
	forgottenWeight = 0.05
	maxAreas        = 4096
	// minWatchMs keeps the first few requests from overstating the rate.
	minWatchMs = 60_000
)

// Demand is a fading memory of where trips were requested, in bounded space.
// The zero value is ready to use. It is not safe for concurrent use.
type Demand struct {
	areas  []area
	index  map[square]int
	since  int64 // when the present run of requests began
	latest int64 // the time of the last request
}

type square struct{ row, column int32 }

type area struct {
	square
	center geo.Point // of its requests, so that hints lead to where riders are
	weight float64   // requests, faded up to the time below
	at     int64
}

func squareOf(p geo.Point) square {
	side := areaM / geo.EarthRadiusM * 180 / math.Pi
	row := math.Floor(p.Lat / side)
	return square{int32(row), int32(math.Floor(p.Lng * math.Cos((row+0.5)*side*math.Pi/180) / side))}
}

func (a *area) fade(now int64) {
	if now > a.at {
		a.weight *= math.Exp(float64(a.at-now) / memoryMs)
		a.at = now
	}
}

// Observe counts a request. Call it once for each, served or not.
func (d *Demand) Observe(now int64, pickup geo.Point) {
	// A long quiet ends the run, whether or not Hints was called meanwhile.
	if now-d.latest > memoryMs {
		d.forget(now)
	}
	d.latest = now
	key := squareOf(pickup)
	if _, known := d.index[key]; !known {
		if len(d.areas) == maxAreas {
			d.forget(now)
		}
		if len(d.areas) == 0 {
			d.index, d.since = map[square]int{}, now
		}
		d.index[key] = len(d.areas)
		d.areas = append(d.areas, area{square: key, center: pickup, at: now})
	}
	a := &d.areas[d.index[key]]
	a.fade(now)
	a.weight++
	a.center.Lat += (pickup.Lat - a.center.Lat) / a.weight
	a.center.Lng += (pickup.Lng - a.center.Lng) / a.weight
}

// forget fades every area and drops the faint ones, and the faintest quarter if
// there is no room.
func (d *Demand) forget(now int64) {
	before := len(d.areas)
	for i := range d.areas {
		d.areas[i].fade(now)
	}
	d.areas = slices.DeleteFunc(d.areas, func(a area) bool { return a.weight < forgottenWeight })
	if len(d.areas) > maxAreas*3/4 && before == maxAreas {
		slices.SortStableFunc(d.areas, func(a, b area) int { return cmp.Compare(b.weight, a.weight) })
		d.areas = d.areas[:maxAreas*3/4]
	}
	if len(d.areas) < before {
		clear(d.index)
		for i, a := range d.areas {
			d.index[a.square] = i
		}
	}
}

// watchedMs is the time that the weights were gathered over, faded as they are.
func (d *Demand) watchedMs(now int64) float64 {
	return max(-memoryMs*math.Expm1(float64(d.since-now)/memoryMs), minWatchMs)
}
