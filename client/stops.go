package client

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// StopStatus says what has become of a stop.
type StopStatus string

// The statuses of a stop.
const (
	StopPending StopStatus = "pending"
	StopDone    StopStatus = "done"
	StopFailed  StopStatus = "failed"
)

// TripStop is a place between a trip's pickup and its drop-off. A request needs
// only its Point, and the fields after PIN are ignored in one.
type TripStop struct {
	ID int `json:"id,omitzero" minimum:"1" doc:"From 1, in the order booked, and never reused. In an edit, it names the stop to keep."`
	Point
	Contact *Contact `json:"contact,omitempty" doc:"A driver sees it from accepting until the end."`
	PIN     string   `json:"pin,omitempty" doc:"4 to 12 digits that the driver must give. No driver or event is shown it."`

	PINRequired bool       `json:"pin_required,omitzero" readOnly:"true"`
	Status      StopStatus `json:"status,omitempty" readOnly:"true" enum:"pending,done,failed"`
	Time        time.Time  `json:"time,omitzero" readOnly:"true" doc:"When it was marked done or failed."`
	Version     int64      `json:"version,omitzero" readOnly:"true" doc:"The trip's version that marked it."`
	Reason      string     `json:"reason,omitempty" readOnly:"true" doc:"Why it failed."`
	Returned    bool       `json:"returned,omitzero" readOnly:"true" doc:"Its parcel goes back to the pickup."`
	Proof       *Proof     `json:"proof,omitempty" readOnly:"true"`
}

// Proof is what a driver shows for a hand-over, or for having tried.
type Proof struct {
	Recipient string   `json:"recipient,omitempty" maxLength:"128" doc:"Who took it."`
	PIN       string   `json:"pin,omitempty" maxLength:"64" writeOnly:"true" doc:"As the recipient gave it."`
	Photos    []string `json:"photos,omitempty" maxItems:"4" doc:"References, such as URLs, of up to 512 bytes. They are never fetched."`
}

// StopVisit says that a driver has served a stop.
type StopVisit struct {
	DriverID string `json:"driver_id" minLength:"1" maxLength:"128"`
	Proof    *Proof `json:"proof,omitempty"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// StopFailure says why a driver could not serve a stop.
type StopFailure struct {
	DriverID string `json:"driver_id" minLength:"1" maxLength:"128"`
	Reason   string `json:"reason" minLength:"1" maxLength:"1024"`
	Return   bool   `json:"return,omitzero" doc:"Take the parcel back to the pickup after the last stop. That leg is paid."`
	Proof    *Proof `json:"proof,omitempty"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// CompleteStop marks a stop of a trip in progress as done.
func (c *Client) CompleteStop(ctx context.Context, tripID string, stopID int, visit StopVisit) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, stopPath(tripID, stopID)+"/done", visit.IdempotencyKey, visit)
}

// FailStop marks a stop of a trip in progress as failed. The trip goes on.
func (c *Client) FailStop(ctx context.Context, tripID string, stopID int, failure StopFailure) (Trip, error) {
	return sendOnce[Trip](ctx, c, http.MethodPost, stopPath(tripID, stopID)+"/fail", failure.IdempotencyKey, failure)
}

func stopPath(tripID string, stopID int) string {
	return tripPath(tripID) + "/stops/" + strconv.Itoa(stopID)
}
