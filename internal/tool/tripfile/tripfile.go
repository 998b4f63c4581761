// Package tripfile reads trip histories from CSV files, as publishers write
// them and as spreadsheets save them. It finds the request time and both ends
// of each trip by the meaning of the headers, and accounts for every row that
// it cannot use.
package tripfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/geo"
)

// Options override what the reader would work out from the file. Error
// messages call them by their command-line flags.
type Options struct {
	Columns   Columns
	DateOrder DateOrder
	Zones     Zones
	// Limit is how many data rows to read, usable or not; 0 reads all.
	Limit int
	// History, if it is set, asks for File.Rides.
	History *History
}

// Columns names the columns that a trip is read from. Each field holds one
// column or two with a comma between them, by header or by position from 1.
type Columns struct {
	Time    string // one column, or DATE,TIME
	Pickup  string // LAT,LNG, or one column of WKT points or of zone ids
	Dropoff string // like Pickup
}

// Trip is one usable row.
type Trip struct {
	Row     int           // 1 is the file's first data row; empty rows do not count
	At      time.Duration // since the file's earliest request
	Pickup  geo.Point
	Dropoff geo.Point
}

// File is what a trip file holds.
type File struct {
	Columns Columns // the headers that were read
	Rows    int     // data rows: the trips and the skipped
	Trips   []Trip  // never empty; in time order, then in file order
	Skips   []Skip  // in order of first appearance
	// Rides has the trips of a history, in file order, and DropoffTime the header of their ends.
	Rides       []Ride
	DropoffTime string
}

// Skip counts the rows that were unusable for one reason.
type Skip struct {
	Reason   string `json:"reason"`
	Rows     int    `json:"rows"`
	FirstRow int    `json:"first_row"`
	Value    string `json:"value,omitempty"` // the cell at fault in that row
}

func (s Skip) String() string {
	text := fmt.Sprintf("%d with %s, first at row %d", s.Rows, s.Reason, s.FirstRow)
	if s.Value != "" {
		text += fmt.Sprintf(" (%.40q)", s.Value)
	}
	return text
}

// Skipped is the number of unusable rows.
func (f *File) Skipped() int { return f.Rows - len(f.Trips) }

// Starts places a fleet: driver i starts at the drop-off of the i-th trip,
// wrapping round.
func (f *File) Starts(drivers int) []geo.Point {
	starts := make([]geo.Point, drivers)
	for i := range starts {
		starts[i] = f.Trips[i%len(f.Trips)].Dropoff
	}
	return starts
}

// Load reads the trip file at path.
func Load(path string, options Options) (*File, error) {
	input, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	file, err := Read(input, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Read reads a trip file, plain or gzipped. A file with no usable row is an
// error that says why the rows were skipped.
func Read(input io.Reader, options Options) (*File, error) {
	if options.Limit < 0 {
		return nil, fmt.Errorf("--limit must not be negative, as %d is", options.Limit)
	}
	dates, err := newCalendar(options.DateOrder)
	if err != nil {
		return nil, err
	}
	table, err := openTable(input, func(head []byte) heading { return findHeader(head, options.Columns) })
	if err != nil {
		return nil, err
	}
	layout, err := findLayout(table, options)
	if err != nil {
		return nil, err
	}
	if layout.zones, err = options.Zones.load(); err != nil {
		return nil, err
	}
	r := reader{layout: layout, dates: dates, zone: time.UTC, file: File{Columns: layout.names(table.header)}}
	if options.History != nil {
		r.zone, dates.weekdays, r.file.DropoffTime = options.History.Zone, true, headersOf(table.header, layout.dropoffTime)
	}
	if err := r.scan(table, options.Limit); err != nil {
		return nil, err
	}
	return r.finish()
}

// reader holds a file between its two passes: times can be read only once
// every row has been checked for the order of day and month.
type reader struct {
	layout layout
	dates  *calendar
	// zone is for times without one. UTC keeps the gaps between trips, whatever the machine's own zone.
	zone        *time.Location
	file        File
	times, ends []string // of file.Trips; only a history has ends
}

func (r *reader) scan(table *table, limit int) error {
	for {
		full := limit > 0 && r.file.Rows == limit
		if full && !r.dates.isAmbiguous() {
			return nil
		}
		row, err := table.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		when := timeText(row, r.layout.time)
		if err := r.dates.observe(when, row.line); err != nil {
			return err
		}
		if full {
			continue
		}
		r.file.Rows++
		trip, flaw := r.layout.ends(row, r.file.Rows)
		if flaw.reason != "" {
			r.skip(r.file.Rows, flaw)
			continue
		}
		r.file.Trips = append(r.file.Trips, trip)
		r.times = append(r.times, strings.Clone(when))
		if r.layout.dropoffTime != nil {
			r.ends = append(r.ends, strings.Clone(timeText(row, r.layout.dropoffTime)))
		}
	}
}

func (r *reader) finish() (*File, error) {
	order, err := r.dates.order()
	if err != nil {
		return nil, err
	}
	trips := r.file.Trips[:0]
	for i, trip := range r.file.Trips {
		at, ok := parseTime(r.times[i], order, r.zone)
		switch {
		case r.times[i] == "":
			r.skip(trip.Row, flaw{reason: "no time"})
		case !ok:
			r.skip(trip.Row, flaw{"an unreadable time", r.times[i]})
		case r.ends == nil || r.addRide(trip, at, r.ends[i], order):
			trip.At = time.Duration(at.UnixNano())
			trips = append(trips, trip)
		}
	}
	slices.SortFunc(r.file.Skips, func(a, b Skip) int { return cmp.Compare(a.FirstRow, b.FirstRow) })
	if len(trips) == 0 {
		return nil, fmt.Errorf("no usable row among %d: %s", r.file.Rows, join(r.file.Skips))
	}
	slices.SortFunc(trips, func(a, b Trip) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Row, b.Row)) })
	first := trips[0].At
	for i := range trips {
		trips[i].At -= first
	}
	file := r.file
	file.Trips = trips
	return &file, nil
}

func (r *reader) skip(row int, why flaw) {
	for i := range r.file.Skips {
		if r.file.Skips[i].Reason == why.reason {
			r.file.Skips[i].Rows++
			return
		}
	}
	r.file.Skips = append(r.file.Skips, Skip{Reason: why.reason, Rows: 1, FirstRow: row, Value: why.value})
}

func join(skips []Skip) string {
	texts := make([]string, len(skips))
	for i, skip := range skips {
		texts[i] = skip.String()
	}
	return strings.Join(texts, "; ")
}
