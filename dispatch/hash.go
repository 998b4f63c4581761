package dispatch

import (
	"fmt"
	"reflect"

	"github.com/cespare/xxhash/v2"
	"github.com/fxamacker/cbor/v2"

	"github.com/hailring/hailring/geo"
)

// A hash tells a retry from a different request under the same key. Hashes are
// stored, so the fields of Version2 keep their text form for good. Each function
// writes those and clears them in its copy; appendRest covers every later field.

func (r Request) hash() uint64 {
	text := fmt.Appendf(nil, "%s %v %v %v %v %d %q %d", r.Kind,
		r.Pickup.Lat, r.Pickup.Lng, r.Dropoff.Lat, r.Dropoff.Lng, r.Seats, r.Requires, r.PickupAt)
	if r.ReadyAt != 0 || r.DeliverBy != 0 {
		text = fmt.Appendf(text, " %d %d", r.ReadyAt, r.DeliverBy)
	}
	if r.OnAccount {
		text = append(text, " account"...)
	}
	text = r.Card.appendTo(text)
	r.Kind, r.Pickup, r.Dropoff, r.Seats, r.Requires = "", geo.Point{}, geo.Point{}, 0, nil
	r.PickupAt, r.ReadyAt, r.DeliverBy, r.OnAccount, r.Card = 0, 0, 0, false, nil
	r.RiderID = "" // a key is already scoped to its rider
	return xxhash.Sum64(appendRest(text, r))
}

func (a Amend) hash() uint64 {
	text := a.Card.appendTo(fmt.Appendf(nil, "%s %d %q %s", a.Cause, a.Amount, a.Reason, a.Party))
	if a.Transfer != nil {
		text = fmt.Appendf(text, " %d", *a.Transfer)
	}
	a.Cause, a.Amount, a.Reason, a.Party, a.Card, a.Transfer = "", 0, "", "", nil, nil
	a.TripID, a.Key, a.Call, a.Keyless, a.Step, a.Minimum = "", "", 0, false, 0, 0 // not part of the client's body
	a.Actor, a.DefaultCard = "", nil
	return xxhash.Sum64(appendRest(text, a))
}

func (c *Card) appendTo(text []byte) []byte {
	if c == nil {
		return text
	}
	rest := *c
	rest.Customer, rest.PaymentMethod = "", ""
	return appendRest(fmt.Appendf(text, " %q %q", c.Customer, c.PaymentMethod), rest)
}

// canonical sorts map keys, so that every replica gets the same bytes. The options are valid.
var canonical, _ = cbor.CoreDetEncOptions().EncMode()

// appendRest appends the encoding of a struct, unless it is zero. A new field must
// be omitempty or omitzero, so that a request without it keeps its hash.
func appendRest[T any](text []byte, rest T) []byte {
	if reflect.ValueOf(rest).IsZero() {
		return text
	}
	encoded, _ := canonical.Marshal(rest) // it was encoded once already, in its command
	return append(text, encoded...)
}
