package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"time"
)

// DefaultTariff stands in for a city's id: its tariff applies wherever there is no other.
const DefaultTariff = "default"

// Fare is the price of a trip, in minor units of its currency.
type Fare struct {
	Currency   string     `json:"currency"`
	Total      int64      `json:"total"`
	Items      []FareItem `json:"items" doc:"They sum to the total."`
	DistanceM  float64    `json:"distance_m"`
	DurationS  float64    `json:"duration_s"`
	Basis      string     `json:"basis" enum:"quote,trail,direct,seen,operator,fee" doc:"What was priced: an estimate, the recorded drive, a shared trip's direct route, the part of a drive that was seen, an operator's amount, or no drive."`
	Fallback   string     `json:"fallback,omitempty" doc:"Why the trail was not usable, if it was not."`
	Factor     float64    `json:"factor" doc:"The period's factor, which base, distance and time already include."`
	Commission int64      `json:"commission,omitzero" doc:"The platform's part of the total, which a discount can take below 0. Left out if 0, and for a rider."`
	Surge      float64    `json:"surge,omitzero" doc:"The factor behind the surge item, if there is one."`
	Fixed      bool       `json:"fixed,omitzero" doc:"A locked quote or an agreed price stands in for the drive."`
	Class      string     `json:"class,omitempty" doc:"The tariff's class whose prices it has, if any."`
	// ID and ExpiresAt are those of a quote that can be booked.
	ID        string    `json:"id,omitempty" doc:"A quote's. A booking that sends it as quote_id pays this price."`
	ExpiresAt time.Time `json:"expires_at,omitzero" doc:"Until when the id can be booked."`
	// Measurement is that of a quote.
	Measurement
}

// FareItem is one line of a fare.
type FareItem struct {
	Name       string  `json:"name"`
	Amount     int64   `json:"amount"`
	Payee      Payee   `json:"payee" enum:"shared,driver,platform,government" doc:"Who gets it. Commission is taken only on what is shared."`
	TaxPercent float64 `json:"tax_percent,omitzero" doc:"The rate, if the item is a tax."`
}

// UnmarshalJSON supplies the payee that a node from before cluster version 2 leaves out.
func (i *FareItem) UnmarshalJSON(data []byte) error {
	type plain FareItem
	*i = FareItem{Payee: PayeeShared}
	return json.Unmarshal(data, (*plain)(i))
}

// Payee says who gets an item of a fare.
type Payee string

// The payees. PayeeShared is the driver, less the platform's commission.
const (
	PayeeShared     Payee = "shared"
	PayeeDriver     Payee = "driver"
	PayeePlatform   Payee = "platform"
	PayeeGovernment Payee = "government"
)

// Tariff is a city's prices, in minor units of its currency.
type Tariff struct {
	City                string       `json:"city,omitempty" readOnly:"true" doc:"The city's id, or default. A PUT takes it from the path."`
	Currency            string       `json:"currency" example:"USD" doc:"An ISO 4217 code."`
	TimeZone            string       `json:"time_zone" example:"America/New_York" doc:"The IANA zone whose clock the periods follow."`
	Base                int64        `json:"base" minimum:"0"`
	PerKm               int64        `json:"per_km" required:"false" minimum:"0" doc:"Required without a meter."`
	PerMinute           int64        `json:"per_minute" required:"false" minimum:"0" doc:"Required without a meter."`
	Meter               *Meter       `json:"meter,omitempty" doc:"In place of per_km and per_minute."`
	Minimum             int64        `json:"minimum" required:"false" minimum:"0" doc:"The least that a drive costs before fees."`
	BookingFee          int64        `json:"booking_fee" required:"false" minimum:"0"`
	CancelFee           int64        `json:"cancel_fee" required:"false" minimum:"0" doc:"For a rider who cancels after a driver has accepted."`
	CancelGraceS        int64        `json:"cancel_grace_s" required:"false" minimum:"0" maximum:"86400" doc:"How long after the accept cancelling is still free."`
	NoShowFee           *int64       `json:"no_show_fee,omitempty" minimum:"0" doc:"The default is cancel_fee."`
	NoShowWaitS         int64        `json:"no_show_wait_s" required:"false" minimum:"0" maximum:"86400" doc:"How long a driver must wait before no_show_fee is due."`
	CommissionPercent   float64      `json:"commission_percent" required:"false" minimum:"0" maximum:"100" doc:"The platform's share of the items that are shared."`
	PoolDiscountPercent float64      `json:"pool_discount_percent" required:"false" minimum:"0" maximum:"100"`
	Periods             []Period     `json:"periods" required:"false" maxItems:"48" doc:"The first that holds the trip's start applies."`
	ZoneFees            []ZoneFee    `json:"zone_fees" required:"false" maxItems:"200"`
	FlatFares           []FlatFare   `json:"flat_fares" required:"false" maxItems:"500" doc:"The first that fits applies."`
	Holidays            []string     `json:"holidays,omitempty" maxItems:"100" doc:"YYYY-MM-DD, or MM-DD for every year."`
	Classes             []Class      `json:"classes,omitempty" maxItems:"32" doc:"The first that fits applies."`
	Surcharges          []Surcharge  `json:"surcharges,omitempty" maxItems:"64" doc:"All that fit apply."`
	Waiting             Waiting      `json:"waiting,omitzero"`
	Taxes               []Tax        `json:"taxes,omitempty" maxItems:"4"`
	Extras              []Extra      `json:"extras,omitempty" maxItems:"16"`
	Rounding            *Rounding    `json:"rounding,omitempty"`
	Surge               *SurgePolicy `json:"surge,omitempty" doc:"Without it there is no surge."`
	QuoteTTLS           int64        `json:"quote_ttl_s,omitzero" minimum:"1" maximum:"86400" doc:"How long a quote can be booked. The default is 300."`
	Warnings            []string     `json:"warnings,omitempty" readOnly:"true" doc:"The cities and zones that it names but that do not exist."`
}

// Period is a time of day with other prices. It may run past midnight.
type Period struct {
	From    string   `json:"from" example:"22:00" doc:"HH:MM, included."`
	To      string   `json:"to" example:"06:00" doc:"HH:MM, not included."`
	Factor  float64  `json:"factor" exclusiveMinimum:"0" maximum:"10" doc:"Multiplies base, distance and time."`
	Days    []string `json:"days,omitempty" maxItems:"7" doc:"The days on which it begins, mon to sun. The default is all."`
	Dates   []string `json:"dates,omitempty" maxItems:"100" doc:"The dates on which it begins: YYYY-MM-DD, or MM-DD for every year."`
	Holiday *bool    `json:"holiday,omitempty" doc:"It begins only on the tariff's holidays, or if false, only on other days."`
}

// ZoneFee is added to a trip that starts or ends in a fence.
type ZoneFee struct {
	Zone    string `json:"zone" example:"airports/JFK" doc:"A fence, as LAYER/ID."`
	Pickup  int64  `json:"pickup" required:"false" minimum:"0"`
	Dropoff int64  `json:"dropoff" required:"false" minimum:"0"`
}

// FlatFare replaces base, distance and time between two fences.
type FlatFare struct {
	From     string `json:"from" example:"airports/JFK" doc:"A fence, as LAYER/ID."`
	To       string `json:"to" example:"boroughs/Manhattan"`
	Amount   int64  `json:"amount" minimum:"0"`
	BothWays bool   `json:"both_ways" required:"false"`
	Class    string `json:"class,omitempty" doc:"The only class that it is for. The default is all."`
}

// TariffList is every tariff, in order of city.
type TariffList struct {
	Tariffs []Tariff `json:"tariffs"`
}

// QuoteRequest needs Pickup and Dropoff, or a Trail.
type QuoteRequest struct {
	Pickup    *Point     `json:"pickup,omitempty" doc:"With a trail, the default is its first point."`
	Dropoff   *Point     `json:"dropoff,omitempty" doc:"With a trail, the default is its last point."`
	Stops     []TripStop `json:"stops,omitempty" maxItems:"20" doc:"Between the pickup and the drop-off, in order."`
	Kind      TripKind   `json:"kind,omitempty" enum:"ride,pool,delivery" doc:"The default is ride."`
	PickupAt  time.Time  `json:"pickup_at,omitzero" doc:"The default is now, or the trail's first time."`
	Trail     []QuoteFix `json:"trail,omitempty" maxItems:"50000" doc:"A recorded drive, in any order."`
	Seats     int        `json:"seats,omitempty" minimum:"1" maximum:"1000" doc:"The default is 1."`
	Requires  []string   `json:"requires,omitempty" maxItems:"16" doc:"Tags that the vehicle must have."`
	DistanceM float64    `json:"distance_m,omitempty" minimum:"0" maximum:"100000000" doc:"With duration_s, it takes the place of the estimate."`
	DurationS float64    `json:"duration_s,omitempty" minimum:"0" maximum:"31622400"`
	Discount  *Discount  `json:"discount,omitempty" doc:"The booking must repeat it. Only for backends and operators."`
}

// QuoteFix is one point of a recorded drive.
type QuoteFix struct {
	Lat       float64   `json:"lat" minimum:"-90" maximum:"90"`
	Lng       float64   `json:"lng" minimum:"-180" maximum:"180"`
	Time      time.Time `json:"time"`
	AccuracyM float64   `json:"accuracy_m,omitempty" maximum:"40000000"`
}

// PutTariff sets a city's tariff, or the DefaultTariff, for trips booked from now on.
func (c *Client) PutTariff(ctx context.Context, city string, tariff Tariff) (Tariff, error) {
	return send[Tariff](ctx, c, request{method: http.MethodPut, path: tariffPath(city), idempotencyKey: rand.Text()}, tariff)
}

// Tariff reads a city's own tariff, or the DefaultTariff.
func (c *Client) Tariff(ctx context.Context, city string) (Tariff, error) {
	return call[Tariff](ctx, c, request{method: http.MethodGet, path: tariffPath(city)})
}

// DeleteTariff removes a tariff. Trips that were booked under it keep it.
func (c *Client) DeleteTariff(ctx context.Context, city string) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, path: tariffPath(city), idempotencyKey: rand.Text()})
	return err
}

// Tariffs lists the tariffs.
func (c *Client) Tariffs(ctx context.Context) (TariffList, error) {
	return call[TariffList](ctx, c, request{method: http.MethodGet, path: "/v1/tariffs"})
}

// Quote prices a trip without booking it, or a recorded drive.
func (c *Client) Quote(ctx context.Context, q QuoteRequest) (Fare, error) {
	return send[Fare](ctx, c, request{method: http.MethodPost, path: "/v1/quotes"}, q)
}

func tariffPath(city string) string { return "/v1/tariffs/" + segment(city) }
