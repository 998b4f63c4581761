package client

import "time"

// TripStatus is how far a trip has come.
type TripStatus string

// The statuses of a trip, in order. It ends in one of the last three.
const (
	TripScheduled  TripStatus = "scheduled"
	TripSearching  TripStatus = "searching"
	TripOffered    TripStatus = "offered"
	TripAccepted   TripStatus = "accepted"
	TripArrived    TripStatus = "arrived"
	TripInProgress TripStatus = "in_progress"
	TripCompleted  TripStatus = "completed"
	TripCancelled  TripStatus = "cancelled"
	TripUnmatched  TripStatus = "unmatched"
)

// Ended reports whether the status is final.
func (s TripStatus) Ended() bool {
	return s == TripCompleted || s == TripCancelled || s == TripUnmatched
}

// TripKind is the service that a rider asks for.
type TripKind string

// The kinds of trip.
const (
	KindRide     TripKind = "ride"
	KindPool     TripKind = "pool"
	KindDelivery TripKind = "delivery"
)

// Party is who changed a trip.
type Party string

// The parties. All but the system can cancel.
const (
	ByRider    Party = "rider"
	ByDriver   Party = "driver"
	ByOperator Party = "operator"
	BySystem   Party = "system"
)

// Trip is one request for a ride, from the search to its end.
type Trip struct {
	ID             string       `json:"id"`
	Version        int64        `json:"version" doc:"Starts at 1 and grows with each change of status, edit, stop that is marked, and extra that is set."`
	Kind           TripKind     `json:"kind" enum:"ride,pool,delivery"`
	Status         TripStatus   `json:"status" enum:"scheduled,searching,offered,accepted,arrived,in_progress,completed,cancelled,unmatched"`
	RiderID        string       `json:"rider_id"`
	DriverID       Optional     `json:"driver_id" nullable:"true" doc:"Set from offered on."`
	Pickup         Point        `json:"pickup"`
	Dropoff        Point        `json:"dropoff"`
	Seats          int          `json:"seats"`
	Requires       []string     `json:"requires"`
	PickupAt       *time.Time   `json:"pickup_at"`
	ReadyAt        *time.Time   `json:"ready_at"`
	DeliverBy      *time.Time   `json:"deliver_by"`
	PickupEta      *time.Time   `json:"pickup_eta" doc:"From the offer until the start."`
	DropoffEta     *time.Time   `json:"dropoff_eta" doc:"From the offer until the end."`
	Promise        *Promise     `json:"promise" doc:"For a pooled trip or a delivery, from the offer on."`
	City           *City        `json:"city"`
	CreatedAt      time.Time    `json:"created_at"`
	Vehicle        *Vehicle     `json:"vehicle"`
	DriverLocation *Fix         `json:"driver_location" doc:"Where the car is, while the trip has a driver and has not ended. A rider sees it from accepted on."`
	History        []Change     `json:"history" doc:"Oldest first."`
	Fare           *Fare        `json:"fare" doc:"Set when the trip ends, if there is anything to pay."`
	Review         *Review      `json:"review" doc:"Set if the fare was held back, because the car was never at the pickup."`
	Payment        Payment      `json:"payment"`
	Transaction    *Transaction `json:"transaction,omitempty" doc:"Only in an event about money."`
	// Settlement is the only field in the data of a settlement.recorded event, which has no trip.
	Settlement *SettlementRecord `json:"settlement,omitempty" hidden:"true"`
	// Erased is likewise the only field in the data of a person.erased event.
	Erased *ErasedPerson `json:"erased,omitempty" hidden:"true"`
	// So is Handover in that of a driver.handed_over event.
	Handover *Handover `json:"handover,omitempty" hidden:"true"`
	// Profile is likewise the only field in the data of an event about a profile.
	Profile *ProfileChange `json:"profile,omitempty" hidden:"true"`
	Ratings *TripRatings   `json:"ratings,omitempty" doc:"A rider or a driver sees only the one that they gave."`
	Quote   *Fare          `json:"quote" doc:"The estimate at booking, or at the last edit; null with no tariff."`

	WaitedS      int64         `json:"waited_s,omitzero" doc:"How long the car waited at the pickup. Set at the start, if the tariff prices that."`
	Extras       []TripExtra   `json:"extras,omitempty" doc:"What its tariff lets the driver add."`
	ExtraChanges []ExtraChange `json:"extra_changes,omitempty" doc:"Oldest first."`

	Stops       []TripStop        `json:"stops" doc:"Between the pickup and the drop-off, in order."`
	Returning   bool              `json:"returning,omitzero" doc:"A parcel goes back: the booked drop-off has become the last stop, and the pickup the drop-off."`
	Contact     *Contact          `json:"contact" doc:"A driver sees it from accepting until the end."`
	Note        string            `json:"note,omitempty"`
	PIN         string            `json:"pin,omitempty" doc:"The drop-off's. No driver or event is shown it."`
	PINRequired bool              `json:"pin_required,omitzero"`
	Proof       *Proof            `json:"proof,omitempty" doc:"The drop-off's."`
	Metadata    map[string]string `json:"metadata,omitempty" doc:"For operators and backends only."`
	Edits       []Edit            `json:"edits,omitempty" doc:"The latest 50, oldest first. For operators and backends only."`

	NamedDriverID Optional `json:"named_driver_id" nullable:"true" doc:"Who is offered the trip first. Riders and other drivers do not see it."`
	Hailed        bool     `json:"hailed,omitzero" doc:"A street hail has no quote, and its dropoff is its pickup until it is completed."`
}

// Change is one step in a trip's history.
type Change struct {
	Status   TripStatus `json:"status" doc:"The status that the trip entered."`
	Time     time.Time  `json:"time"`
	DriverID string     `json:"driver_id,omitempty" doc:"The driver concerned."`
	By       Party      `json:"by" enum:"rider,driver,operator,system"`
	Actor    string     `json:"actor,omitempty" doc:"Whose token made an operator's change, as role:subject. For operators and backends only."`
	Reason   string     `json:"reason,omitempty"`
}

// Vehicle is the car that serves a trip.
type Vehicle struct {
	ID    string   `json:"id"`
	Seats int      `json:"seats"`
	Tags  []string `json:"tags"`
	// These are empty if the firm has not given them.
	Plate  string `json:"plate,omitempty"`
	Make   string `json:"make,omitempty"`
	Model  string `json:"model,omitempty"`
	Colour string `json:"colour,omitempty"`
}

// TripRequest asks for a trip. RiderID, Pickup and Dropoff are required.
type TripRequest struct {
	RiderID   string    `json:"rider_id" minLength:"1" maxLength:"128"`
	Pickup    Point     `json:"pickup"`
	Dropoff   Point     `json:"dropoff"`
	Kind      TripKind  `json:"kind,omitempty" enum:"ride,pool,delivery" doc:"The default is ride."`
	Seats     int       `json:"seats,omitempty" minimum:"1" maximum:"100" doc:"The default is 1."`
	Requires  []string  `json:"requires,omitempty" maxItems:"16" doc:"Tags that the vehicle must have."`
	PickupAt  time.Time `json:"pickup_at,omitzero" doc:"The default is at once."`
	ReadyAt   time.Time `json:"ready_at,omitzero" doc:"When a delivery can be collected."`
	DeliverBy time.Time `json:"deliver_by,omitzero" doc:"When a delivery should have arrived."`
	Payment   *Card     `json:"payment,omitempty" doc:"The card to charge when the trip ends, or the method account. The default is cash."`
	DriverID  string    `json:"driver_id,omitempty" maxLength:"128" doc:"The driver to offer the trip to first. Only for backends and operators."`

	QuoteID     string    `json:"quote_id,omitempty" maxLength:"131072" doc:"The id of a quote for this trip, whose price it then pays."`
	AgreedPrice *int64    `json:"agreed_price,omitempty" minimum:"0" maximum:"1000000000" doc:"The price, with all taxes. Only for backends and operators."`
	Discount    *Discount `json:"discount,omitempty" doc:"Only for backends and operators."`

	Stops    []TripStop        `json:"stops,omitempty" maxItems:"20" doc:"Between the pickup and the drop-off, in order. Not for a pooled trip."`
	Contact  *Contact          `json:"contact,omitempty"`
	Note     string            `json:"note,omitempty" maxLength:"500" doc:"For the driver."`
	PIN      string            `json:"pin,omitempty" doc:"4 to 12 digits that the driver must give to complete a delivery."`
	Metadata map[string]string `json:"metadata,omitempty" doc:"Up to 20 pairs, for operators and backends only."`
	// IdempotencyKey is made up if empty, which covers the Client's own
	// retries. Set it to get the same trip from a later call too.
	IdempotencyKey string `json:"-"`
}

// DriverAction names the driver who acts on a trip.
type DriverAction struct {
	DriverID string    `json:"driver_id" minLength:"1" maxLength:"128"`
	OfferID  string    `json:"offer_id,omitempty" doc:"If given, the action applies to this offer only."`
	Proof    *Proof    `json:"proof,omitempty" doc:"For complete only."`
	Time     time.Time `json:"time,omitzero" doc:"When the driver acted, by the clock that dates the fixes. The default is now."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Cancellation says who cancels a trip, and why.
type Cancellation struct {
	By       Party     `json:"by" enum:"rider,driver,operator"`
	DriverID string    `json:"driver_id,omitempty" maxLength:"128" doc:"Required if by is driver."`
	Reason   string    `json:"reason,omitempty" maxLength:"1024"`
	Time     time.Time `json:"time,omitzero" doc:"When the driver acted, by the clock that dates the fixes. The default is now."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// ForcedCompletion says why an operator ends a trip in its driver's place.
type ForcedCompletion struct {
	Reason string `json:"reason" minLength:"1" maxLength:"1024"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// TripFilter selects trips. An empty field selects all.
type TripFilter struct {
	Status   TripStatus
	City     string
	RiderID  string
	DriverID string
	Review   ReviewStatus
	// From and To bound CreatedAt. To is excluded.
	From, To time.Time
	PageSize int // up to 500; 0 means 100
}

// TripPage is a part of the list of trips.
type TripPage struct {
	Trips              []Trip   `json:"trips" doc:"Newest first. A page may be short, or empty, and not be the last."`
	Cursor             Optional `json:"cursor" nullable:"true" doc:"Leads to the next page; null on the last."`
	UnreachableRegions []string `json:"unreachable_regions,omitempty" doc:"The regions whose trips are missing from this page."`
}

// ReasonNoShow makes a driver's [Cancellation] after [Client.Arrive] end the
// trip instead of sending it back to searching.
const ReasonNoShow = "no_show"

// Promise is what no trip that joins the same car later may break.
type Promise struct {
	PickupBy    *time.Time `json:"pickup_by" doc:"For a pooled trip."`
	MaxOnBoardS *float64   `json:"max_on_board_s" doc:"For a pooled trip."`
	DropoffBy   *time.Time `json:"dropoff_by" doc:"For a delivery."`
}

// Failure says why a delivery could not be handed over.
type Failure struct {
	DriverID string    `json:"driver_id" minLength:"1" maxLength:"128"`
	Reason   string    `json:"reason" minLength:"1" maxLength:"1024"`
	Return   bool      `json:"return,omitzero" doc:"Take the parcel back to the pickup. The trip goes on, and that leg is paid."`
	Proof    *Proof    `json:"proof,omitempty"`
	Time     time.Time `json:"time,omitzero" doc:"When the driver acted, by the clock that dates the fixes. The default is now."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Explanation says how a matching round dealt with a trip.
type Explanation struct {
	Candidates []Candidate `json:"candidates" doc:"Soonest first, or in the order of an airport's queue."`
}

// Candidate is a driver who was considered for a trip.
type Candidate struct {
	DriverID string  `json:"driver_id"`
	EtaS     float64 `json:"eta_s" doc:"Seconds to the pickup."`
	Outcome  string  `json:"outcome" example:"chosen" doc:"Why the driver was chosen or passed over."`
	Measurement
}

// ReviewStatus says what has become of a fare that was held back.
type ReviewStatus string

// The statuses of a review.
const (
	ReviewPending ReviewStatus = "pending"
	ReviewCharged ReviewStatus = "charged"
	ReviewWaived  ReviewStatus = "waived"
)

// Review belongs to a completed trip whose car was never at the pickup. While it
// is pending, the trip has no fare, and nothing is posted or charged.
type Review struct {
	Status    ReviewStatus `json:"status" enum:"pending,charged,waived"`
	DecidedAt *time.Time   `json:"decided_at"`
	Actor     string       `json:"actor,omitempty" doc:"Whose token decided, as role:subject. For operators and backends only."`
	Reason    string       `json:"reason,omitempty" doc:"For operators and backends only."`
}

// Decision is what to do with a fare that is held for review.
type Decision string

// The decisions.
const (
	ChargeFare Decision = "charge"
	WaiveFare  Decision = "waive"
)

// FareDecision ends a review.
type FareDecision struct {
	Decision Decision `json:"decision" enum:"charge,waive"`
	Amount   int64    `json:"amount,omitempty" minimum:"1" doc:"What to charge, in minor units. The default is the quote."`
	Reason   string   `json:"reason" minLength:"1" maxLength:"1024"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Trail is where a trip went with its rider on board, as a GeoJSON Feature.
type Trail struct {
	Type       string          `json:"type" enum:"Feature"`
	ID         string          `json:"id" doc:"The trip's id."`
	Geometry   *TrailLine      `json:"geometry" doc:"Null until there is a point."`
	Properties TrailProperties `json:"properties"`
}

// TrailLine is a GeoJSON LineString.
type TrailLine struct {
	Type        string       `json:"type" enum:"LineString"`
	Coordinates [][2]float64 `json:"coordinates" doc:"Longitude and latitude, in order of time. A lone point comes twice."`
}

// TrailProperties is what a Trail's points measure.
type TrailProperties struct {
	Times     []time.Time `json:"times" doc:"One for each coordinate."`
	DistanceM float64     `json:"distance_m" doc:"Metered, so without the spikes and jitter that the line shows."`
	DurationS float64     `json:"duration_s" doc:"From the trip's start to its end, or to now."`
	Flaw      string      `json:"flaw,omitempty" enum:"too_few_points,trail_incomplete" doc:"Why the trail cannot be billed."`
}
