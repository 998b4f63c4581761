// Package audit checks a recorded history of client calls against Hailring's
// guarantees. It calls no node, and restates the rules of the API rather than
// import the server's, so that a mistake in those is not repeated here.
package audit

import (
	"net/http"
	"time"

	"github.com/hailring/hailring/client"
)

// History is all that clients saw of one run. Times count from its start.
type History struct {
	Seed uint64 `json:"seed"`
	// Began is the start, by the clock that real nodes share.
	Began time.Time `json:"began,omitzero"`
	// Duration is how long the faults went on.
	Duration time.Duration `json:"duration_ns"`
	Faults   []Fault       `json:"faults"`
	// Separations are the faults that parted two regions.
	Separations []Separation `json:"separations,omitempty"`
	// WrongClocks says that the times which nodes gave cannot be compared with each other.
	WrongClocks bool   `json:"wrong_clocks,omitempty"`
	Calls       []Call `json:"calls"`
	// Events is what one reader got from the feed, in order, from the start to the end. One region's follow the other's.
	Events []client.Event `json:"events"`
	// Webhook, if set, is the id of one that is owed the whole feed. Deliveries is what its endpoint took, in order.
	Webhook    string     `json:"webhook,omitempty"`
	Deliveries []Delivery `json:"deliveries,omitempty"`
	// Version2At is a time from which every movement of money must have an event, or zero for none.
	Version2At time.Time `json:"version_2_at,omitzero"`
	// Trips, Drivers, Ledger, Balances and Charges were read after the last call.
	Trips    []client.Trip        `json:"trips"`
	Drivers  []FinalDriver        `json:"drivers"`
	Ledger   []client.LedgerEntry `json:"ledger"`
	Balances []client.Balances    `json:"balances"`
	Charges  []Charge             `json:"charges"`
	// RegionOf gives the region of each trip, settlement and event, and Residents the drivers whom each region
	// listed at the end. A lone cluster is the region "".
	RegionOf  map[string]string   `json:"region_of,omitempty"`
	Residents map[string][]string `json:"residents,omitempty"`
	// People has each node's last answers about each Person of a call.
	People []FinalPerson `json:"people,omitempty"`
	// Report was read after the last call too.
	Report Report `json:"report"`
	// Statements are some of the ledger's accounts', in one currency.
	Statements []Statement `json:"statements,omitempty"`
	// Holdings is what Stripe has kept for each trip, and FailedRefunds are those that came back to it.
	Holdings      map[string]int64 `json:"holdings,omitempty"`
	FailedRefunds []string         `json:"failed_refunds,omitempty"`
	// Compared holds the comparisons of replicas: some between the faults, and one of each partition at the end.
	Compared []client.PartitionCheck `json:"compared"`
	// Distrusted holds, by id, each partition that a node ever showed as halted or differing.
	Distrusted map[int]client.Partition `json:"distrusted"`
	// DeclinedCard is the payment method that Stripe never charges.
	DeclinedCard string `json:"declined_card"`
	// Incidents are failures that the runner saw itself, such as a node's exit.
	Incidents []string `json:"incidents"`
}

// Fault is one thing done to the cluster.
type Fault struct {
	Kind   string        `json:"kind"`
	Region string        `json:"region,omitempty"`
	Detail string        `json:"detail"`
	Start  time.Duration `json:"start_ns"`
	End    time.Duration `json:"end_ns"`
}

// Statement is of one region's ledger.
type Statement struct {
	client.Statement
	Region string `json:"region,omitempty"`
}

// FinalDriver is a driver who is on shift, at the end of a run.
type FinalDriver struct {
	Driver client.Driver `json:"driver"`
	// Listed says that nearby shows the driver. Nothing else reveals a hold whose
	// offer was withdrawn.
	Listed bool `json:"listed"`
}

// Charge is money that Stripe took, by its own record.
type Charge struct {
	ID       string `json:"id"`
	TripID   string `json:"trip_id"`
	Kind     string `json:"kind"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

// Op is a kind of call.
type Op string

// The kinds of call.
const (
	Request    Op = "request"
	Read       Op = "read"
	Stream     Op = "stream" // one message of a driver's
	Accept     Op = "accept"
	Decline    Op = "decline"
	Arrive     Op = "arrive"
	Start      Op = "start"
	Complete   Op = "complete"
	Cancel     Op = "cancel"
	Fail       Op = "fail"
	Edit       Op = "edit"
	Visit      Op = "visit"     // marks a stop: as failed if it has a Reason
	SetExtra   Op = "set_extra" // of the Tolls, to its Amount
	Tip        Op = "tip"
	Assign     Op = "assign" // DriverID is who is to have the trip
	Hail       Op = "hail"
	Decide     Op = "decide" // an operator's, on a fare that is held for review
	Refund     Op = "refund" // with the driver's share
	MarkPaid   Op = "mark_paid"
	Settle     Op = "settle"
	ReadEvents Op = "read_events" // recorded only if it fails
	Heartbeat  Op = "heartbeat"
	ReadDriver Op = "read_driver"
	GoOffline  Op = "go_offline"
	GoOnline   Op = "go_online"

	WriteProfile Op = "write_profile" // sets the Field to the Key
	Suspend      Op = "suspend"
	Lift         Op = "lift"
	Revoke       Op = "revoke"
	Appear       Op = "appear" // the heartbeat of a driver who takes no trip
	Erase        Op = "erase"
	Pulse        Op = "pulse" // a read of every partition, which no other region has a part in
)

// PIN is that of every stop that has one.
const PIN = "2468"

// Call is one HTTP request and its outcome.
type Call struct {
	Op       Op           `json:"op"`
	TripID   string       `json:"trip_id,omitempty"`
	By       client.Party `json:"by,omitempty"` // set for every action on a trip
	DriverID string       `json:"driver_id,omitempty"`
	OfferID  string       `json:"offer_id,omitempty"`
	Key      string       `json:"key,omitempty"`
	Reason   string       `json:"reason,omitempty"`
	Amount   int64        `json:"amount,omitempty"` // a tip's or a decision's, whose reason is its Key; 0 waives
	// Request must have a drop-off that no other key of its rider has. That ties a
	// trip to its key even if no reply arrived.
	Request    *client.TripRequest       `json:"request,omitempty"`
	Settlement *client.SettlementRequest `json:"settlement,omitempty"`
	// Quote is the one that the Request names. It has no discount.
	Quote *client.Fare `json:"quote,omitempty"`
	// Edit must set the note to its Key, and add its Key to the metadata.
	Edit      *client.TripEdit `json:"edit,omitempty"`
	IfVersion int64            `json:"if_version,omitempty"`
	// StopID, PIN and Return are a Visit's.
	StopID int    `json:"stop_id,omitempty"`
	PIN    string `json:"pin,omitempty"`
	Return bool   `json:"return,omitempty"`
	// Person is whom a call about people concerns. Field is Name, Phone or a key of the metadata.
	Person Person `json:"person,omitzero"`
	Field  string `json:"field,omitempty"`
	// Inland marks a call about a driver or trip far from any border, at a node of its own region.
	Inland bool `json:"inland,omitempty"`

	Region   string        `json:"region,omitempty"` // the Node's
	Node     string        `json:"node"`
	Invoked  time.Duration `json:"invoked_ns"`
	Returned time.Duration `json:"returned_ns"`

	// One of these is set. Error means that no answer came.
	Trip    *client.Trip    `json:"trip,omitempty"`
	Driver  *client.Driver  `json:"driver,omitempty"`
	Posting *client.Posting `json:"posting,omitempty"`
	Done    bool            `json:"done,omitempty"`
	Problem *client.Problem `json:"problem,omitempty"`
	Error   string          `json:"error,omitempty"`
}

// Succeeded reports whether the call was acknowledged.
func (c Call) Succeeded() bool {
	return c.Trip != nil || c.Driver != nil || c.Posting != nil || c.Done
}

// Unknown reports whether the call may take effect at any later time, or never.
func (c Call) Unknown() bool {
	return !c.Succeeded() && (c.Problem == nil || c.Problem.Temporary() || c.Problem.Status >= http.StatusInternalServerError)
}

func (c Call) isAction() bool { return c.By != "" }

// trip is the id of the trip that the call is known to concern, if any.
func (c Call) trip() string {
	if (c.Op == Request || c.Op == Hail) && c.Trip != nil {
		return c.Trip.ID
	}
	return c.TripID
}

// record is a history, indexed for the checks.
type record struct {
	*History
	final      map[string]client.Trip
	callsOn    map[string][]Call // by trip; those about money are left out, since they make no version
	entriesOn  map[string][]client.LedgerEntry
	callsAbout map[Person][]Call
}

func index(h *History) record {
	r := record{History: h, final: map[string]client.Trip{}, callsOn: map[string][]Call{}, entriesOn: map[string][]client.LedgerEntry{}, callsAbout: map[Person][]Call{}}
	for _, e := range h.Ledger {
		r.entriesOn[e.TripID] = append(r.entriesOn[e.TripID], e)
	}
	for _, trip := range h.Trips {
		r.final[trip.ID] = trip
	}
	for _, c := range h.Calls {
		if c.Person.ID != "" {
			r.callsAbout[c.Person] = append(r.callsAbout[c.Person], c)
		}
		if id := c.trip(); id != "" && c.Op != Tip && c.Op != Refund && c.Op != MarkPaid && c.Op != Decide {
			r.callsOn[id] = append(r.callsOn[id], c)
		}
	}
	return r
}
