package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"
)

// eraseWait is how much longer than other calls the start of an erasure may take.
const eraseWait = 10 * time.Second

// ErasureStatus is how far an erasure has come.
type ErasureStatus string

// The statuses of an erasure.
const (
	ErasurePending  ErasureStatus = "pending"
	ErasureDeferred ErasureStatus = "deferred"
	ErasureDone     ErasureStatus = "done"
)

// Erasure is the removal of one rider or driver.
type Erasure struct {
	Hash        string          `json:"hash" doc:"A keyed hash of the role and the id. It is the subject of the person.erased event."`
	Status      ErasureStatus   `json:"status" enum:"pending,deferred,done"`
	Reason      *ErasureReason  `json:"reason,omitempty" doc:"Why it is deferred, or which region could not be asked."`
	RequestedAt time.Time       `json:"requested_at"`
	DoneAt      *time.Time      `json:"done_at,omitempty"`
	Regions     []RegionErasure `json:"regions,omitempty" doc:"In a federation, each region's part. The erasure is done once all are."`
}

// RegionErasure is one region's part of an erasure.
type RegionErasure struct {
	Region string         `json:"region"`
	Status ErasureStatus  `json:"status" enum:"pending,deferred,done"`
	Reason *ErasureReason `json:"reason,omitempty"`
}

// ErasureReason is what holds an erasure up.
type ErasureReason struct {
	Code   string `json:"code" enum:"trip_open,payment_open,money_owed,region_unreachable"`
	Detail string `json:"detail"`
}

// ErasureList is the oldest of the erasures that are not done.
type ErasureList struct {
	Erasures []Erasure `json:"erasures"`
}

// ErasedPerson is what a person.erased event reports.
type ErasedPerson struct {
	Hash    string   `json:"hash" doc:"As in the reply to the DELETE."`
	TripIDs []string `json:"trip_ids" doc:"The trips that named the person, even as a candidate."`
	More    bool     `json:"more,omitempty" doc:"Another event goes on with the list."`
}

// PersonalData is a person's download.
type PersonalData struct {
	Role    Party            `json:"role" enum:"rider,driver"`
	ID      string           `json:"id"`
	Time    time.Time        `json:"time" doc:"When the download began."`
	Records []PersonalRecord `json:"records" doc:"The profile, and for each region the trips from the newest and the ledger's entries from the oldest."`
}

// PersonalRecord is a profile, a driver's position and shift, a trip with any trail, or an entry of the ledger, as the API shows it to the person.
type PersonalRecord struct {
	Region  string       `json:"region,omitempty" doc:"In a federation, where the record is kept, unless it is the profile."`
	Profile *Profile     `json:"profile,omitempty"`
	Driver  *Driver      `json:"driver,omitempty"`
	Trip    *Trip        `json:"trip,omitempty"`
	Trail   *Trail       `json:"trail,omitempty"`
	Entry   *LedgerEntry `json:"entry,omitempty"`
}

// Erase begins to erase a rider or a driver, and waits up to wait, at most 60 s, for that to be done.
// An open trip or payment, or money that they are owed, gives a [Problem] with status 409.
func (c *Client) Erase(ctx context.Context, role Party, id string, wait time.Duration) (Erasure, error) {
	return call[Erasure](ctx, c, request{method: http.MethodDelete, path: personPath(role, id), query: waitQuery(wait), wait: wait + eraseWait})
}

// Erasure reads how far a person's latest erasure has come, and waits up to wait, at most 60 s, for it to be done.
func (c *Client) Erasure(ctx context.Context, role Party, id string, wait time.Duration) (Erasure, error) {
	return call[Erasure](ctx, c, request{method: http.MethodGet, path: personPath(role, id) + "/erasure", query: waitQuery(wait), wait: wait})
}

// Erasures lists the oldest 1,000 of the erasures that are not done.
func (c *Client) Erasures(ctx context.Context) (ErasureList, error) {
	return call[ErasureList](ctx, c, request{method: http.MethodGet, path: "/v1/erasures"})
}

// PersonalData streams all that is kept about a person, as the JSON of a [PersonalData]. The
// caller must close it. If the download cannot be finished, a read fails.
func (c *Client) PersonalData(ctx context.Context, role Party, id string) (io.ReadCloser, error) {
	return c.download(ctx, publicProbe, personPath(role, id)+"/data")
}

func personPath(role Party, id string) string {
	return "/v1/" + segment(string(role)) + "s/" + segment(id)
}

func waitQuery(wait time.Duration) url.Values { return url.Values{"wait_s": {decimal(wait.Seconds())}} }
