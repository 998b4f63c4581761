package match

import (
	"math"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
)

// Travel says how long a drive takes. A drive by way of a third point must
// never be quicker than the direct one.
type Travel interface {
	TimeMs(from, to geo.Point) int64
}

// Roads is Travel along streets. The nearest car may not be the soonest, and a drive
// costs much less to work out beside others that share an end.
type Roads interface {
	Travel
	// Prepare works out the drives from each of some points to each of some others.
	Prepare(from, to []geo.Point)
	// Routing says whether a drive's time is that of a route.
	Routing(from, to geo.Point) geo.Routing
	// Straight is a cheap guess at the times.
	Straight() Travel
}

// RoutingOf is empty unless the travel is Roads.
func RoutingOf(travel Travel, from, to geo.Point) geo.Routing {
	if roads, ok := travel.(Roads); ok {
		return roads.Routing(from, to)
	}
	return ""
}

// ThroughMs is how long a drive takes by way of some stops.
func ThroughMs(travel Travel, from geo.Point, stops []geo.Point, to geo.Point) (total int64) {
	for _, stop := range stops {
		total, from = total+travel.TimeMs(from, stop), stop
	}
	return total + travel.TimeMs(from, to)
}

// GreatCircle is travel along great circles at one speed, which must be positive.
type GreatCircle struct {
	SpeedKmh float64
}

// TimeMs rounds up, so that no estimate needs a car to outrun the speed.
func (g GreatCircle) TimeMs(from, to geo.Point) int64 {
	return int64(math.Ceil(geo.DistanceM(from, to) * 3600 / g.SpeedKmh))
}

// Policy is a way of choosing drivers.
type Policy string

// The policies. The zero value means Batch.
const (
	// Batch chooses for all waiting trips at once, and shares and chains cars.
	Batch Policy = "batch"
	// NearestFirst gives each trip, oldest first, the nearest empty car. It is
	// the baseline to compare with.
	NearestFirst Policy = "nearest"
)

// Options are the operator's choices. Start from DefaultOptions.
type Options struct {
	Policy Policy
	Travel Travel
	// MaxPickupM bounds the distance to a pickup from a car, or from the end of
	// the trip that it is finishing. It also bounds a hint.
	MaxPickupM float64
	// PoolMaxWaitMs is the wait promised to a pool rider. A car that is empty, or
	// about to be, may take longer, and then its estimate is the promise.
	PoolMaxWaitMs int64
	// PoolMaxDetour bounds a pool rider's extra time on board, over the direct time.
	PoolMaxDetour float64
	// ChainMs is how soon a driver's last trip must end for the next to be offered.
	ChainMs int64
	// EarlyMs is the longest that a driver is sent to wait at a pickup.
	EarlyMs int64
	// MaxStops bounds the pickups and drop-offs in a car's plan. Its trips' own stops come on top.
	MaxStops int
}

// DefaultOptions suit a city.
func DefaultOptions() Options {
	return Options{
		Policy: Batch, Travel: GreatCircle{SpeedKmh: 18}, MaxPickupM: 20_000,
		PoolMaxWaitMs: 480_000, PoolMaxDetour: 0.4, ChainMs: 120_000, EarlyMs: 60_000, MaxStops: 10,
	}
}

// Request is a trip that waits for a driver.
type Request struct {
	TripID          string
	Kind            dispatch.Kind
	Pickup, Dropoff geo.Point
	// Stops come between those. A trip with any shares no car, though it may follow another trip.
	Stops       []geo.Point
	Seats       int      // may be 0 for an order that takes none
	Requires    []string // tags that the car must have
	RequestedAt int64
	// NotBefore is the time of an advance booking, or when an order is ready.
	NotBefore int64
	// PickupBy is a hard deadline: a car that would be later is not chosen.
	PickupBy int64
	// DeliverBy is an order's deadline. If no courier can keep it, a late one is chosen.
	DeliverBy int64
	// Excluded drivers are never chosen.
	Excluded []string
	// Lapsed drivers are chosen, in this order, only when no other is left.
	Lapsed []string
}

// Car is a driver on shift who has no open offer.
type Car struct {
	DriverID    string
	Point       geo.Point
	Seats       int
	Tags        []string
	Stops       []Stop // what is left of the plan, in driving order
	PlanVersion uint64
	// Paused cars are never chosen. They are there to be explained.
	Paused bool
	// Unreliable says that Point may be kilometres out. Such a car is chosen only
	// when no other is left but those whose offer lapsed.
	Unreliable bool
	// MoveTo is the hint that the driver is following, if any. Only Hints reads it.
	MoveTo *geo.Point
}

// Stop is a place in a car's plan, with the promises made about it. A drop-off
// whose trip has no pickup in the plan is of someone on board.
type Stop struct {
	TripID    string
	Type      dispatch.StopType
	Kind      dispatch.Kind
	Point     geo.Point
	Seats     int
	NotBefore int64 // a car that is earlier waits
	By        int64 // the promised latest time
	// MaxOnBoardMs is a drop-off's promised longest time since the pickup. Zero
	// is no promise.
	MaxOnBoardMs int64
	// PickedUpAt must be set on a drop-off once its pickup has left the plan.
	PickedUpAt int64
	// Unshared says that the trip has the car to itself, whatever its Kind.
	Unshared bool
}

// Round is all that one round sees. Assign changes none of it.
type Round struct {
	Now      int64
	Requests []Request
	Cars     []Car
	// Explain asks for Result.Candidates, which about doubles the work.
	Explain bool
}

// Result is what a round decided.
type Result struct {
	// Assignments name each trip and each driver at most once.
	Assignments []Assignment
	// Candidates holds the drivers considered for each of Round.Requests, soonest first.
	Candidates [][]Candidate
}

// Assignment is a trip to offer to a driver.
type Assignment struct {
	TripID, DriverID string
	Request, Car     int    // positions in the Round
	PlanVersion      uint64 // of the plan that the trip was fitted into
	// Pickup and Dropoff are the new stops, which carry the promises made.
	Pickup, Dropoff Stop
	// PickupIndex and DropoffIndex are their positions in the new plan.
	PickupIndex, DropoffIndex int
	// PickupAt and DropoffAt are estimates.
	PickupAt, DropoffAt int64
}

// Candidate is a driver who was considered for a trip.
type Candidate struct {
	DriverID string
	// EtaMs is the time to the pickup: within the plan if the trip fits into it,
	// and otherwise by driving straight there.
	EtaMs   int64
	Outcome Outcome
	// Routing is that of the drive straight there, and empty unless the Travel is Roads.
	Routing geo.Routing
}

// Outcome says why a candidate was chosen or passed over.
type Outcome string

// The outcomes.
const (
	Chosen        Outcome = "chosen"
	Named         Outcome = "named"
	Costlier      Outcome = "better_driver_chosen"
	Taken         Outcome = "given_another_trip"
	Declined      Outcome = "declined"
	OfferLapsed   Outcome = "let_offer_expire"
	Paused        Outcome = "paused"
	Unreliable    Outcome = "unreliable_position"
	TooFewSeats   Outcome = "too_few_seats"
	MissingTag    Outcome = "missing_tag"
	Occupied      Outcome = "on_another_trip"
	PlanFull      Outcome = "plan_full"
	TooFar        Outcome = "too_far"
	TooLate       Outcome = "too_late"
	TooEarly      Outcome = "too_early"
	BreaksPromise Outcome = "would_break_promise"
)
