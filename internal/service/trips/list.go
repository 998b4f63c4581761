package trips

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

// The sizes of a page of trips.
const (
	defaultPageSize = 100
	maxPageSize     = 500
)

// listParallel bounds the calls in flight to the drivers' homes of a list of trips.
const listParallel = 64

// Query selects a page of trips. An empty field matches any trip.
type Query struct {
	Status   dispatch.Status
	City     string
	RiderID  string
	DriverID string
	Review   dispatch.ReviewStatus
	Period   partition.Period
	Cursor   string // from the previous page
	Limit    int    // 0 means defaultPageSize
}

// Page is a run of trips, newest first. A page may be short, even empty, when
// few trips match; only an empty Cursor means that there are no more.
type Page struct {
	Trips  []View
	Cursor string
}

type listRequest struct {
	Filter partition.Filter `cbor:"1,keyasint"`
	Before string           `cbor:"2,keyasint,omitempty"`
	Limit  int              `cbor:"3,keyasint"`
}

// List reads a page from every partition and merges them. Trips made after the
// first page do not shift the later ones.
func (s *Service) List(ctx context.Context, q Query) (Page, error) {
	if err := s.checkQuery(q); err != nil {
		return Page{}, err
	}
	first, end := q.Period.IDs()
	request := listRequest{
		Filter: partition.Filter{Status: q.Status, City: q.City, RiderID: q.RiderID, DriverID: q.DriverID, Review: q.Review, Period: q.Period},
		Before: min(cmp.Or(q.Cursor, end), end), Limit: cmp.Or(q.Limit, defaultPageSize),
	}
	pages, err := partition.AskAll(ctx, s.config.Machines, s.list.Call, request)
	if err != nil {
		return Page{}, err
	}
	merged := partition.Merge(pages, request.Limit)
	merged.Trips = slices.DeleteFunc(merged.Trips, func(t *dispatch.Trip) bool { return !q.Period.Holds(t.ID, t.CreatedAt) })
	if merged.Floor < first {
		merged.Floor = ""
	}
	return Page{Trips: s.views(ctx, merged.Trips), Cursor: merged.Floor}, nil
}

func (s *Service) views(ctx context.Context, trips []*dispatch.Trip) []View {
	ctx, cancel := context.WithTimeout(ctx, time.Second/2)
	defer cancel()
	views := make([]View, len(trips))
	var calls errgroup.Group
	calls.SetLimit(listParallel)
	for i, t := range trips {
		calls.Go(func() error {
			views[i] = s.view(ctx, t)
			return nil
		})
	}
	_ = calls.Wait() // none of them fails
	return views
}

func (s *Service) checkQuery(q Query) error {
	if _, ok := partition.ParseTripID(q.Cursor, math.MaxInt); !ok && q.Cursor != "" { // it may be another region's
		return fault.InvalidField("cursor must be one that an earlier page returned")
	}
	if q.Status != "" && !q.Status.Valid() {
		return fault.InvalidField("status %.64q is not a trip's status", q.Status)
	}
	if q.Review != "" {
		if err := s.config.Machines.Require(dispatch.Version2, "listing reviews"); err != nil {
			return err
		}
	}
	if q.Period.To != 0 && q.Period.To < q.Period.From {
		return fault.InvalidField("to must not be before from")
	}
	if q.Limit < 0 || q.Limit > maxPageSize {
		return fault.InvalidField("limit must be from 1 to %d, not %d", maxPageSize, q.Limit)
	}
	return cmp.Or(checkText("city", q.City, maxKeyBytes), checkText("rider_id", q.RiderID, MaxIDBytes), checkText("driver_id", q.DriverID, MaxIDBytes))
}
