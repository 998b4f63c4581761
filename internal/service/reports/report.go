package reports

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

// The limits of one report.
const (
	maxDays = 400
	maxRows = 50_000
	// maxAsked is how many partitions are read at once, so that each answers in time on a small node.
	maxAsked = 4
)

var errTooManyRows = fault.New(fault.Invalid, "report_too_large",
	"the report would have over %d rows: ask for a shorter period, a longer interval, or one city or driver", maxRows)

// Grouping is what a report's rows are split by, besides time. The empty one is nothing.
type Grouping string

// The groupings.
const (
	ByCity   Grouping = "city"
	ByDriver Grouping = "driver"
)

// Query asks about the trips that were made from From until before To. The zone of From divides the intervals.
type Query struct {
	From, To time.Time
	Interval Interval
	Selection
}

// Selection picks and groups trips. An empty field matches any.
type Selection struct {
	GroupBy  Grouping `cbor:"1,keyasint,omitempty"`
	City     string   `cbor:"2,keyasint,omitempty"`
	DriverID string   `cbor:"3,keyasint,omitempty"`
}

// Report has a row for each interval and group with a trip, in that order.
type Report struct {
	Rows  []*Row
	Total Tally
}

// Row is the trips of one interval and group.
type Row struct {
	Cell  `cbor:"1,keyasint"`
	Tally `cbor:"2,keyasint"`
}

// Cell names a row. Its Group is empty for the trips with no city, or no driver.
type Cell struct {
	StartMs int64  `cbor:"1,keyasint"`
	EndMs   int64  `cbor:"2,keyasint"`
	Group   string `cbor:"3,keyasint,omitempty"`
}

type rowSet map[Cell]*Row

func (rows rowSet) at(c Cell) *Row {
	row := rows[c]
	if row == nil {
		row = &Row{Cell: c}
		rows[c] = row
	}
	return row
}

// pageRequest carries the edges, so that one node's zone rules divide the whole report.
type pageRequest struct {
	Selection `cbor:"1,keyasint"`
	Edges     []int64 `cbor:"2,keyasint"`
	From      string  `cbor:"3,keyasint,omitempty"` // a trip's id
}

type page struct {
	Rows []*Row `cbor:"1,keyasint,omitempty"`
	Next string `cbor:"2,keyasint,omitempty"`
}

// readPage tallies the next of a partition's trips.
func readPage(m *partition.Machine, r pageRequest) (p page, err error) {
	rows, interval := rowSet{}, 0
	p.Next, err = m.Summaries(partition.Period{From: r.Edges[0], To: r.Edges[len(r.Edges)-1]}, r.From, func(s *partition.Summary) {
		if cmp.Or(r.City, s.City) != s.City || cmp.Or(r.DriverID, s.DriverID) != s.DriverID {
			return
		}
		if s.At < r.Edges[interval] || s.At >= r.Edges[interval+1] { // trips come nearly in order
			after, _ := slices.BinarySearch(r.Edges, s.At+1)
			interval = after - 1
		}
		cell := Cell{StartMs: r.Edges[interval], EndMs: r.Edges[interval+1]}
		switch r.GroupBy {
		case ByCity:
			cell.Group = s.City
		case ByDriver:
			cell.Group = s.DriverID
		}
		rows.at(cell).count(s)
	})
	for _, row := range rows {
		p.Rows = append(p.Rows, row)
	}
	return p, err
}

func (q Query) check() error {
	switch {
	case q.From.UnixMilli() <= 0:
		return fault.InvalidField("from must be after 1970-01-01")
	case q.To.UnixMilli() <= q.From.UnixMilli():
		return fault.InvalidField("to must be after from: it is the first time or date that is left out")
	case q.To.After(q.From.AddDate(0, 0, maxDays)):
		return fault.InvalidField("from and to must be at most %d days apart", maxDays)
	}
	return nil
}

// compile adds up every page of every partition.
func compile(ctx context.Context, q Query, partitions int, read func(context.Context, int, pageRequest) (page, error)) (*Report, error) {
	var mu sync.Mutex
	rows, edges := rowSet{}, q.Interval.edges(q.From, q.To)
	merge := func(p page) (total int) {
		mu.Lock()
		defer mu.Unlock()
		for _, row := range p.Rows {
			rows.at(row.Cell).add(&row.Tally)
		}
		return len(rows)
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxAsked)
	for id := range partitions {
		calls.Go(func() error {
			for request := (pageRequest{Selection: q.Selection, Edges: edges}); ; {
				p, err := read(ctx, id, request)
				if err != nil {
					return err
				}
				if merge(p) > maxRows {
					return errTooManyRows
				}
				if request.From = p.Next; p.Next == "" {
					return nil
				}
			}
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}

	report := &Report{}
	for _, row := range rows {
		sortWaits(row.WaitsS)
		report.Rows = append(report.Rows, row)
		report.Total.add(&row.Tally)
	}
	sortWaits(report.Total.WaitsS)
	slices.SortFunc(report.Rows, func(a, b *Row) int { return cmp.Or(cmp.Compare(a.StartMs, b.StartMs), cmp.Compare(a.Group, b.Group)) })
	return report, nil
}
