package speed

import (
	"math"
	"time"

	"github.com/mmcloughlin/geohash"

	"github.com/hailring/hailring/geo/road"
)

// Hour is an hour of the week, counted from Sunday's midnight.
type Hour uint8

// Hours is how many a week has. AnyHour stands for the speeds of no hour in particular.
const (
	Hours        = 7 * 24
	AnyHour Hour = Hours
)

// HourOf reads the hour on the clocks of the time's own zone.
func HourOf(t time.Time) Hour { return Hour(int(t.Weekday())*24 + t.Hour()) }

// A scope is a way to group roads, and a period a way to group hours. Both are
// hashed into stored keys, so their numbers never change.
type (
	scope  uint8
	period uint8
)

const (
	city     scope = iota
	class          // motorways, or side streets
	course         // the roads of one class and heading, such as the avenues that lead north
	district       // a cell of about 1.2 by 2 km
	flow           // a course within a district
	block          // a cell of about 300 by 500 m. From here on, a scope could point to an address
	lane           // the roads of one heading within a block
	way            // an OpenStreetMap way, in one direction
	scopes
)

const (
	always     period = iota
	watch             // four hours, on any day
	dayPart           // three hours, on weekdays or at weekends
	hourOfDay         // on weekdays or at weekends
	hourOfWeek        // on one day
	periods
)

// effect is a family of weights: one for each group of roads in each group of hours.
type effect struct {
	scope  scope
	period period
	// spread is the standard deviation of a weight of which nothing is known yet.
	spread float64
}

// effects add up to the logarithm of a road's time over its default. A road or an
// hour that no trip has shown takes after the wider groups that it belongs to.
var effects = [...]effect{
	{city, always, 0.4}, {city, watch, 0.1}, {city, dayPart, 0.1}, {city, hourOfDay, 0.07}, {city, hourOfWeek, 0.07},
	{class, always, 0.15}, {class, dayPart, 0.07}, {course, always, 0.15}, {course, dayPart, 0.07},
	{district, always, 0.12}, {district, watch, 0.08}, {district, dayPart, 0.08}, {district, hourOfWeek, 0.06},
	{flow, always, 0.15}, {flow, dayPart, 0.1},
	{block, always, 0.15}, {lane, always, 0.15},
	{way, always, 0.2}, {way, dayPart, 0.15}, {way, hourOfWeek, 0.1},
}

// groups names the group that a road or an hour belongs to, in each scope or period.
type (
	roadGroups [scopes]uint64
	hourGroups [periods]uint64
)

// groupsOf goes by place and by way, not by edge, so that it gives the same in a newer map.
func groupsOf(g *road.Graph, e road.Edge) roadGroups {
	const districtBits, blockBits = 28, 32
	from, to := g.PointAt(e, 0), g.PointAt(e, g.LengthM(e))
	eastward := math.Remainder(to.Lng-from.Lng, 360)
	heading := uint64(math.Round(math.Atan2(eastward*math.Cos(from.Lat*math.Pi/180), to.Lat-from.Lat)/(math.Pi/4))+8) % 8
	cell, kind := geohash.EncodeInt((from.Lat+to.Lat)/2, from.Lng+eastward/2), uint64(g.Class(e))
	wide, near := cell>>(64-districtBits), cell>>(64-blockBits)
	return roadGroups{
		class: kind, course: kind<<3 | heading, district: wide, flow: wide<<8 | kind<<3 | heading,
		block: near, lane: near<<3 | heading, way: uint64(g.Way(e))<<3 | heading,
	}
}

func (h Hour) groups() hourGroups {
	if h == AnyHour {
		return hourGroups{0, Hours, Hours, Hours, Hours} // groups that no trip is in
	}
	hour, weekend := uint64(h%24), uint64(0)
	if day := time.Weekday(h / 24); day == time.Saturday || day == time.Sunday {
		weekend = 1
	}
	// A watch begins at 02:00 and a day part at 01:00, so that the two blur each other's edges.
	return hourGroups{watch: (hour + 2) % 24 / 4, dayPart: (hour+2)%24/3<<1 | weekend, hourOfDay: hour<<1 | weekend, hourOfWeek: uint64(h)}
}

// key names the effect's weight for a road at an hour.
func (f effect) key(r *roadGroups, h *hourGroups) uint64 {
	const oddMultiplier = 0x9e3779b97f4a7c15 // spreads one number's bits, so that the rest cannot cancel them
	return r[f.scope]*oddMultiplier ^ (h[f.period]<<16 | uint64(f.scope)<<8 | uint64(f.period))
}
