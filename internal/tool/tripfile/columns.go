package tripfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// layout says which columns hold each part of a trip.
type layout struct {
	time            []int // one column, or date and time of day
	dropoffTime     []int // likewise, and only in a history
	pickup, dropoff end
	zones           *zoneMap
}

// end is the columns of one end of a trip. It has either kind, or both.
type end struct {
	point []int // latitude and longitude, or one column of points
	zone  []int // one column of ids, for the rows that have no point
}

// columns are those that can give a place.
func (e end) columns(zoned bool) []int {
	if zoned {
		return slices.Concat(e.point, e.zone)
	}
	return e.point
}

// need is one part of a trip, and how a user names its columns.
type need struct {
	what, flag, usage string
}

var (
	needTime    = need{"the request time", "--time-column", "NAME or DATE,TIME"}
	needPickup  = need{"the pickup", "--pickup-columns", "LAT,LNG"}
	needDropoff = need{"the drop-off", "--dropoff-columns", "LAT,LNG"}
)

// finder looks for columns by their headers and by the first rows under them.
type finder struct {
	header   []string
	meanings []meaning
	sample   []row
	zoned    bool // there is a file of zones
}

func findLayout(t *table, options Options) (l layout, err error) {
	named, zoned := options.Columns, options.Zones.Path != ""
	if t.headerless && (named.Time == "" || named.Pickup == "" || named.Dropoff == "") {
		return l, fmt.Errorf("the header is missing, as line %d is a trip: give the columns by position from 1, with %s, %s and %s",
			t.ahead[0].line, needTime.flag, needPickup.flag, needDropoff.flag)
	}
	f := finder{header: t.header, sample: t.ahead, zoned: zoned}
	for _, name := range t.header {
		f.meanings = append(f.meanings, meaningOf(name))
	}
	if options.History == nil {
		l.time, err = f.choose(needTime, named.Time, f.timeColumns(meaning.timeRank))
	} else {
		l.time, l.dropoffTime, err = f.rideTimes(named.Time, options.History.DropoffTime)
	}
	if err != nil {
		return l, err
	}
	pickup := f.pointColumns(pickupSide)
	if pickup == nil {
		pickup = f.pointColumns(0) // as in lat, lng, dest_lat, dest_lng
	}
	if l.pickup, err = f.chooseEnd(needPickup, named.Pickup, pickup, f.zoneColumns(pickupSide)); err != nil {
		return l, err
	}
	l.dropoff, err = f.chooseEnd(needDropoff, named.Dropoff, f.pointColumns(dropoffSide), f.zoneColumns(dropoffSide))
	if err == nil && zoned && l.pickup.zone == nil && l.dropoff.zone == nil {
		err = f.refuse(need{flag: needPickup.flag, usage: "ZONE"}, "--zones is given, but no column is a zone's id")
	}
	return l, err
}

func (f finder) chooseEnd(n need, named string, points [][]int, zones []int) (e end, err error) {
	if f.zoned {
		n.usage += " or ZONE"
	}
	switch {
	case named != "":
		e.point, err = f.lookUp(n, named)
		if len(e.point) != 1 || f.holdsPoints(e.point[0]) {
			return e, err
		}
		if !f.zoned {
			return e, fmt.Errorf("%s %s is one column, with no POINT (LNG LAT) in it: give LAT,LNG, or --zones FILE if it holds zone ids", n.flag, named)
		}
		return end{zone: e.point}, nil
	case points == nil && zones != nil && !f.zoned:
		return e, fmt.Errorf("%s has no coordinates, only a zone in %s: use --zones FILE, with the zones as GeoJSON", n.what, f.quote(zones, " or "))
	case points != nil || zones == nil:
		e.point, err = f.choose(n, "", points)
	}
	if err == nil && (len(zones) == 1 || zones != nil && f.zoned) {
		e.zone, err = f.choose(n, "", [][]int{zones})
	}
	return e, err
}

// choose takes the columns that the user named, or else those found: for each
// column of the answer, its candidates, of which there must be just one.
func (f finder) choose(n need, named string, found [][]int) ([]int, error) {
	if named != "" {
		return f.lookUp(n, named)
	}
	if found == nil {
		return nil, f.refuse(n, "cannot find "+n.what)
	}
	var columns []int
	for _, candidates := range found {
		if len(candidates) > 1 {
			return nil, f.refuse(n, fmt.Sprintf("%s could be in %s", n.what, f.quote(candidates, " or ")))
		}
		columns = append(columns, candidates[0])
	}
	return columns, nil
}

func (f finder) lookUp(n need, named string) ([]int, error) {
	names := strings.SplitN(named, ",", 2)
	if slices.Contains(f.header, named) {
		names = []string{named}
	}
	var columns []int
	for _, name := range names {
		matches := f.where(func(i int) bool { return sameName(name, f.header[i]) })
		if position, err := strconv.Atoi(strings.TrimSpace(name)); matches == nil && err == nil {
			matches = f.where(func(i int) bool { return i+1 == position })
		}
		if len(matches) == 0 {
			return nil, f.refuse(n, fmt.Sprintf("there is no column %q", name))
		}
		if len(matches) > 1 {
			return nil, f.refuse(n, fmt.Sprintf("%d columns are called %q, so give a position from 1", len(matches), name))
		}
		columns = append(columns, matches[0])
	}
	if len(columns) == 2 && f.meanings[columns[0]].has(longitude) && f.meanings[columns[1]].has(latitude) {
		return nil, f.refuse(n, fmt.Sprintf("%q has the longitude first", named))
	}
	return columns, nil
}

func (f finder) refuse(n need, problem string) error {
	headers := f.quote(f.where(func(int) bool { return true }), ", ")
	return fmt.Errorf("%s: use %s %s; the headers are %s", problem, n.flag, n.usage, headers)
}

func (f finder) quote(columns []int, between string) string {
	const mostListed = 80
	var names []string
	for _, column := range columns[:min(len(columns), mostListed)] {
		names = append(names, fmt.Sprintf("%.60q", f.header[column]))
	}
	return strings.Join(names, between)
}

func (f finder) where(keep func(column int) bool) (columns []int) {
	for column := range f.header {
		if keep(column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func (f finder) pointColumns(side meaning) [][]int {
	with := func(axis meaning) []int {
		return f.where(func(i int) bool { return f.meanings[i].side() == side && f.meanings[i].has(axis) })
	}
	for _, axes := range [][2]meaning{{latitude, longitude}, {axisY, axisX}} {
		if lat, lng := with(axes[0]), with(axes[1]); lat != nil && lng != nil && !slices.Equal(lat, lng) {
			return [][]int{lat, lng}
		}
	}
	points := f.where(func(i int) bool { return f.meanings[i].side() == side && f.holdsPoints(i) })
	if points == nil {
		return nil
	}
	return [][]int{points}
}

func (f finder) holdsPoints(column int) bool {
	return slices.ContainsFunc(f.sample, func(r row) bool { return wktPoint.MatchString(r.cell(column)) })
}

func (f finder) zoneColumns(side meaning) []int {
	return f.where(func(i int) bool { return namesZone(f.header[i], side) })
}

func (l layout) names(header []string) Columns {
	name := func(columns []int) string { return headersOf(header, columns) }
	return Columns{Time: name(l.time), Pickup: name(l.pickup.columns(l.zones != nil)), Dropoff: name(l.dropoff.columns(l.zones != nil))}
}

func headersOf(header []string, columns []int) string {
	var names []string
	for _, column := range columns {
		names = append(names, header[column])
	}
	return strings.Join(names, ",")
}
