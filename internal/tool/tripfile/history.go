package tripfile

import (
	"slices"
	"time"

	"github.com/hailring/hailring/geo"
)

// History says how to read a file for how long its trips took. Columns.Time is
// then the time of the pickup.
type History struct {
	// Zone is that of the times that name none.
	Zone *time.Location
	// DropoffTime names a column as Columns.Time does.
	DropoffTime string
}

// Ride is a trip of a history.
type Ride struct {
	Pickup, Dropoff      geo.Point
	PickedUp, DroppedOff time.Time
}

var (
	needPickupTime  = need{"the pickup time", needTime.flag, needTime.usage}
	needDropoffTime = need{"the drop-off time", "--dropoff-time-column", needTime.usage}
)

// pickupTimeRank puts the pickup before the request, since a wait is not a drive.
func (m meaning) pickupTimeRank() int {
	if rank := m.timeRank(); rank == 0 || !m.has(requested) {
		return 2 * rank
	}
	return 3
}

func (m meaning) dropoffTimeRank() int {
	if m.side() != dropoffSide {
		return 0
	}
	return (m ^ (dropoffSide | pickupSide)).pickupTimeRank()
}

func (f finder) rideTimes(namedPickup, namedDropoff string) (pickup, dropoff []int, err error) {
	if pickup, err = f.choose(needPickupTime, namedPickup, f.timeColumns(meaning.pickupTimeRank)); err != nil {
		return nil, nil, err
	}
	if len(pickup) == 1 && f.shapeOf(pickup[0]) == timeOfDay {
		return nil, nil, f.refuse(needPickupTime, f.quote(pickup, "")+" has no date, and speeds differ by the day of the week")
	}
	dropoff, err = f.choose(needDropoffTime, namedDropoff, f.timeColumns(meaning.dropoffTimeRank))
	if err == nil && slices.Equal(pickup, dropoff) {
		err = f.refuse(needDropoffTime, "the pickup time and the drop-off time are the same column")
	}
	return pickup, dropoff, err
}

// addRide keeps a trip of a history, or says why it is skipped. A drop-off time
// with no date is the first such time after the pickup.
func (r *reader) addRide(trip Trip, pickedUp time.Time, end string, order DateOrder) (kept bool) {
	pickedUp = pickedUp.In(r.zone)
	text, undated := end, clockText.MatchString(end)
	if undated {
		text = pickedUp.Format(time.DateOnly) + " " + end
	}
	droppedOff, ok := parseTime(text, order, r.zone)
	if undated && droppedOff.Before(pickedUp) {
		droppedOff = droppedOff.AddDate(0, 0, 1)
	}
	switch {
	case end == "":
		r.skip(trip.Row, flaw{reason: "no drop-off time"})
	case !ok:
		r.skip(trip.Row, flaw{"an unreadable drop-off time", end})
	case !droppedOff.After(pickedUp):
		r.skip(trip.Row, flaw{"a drop-off no later than the pickup", end})
	default:
		r.file.Rides = append(r.file.Rides, Ride{trip.Pickup, trip.Dropoff, pickedUp, droppedOff})
		return true
	}
	return false
}
