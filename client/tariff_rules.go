package client

// Meter is a taximeter. At each moment it advances by distance or by time,
// whichever is faster, and each unit that it completes is charged.
type Meter struct {
	UnitAmount    int64       `json:"unit_amount" minimum:"0"`
	UnitM         float64     `json:"unit_m" minimum:"1" maximum:"100000"`
	UnitS         float64     `json:"unit_s,omitzero" minimum:"0" maximum:"86400" doc:"At least 1. Without it, time is free."`
	IncludedUnits int64       `json:"included_units,omitzero" minimum:"0" maximum:"1000000" doc:"The first units, for which base has paid."`
	Rates         []MeterRate `json:"rates,omitempty" maxItems:"24" doc:"At each moment, the first that holds gives the unit."`
}

// MeterRate is a meter's unit after some distance, at some hours, or both.
type MeterRate struct {
	AfterM     int64   `json:"after_m,omitzero" minimum:"0" maximum:"100000000" doc:"It holds once the car has driven this far."`
	When       Hours   `json:"when,omitzero"`
	UnitAmount int64   `json:"unit_amount" minimum:"0"`
	UnitM      float64 `json:"unit_m" minimum:"1" maximum:"100000"`
	UnitS      float64 `json:"unit_s,omitzero" minimum:"0" maximum:"86400" doc:"At least 1. Without it, time is free."`
}

// Hours are times on the tariff's clock. They may run past midnight.
type Hours struct {
	From    string   `json:"from,omitempty" example:"22:00" doc:"HH:MM, included. Give both from and to, or neither for all day."`
	To      string   `json:"to,omitempty" example:"06:00" doc:"HH:MM, not included."`
	Days    []string `json:"days,omitempty" maxItems:"7" doc:"The days on which they begin, mon to sun."`
	Dates   []string `json:"dates,omitempty" maxItems:"100" doc:"The dates on which they begin: YYYY-MM-DD, or MM-DD for every year."`
	Holiday *bool    `json:"holiday,omitempty" doc:"They begin only on the tariff's holidays, or if false, only on other days."`
}

// When picks trips. All that it gives must hold, and its hours are judged at the trip's start.
type When struct {
	Hours
	Kinds              []TripKind `json:"kinds,omitempty" maxItems:"3" enum:"ride,pool,delivery"`
	Requires           []string   `json:"requires,omitempty" maxItems:"16" doc:"Vehicle tags, all of which the booking requires."`
	MinSeats           int        `json:"min_seats,omitzero" minimum:"0" maximum:"1000"`
	PickupZones        []string   `json:"pickup_zones,omitempty" maxItems:"50" doc:"Fences, as LAYER/ID, one of which holds the pickup."`
	DropoffZones       []string   `json:"dropoff_zones,omitempty" maxItems:"50" doc:"Likewise for the drop-off or a stop."`
	ExceptDropoffZones []string   `json:"except_dropoff_zones,omitempty" maxItems:"50" doc:"Fences that hold neither the drop-off nor a stop."`
}

// Class gives some trips other prices. Those that it leaves out stay the tariff's.
type Class struct {
	Name       string `json:"name" example:"van"`
	When       When   `json:"when"`
	Base       *int64 `json:"base,omitempty" minimum:"0"`
	PerKm      *int64 `json:"per_km,omitempty" minimum:"0"`
	PerMinute  *int64 `json:"per_minute,omitempty" minimum:"0"`
	Meter      *Meter `json:"meter,omitempty"`
	Minimum    *int64 `json:"minimum,omitempty" minimum:"0"`
	BookingFee *int64 `json:"booking_fee,omitempty" minimum:"0"`
}

// Surcharge is a fixed amount for the trips that it fits.
type Surcharge struct {
	Name      string `json:"name" example:"night"`
	Amount    int64  `json:"amount" minimum:"1"`
	When      When   `json:"when,omitzero" doc:"The default is every trip."`
	FlatFare  *bool  `json:"flat_fare,omitempty" doc:"Only on a flat fare, or if false, only on others."`
	PerSeat   bool   `json:"per_seat,omitzero" doc:"Charge it for each seat from when.min_seats on."`
	Payee     Payee  `json:"payee,omitempty" enum:"shared,driver,platform,government" doc:"The default is shared."`
	TaxExempt bool   `json:"tax_exempt,omitzero"`
}

// Waiting prices waits. A place that it leaves out has no waiting charge.
type Waiting struct {
	Pickup *WaitingRate `json:"pickup,omitempty"`
	Stops  *WaitingRate `json:"stops,omitempty" doc:"The drive's own time then leaves out the waits at stops."`
}

// WaitingRate is the price of a wait at one place.
type WaitingRate struct {
	FreeS     int64 `json:"free_s" required:"false" minimum:"0" maximum:"86400"`
	PerMinute int64 `json:"per_minute" minimum:"0"`
	MaxS      int64 `json:"max_s,omitzero" minimum:"0" maximum:"86400" doc:"The most that is charged for, after free_s."`
}

// Tax is a percentage of every item that is neither exempt nor the government's.
type Tax struct {
	Name     string  `json:"name" example:"vat"`
	Percent  float64 `json:"percent" minimum:"0.0001" maximum:"100"`
	Included bool    `json:"included,omitzero" doc:"The tariff's amounts already hold it. Otherwise it is added."`
}

// Extra is something that a driver may add to a fare.
type Extra struct {
	Name      string `json:"name" example:"tolls"`
	Max       int64  `json:"max" minimum:"1" doc:"The most for one trip."`
	Step      int64  `json:"step,omitzero" minimum:"0" doc:"The amount must be a multiple of this, such as the price of one bag."`
	Payee     Payee  `json:"payee,omitempty" enum:"shared,driver,platform,government" doc:"The default is driver."`
	TaxExempt bool   `json:"tax_exempt,omitzero"`
}

// Rounding takes a total to an amount that coins can pay.
type Rounding struct {
	Step     int64  `json:"step" minimum:"1" maximum:"1000000"`
	Mode     string `json:"mode,omitempty" enum:"nearest,down,up" doc:"The default is nearest, with a half rounded up."`
	CashOnly bool   `json:"cash_only,omitzero" doc:"Leave the fares of card and account trips exact."`
}
