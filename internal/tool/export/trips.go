package export

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
)

type trip = client.Trip

var tripColumns = []column[trip]{
	{"id", func(t trip) cell { return text(t.ID) }},
	{"kind", func(t trip) cell { return text(t.Kind) }},
	{"status", func(t trip) cell { return text(t.Status) }},
	{"rider_id", func(t trip) cell { return text(t.RiderID) }},
	{"driver_id", func(t trip) cell { return text(t.DriverID) }},
	{"vehicle_id", func(t trip) cell { return ifSet(t.Vehicle, func(v client.Vehicle) cell { return text(v.ID) }) }},
	{"city", func(t trip) cell { return ifSet(t.City, func(c client.City) cell { return text(c.ID) }) }},
	{"seats", func(t trip) cell { return integer(t.Seats) }},
	{"created_at", func(t trip) cell { return moment(t.CreatedAt) }},
	{"started_at", func(t trip) cell { return moment(changeTo(t, isStart).Time) }},
	{"ended_at", func(t trip) cell { return moment(changeTo(t, client.TripStatus.Ended).Time) }},
	{"ended_by", func(t trip) cell { return text(changeTo(t, client.TripStatus.Ended).By) }},
	{"reason", func(t trip) cell { return text(changeTo(t, client.TripStatus.Ended).Reason) }},
	{"pickup_lat", func(t trip) cell { return decimal(t.Pickup.Lat) }},
	{"pickup_lng", func(t trip) cell { return decimal(t.Pickup.Lng) }},
	{"dropoff_lat", func(t trip) cell { return decimal(t.Dropoff.Lat) }},
	{"dropoff_lng", func(t trip) cell { return decimal(t.Dropoff.Lng) }},
	{"distance_m", ofFare(func(f client.Fare) cell { return decimal(f.DistanceM) })},
	{"duration_s", ofFare(func(f client.Fare) cell { return decimal(f.DurationS) })},
	{"currency", ofFare(func(f client.Fare) cell { return text(f.Currency) })},
	{"fare", ofFare(func(f client.Fare) cell { return integer(f.Total) })},
	{"fare_basis", ofFare(func(f client.Fare) cell { return text(f.Basis) })},
	{"commission", ofFare(func(f client.Fare) cell { return integer(f.Commission) })},
	{"tipped", func(t trip) cell { return integer(t.Payment.Tipped) }},
	{"refunded", func(t trip) cell { return integer(t.Payment.Refunded) }},
	{"payment_method", func(t trip) cell { return text(t.Payment.Method) }},
	{"payment_status", func(t trip) cell { return text(t.Payment.Status) }},
	{"booked_for", func(t trip) cell { return ifSet(cmp.Or(t.PickupAt, t.ReadyAt), moment) }},
	{"accepted_at", func(t trip) cell { return moment(reached(t, client.TripAccepted)) }},
	{"arrived_at", func(t trip) cell { return moment(reached(t, client.TripArrived)) }},
	{"quote", func(t trip) cell { return ifSet(t.Quote, func(f client.Fare) cell { return integer(f.Total) }) }},
	{"quote_currency", func(t trip) cell { return ifSet(t.Quote, func(f client.Fare) cell { return text(f.Currency) }) }},
}

// Trips writes the trips that match and were requested in the period, newest first, and counts them.
func Trips(ctx context.Context, api *client.Client, filter client.TripFilter, period Period, out io.Writer) (int, error) {
	filter.From, filter.To, filter.PageSize = period.Since, period.Before, 500
	return writeCSV(out, tripColumns, api.Trips(ctx, filter))
}

func ifSet[T any](value *T, show func(T) cell) cell {
	if value == nil {
		return ""
	}
	return show(*value)
}

func ofFare(show func(client.Fare) cell) func(trip) cell {
	return func(t trip) cell { return ifSet(t.Fare, show) }
}

// reached is when the trip's own driver brought it to a status, or zero. An earlier driver's steps do not count.
func reached(t trip, status client.TripStatus) (at time.Time) {
	for _, c := range t.History {
		if c.Status == client.TripSearching || c.Status == client.TripOffered {
			at = time.Time{}
		} else if c.Status == status && at.IsZero() {
			at = c.Time
		}
	}
	return at
}

func isStart(status client.TripStatus) bool { return status == client.TripInProgress }

// changeTo is zero if the trip has had no such status.
func changeTo(t trip, wanted func(client.TripStatus) bool) client.Change {
	if i := slices.IndexFunc(t.History, func(c client.Change) bool { return wanted(c.Status) }); i >= 0 {
		return t.History[i]
	}
	return client.Change{}
}
