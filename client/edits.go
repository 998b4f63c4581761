package client

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// Contact is whom a driver asks for, or calls.
type Contact struct {
	Name  string `json:"name,omitempty" maxLength:"128"`
	Phone string `json:"phone,omitempty" maxLength:"64"`
}

// TripEdit changes a trip. A nil field stays as it is. Any other replaces the
// trip's, so a pointer to a zero value clears it.
type TripEdit struct {
	PickupAt  *time.Time        `json:"pickup_at,omitempty" doc:"Null means at once."`
	ReadyAt   *time.Time        `json:"ready_at,omitempty"`
	DeliverBy *time.Time        `json:"deliver_by,omitempty"`
	Pickup    *Point            `json:"pickup,omitempty" doc:"With its address and note."`
	Dropoff   *Point            `json:"dropoff,omitempty" doc:"With its address and note."`
	Stops     *[]TripStop       `json:"stops,omitempty" doc:"The whole list, with the stops that are done or failed."`
	Seats     *int              `json:"seats,omitempty" minimum:"1" maximum:"100"`
	Requires  *[]string         `json:"requires,omitempty" maxItems:"16"`
	Contact   *Contact          `json:"contact,omitempty"`
	Note      *string           `json:"note,omitempty" maxLength:"500"`
	PIN       *string           `json:"pin,omitempty"`
	Metadata  map[string]string `json:"metadata,omitempty" doc:"Merged into the trip's. An empty value removes its key."`

	QuoteID     string    `json:"quote_id,omitempty" maxLength:"131072" doc:"The id of a quote for this trip as edited, whose price it then pays."`
	AgreedPrice *int64    `json:"agreed_price,omitempty" minimum:"0" maximum:"1000000000" doc:"The price, with all taxes. Only for backends and operators."`
	Discount    *Discount `json:"discount,omitempty" doc:"Only for backends and operators."`

	// IfVersion, unless 0, has the edit refused with status 412 if the trip is at another version.
	IfVersion int64 `json:"-"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Edit records who changed what in a trip.
type Edit struct {
	Version int64     `json:"version" doc:"The version that the edit made."`
	Time    time.Time `json:"time"`
	By      Party     `json:"by" enum:"rider,operator"`
	Actor   string    `json:"actor,omitempty" doc:"Whose token made an operator's edit, as role:subject."`
	Fields  []string  `json:"fields" doc:"The names of the fields that changed."`
}

// EditTrip changes a trip that has not ended, and quotes it again.
func (c *Client) EditTrip(ctx context.Context, tripID string, edit TripEdit) (Trip, error) {
	req := request{method: http.MethodPatch, path: tripPath(tripID), idempotencyKey: edit.IdempotencyKey}
	if edit.IfVersion != 0 {
		req.ifMatch = strconv.Quote(strconv.FormatInt(edit.IfVersion, 10))
	}
	return sendKeyed[Trip](ctx, c, req, edit)
}
