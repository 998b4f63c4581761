package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// RecoveryPlan is what a recovery would do.
type RecoveryPlan struct {
	ID        Optional  `json:"id" doc:"Confirms this plan and no other. Null if there is nothing to do, or an obstacle."`
	Rebuild   []Rebuild `json:"rebuild,omitempty" doc:"The partitions with no working majority."`
	Recopy    []Recopy  `json:"recopy,omitempty" doc:"Halted replicas to discard and copy from their leaders."`
	Retire    []string  `json:"retire,omitempty" doc:"The nodes to remove for good."`
	Sealed    []int     `json:"sealed,omitempty" doc:"Partitions that an unfinished recovery has sealed."`
	Electing  []int     `json:"electing,omitempty" doc:"Partitions with a majority and no leader yet. They are left alone."`
	Obstacles []string  `json:"obstacles,omitempty" doc:"What must be done first."`
}

// Idle reports whether there is nothing to recover.
func (p RecoveryPlan) Idle() bool { return len(p.Rebuild)+len(p.Recopy)+len(p.Sealed) == 0 }

// Reconciles reports whether the plan ends by sealing and reconciling all partitions.
func (p RecoveryPlan) Reconciles() bool {
	return len(p.Rebuild)+len(p.Sealed) > 0 || slices.ContainsFunc(p.Recopy, func(r Recopy) bool { return r.Since != nil })
}

// RebuildCause is why a partition cannot mend itself.
type RebuildCause string

// The causes.
const (
	LostQuorum       RebuildCause = "lost_quorum"
	ReplicasConflict RebuildCause = "conflict"
	ReplicasHalted   RebuildCause = "halted"
)

// Rebuild is a partition that is to be rebuilt from one replica.
type Rebuild struct {
	Partition   int                `json:"partition"`
	Cause       RebuildCause       `json:"cause" enum:"lost_quorum,conflict,halted"`
	Survivor    Optional           `json:"survivor" doc:"The node whose replica is kept. Null if there is none, or one must be chosen."`
	Since       *time.Time         `json:"since,omitempty" doc:"Writes from this time on may be missing. Left out if those of any time may be."`
	Replicas    []SurvivingReplica `json:"replicas,omitempty"`
	Differences int                `json:"differences,omitempty" doc:"How many trips the replicas disagree on."`
}

// SurvivingReplica is one that a partition could be rebuilt from.
type SurvivingReplica struct {
	Node       string `json:"node"`
	Halted     string `json:"halted,omitempty" doc:"Why it has halted, if it has."`
	Unreadable string `json:"unreadable,omitempty" doc:"Why it cannot be used, if it cannot."`
	Ahead      int    `json:"ahead,omitempty" doc:"For how many trips it has a change or a ledger entry that another replica lacks."`
}

// Recopy is a replica that has halted while its partition goes on.
type Recopy struct {
	Partition   int        `json:"partition"`
	Node        string     `json:"node"`
	Detail      string     `json:"detail"`
	Since       *time.Time `json:"since,omitempty" doc:"Set if it is from the other side of a conflict: the leader may lack writes from this time on."`
	Differences int        `json:"differences,omitempty" doc:"For how many trips it has something that the leader lacks."`
}

// RecoveryRequest confirms a plan.
type RecoveryRequest struct {
	Plan          string   `json:"plan" minLength:"1" maxLength:"64" doc:"The plan's id."`
	Keep          []string `json:"keep,omitempty" maxItems:"64" doc:"As it was for the plan."`
	WithoutStripe bool     `json:"without_stripe,omitempty" doc:"Do not ask Stripe for the transfers that the ledger lacks."`
}

// Recovery is what a recovery has done.
type Recovery struct {
	Plan          RecoveryPlan     `json:"plan"`
	Skipped       []SkippedEntries `json:"skipped,omitempty"`
	Trips         []RecoveredTrip  `json:"trips,omitempty"`
	StripeChecked bool             `json:"stripe_checked"`
	Transfers     []FoundTransfer  `json:"transfers,omitempty"`
}

// SkippedEntries are those of a partition's log that could not be applied.
type SkippedEntries struct {
	Partition int      `json:"partition"`
	Indexes   []uint64 `json:"indexes"`
}

// RecoveredTrip is a trip whose status had to change, or that a driver or rider had and is lost.
type RecoveredTrip struct {
	TripID   string     `json:"trip_id"`
	RiderID  string     `json:"rider_id,omitempty"`
	DriverID string     `json:"driver_id,omitempty"`
	Was      TripStatus `json:"was,omitempty"`
	Now      TripStatus `json:"now,omitempty"`
	Lost     bool       `json:"lost,omitempty"`
}

// FoundTransfer is a charge or refund that Stripe has made and the ledger lacked.
type FoundTransfer struct {
	TripID    string    `json:"trip_id"`
	Kind      EntryKind `json:"kind"`
	Amount    int64     `json:"amount"`
	Currency  string    `json:"currency"`
	Reference string    `json:"reference"`
	Posted    bool      `json:"posted" doc:"False if the trip, or how it ended, is lost. The ledger then goes on lacking it."`
}

// Difference is a trip on which a partition's replicas conflict.
type Difference struct {
	TripID    string        `json:"trip_id"`
	Partition int           `json:"partition"`
	Versions  []TripVersion `json:"versions"`
}

// TripVersion is a trip and its money as one node has them.
type TripVersion struct {
	Node   string        `json:"node"`
	Trip   *Trip         `json:"trip,omitempty" doc:"Left out if the node lacks the trip."`
	Card   *Card         `json:"card,omitempty" doc:"What the trip was booked with, if a card."`
	Ledger []LedgerEntry `json:"ledger,omitempty"`
}

// DifferencePage is some of a partition's differences. It may be empty and still have a cursor.
type DifferencePage struct {
	Differences []Difference `json:"differences"`
	Cursor      Optional     `json:"cursor" doc:"Pass it to get the next page. Null on the last."`
}

// RecoveryPlan says what Recover would do, and changes nothing. Where replicas
// conflict, the first of the nodes in keep that has one is the survivor.
func (c *Client) RecoveryPlan(ctx context.Context, keep ...string) (RecoveryPlan, error) {
	query := url.Values{}
	setIfGiven(query, "keep", strings.Join(keep, ","))
	return callSlow[RecoveryPlan](ctx, c, http.MethodGet, "/v1/recovery?"+query.Encode(), nil)
}

// Differences yields the trips on which a partition's replicas conflict. An error is the last thing it yields.
func (c *Client) Differences(ctx context.Context, partition int) iter.Seq2[Difference, error] {
	return allPages(func(cursor string) ([]Difference, Optional, error) {
		query := pageQuery(cursor, 0)
		query.Set("partition", strconv.Itoa(partition))
		page, err := callSlow[DifferencePage](ctx, c, http.MethodGet, "/v1/recovery/differences?"+query.Encode(), nil)
		return page.Differences, page.Cursor, err
	})
}

// Recover carries out a plan, which may lose writes for good. It is safe to call again.
func (c *Client) Recover(ctx context.Context, req RecoveryRequest) (Recovery, error) {
	body, _ := json.Marshal(req) // strings always encode
	return callSlow[Recovery](ctx, c, http.MethodPost, "/v1/recovery", body)
}

// callSlow makes a call that only ctx bounds, of each node at most once.
func callSlow[Reply any](ctx context.Context, c *Client, method, target string, body []byte) (reply Reply, err error) {
	stream, err := c.stream(ctx, staffProbe, func(base string) (*http.Request, error) {
		r, err := http.NewRequestWithContext(ctx, method, base+target, bytes.NewReader(body))
		if err == nil && body != nil {
			r.Header.Set("Content-Type", "application/json")
		}
		return r, err
	})
	if err != nil {
		return reply, err
	}
	defer stream.Close()
	if err := json.NewDecoder(stream).Decode(&reply); err != nil {
		return reply, fmt.Errorf("%s %s: the reply is not Hailring's JSON: %w", method, target, err)
	}
	return reply, nil
}
