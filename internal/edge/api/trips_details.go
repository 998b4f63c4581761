package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/edge/api/problem"
)

var errNotOwnMetadata = problem.Forbidden("only an operator's or a backend's token can set metadata")

// addDetails copies a booking's details and stops into its request.
func (h handler) addDetails(request *dispatch.Request, r client.TripRequest) (err error) {
	if len(r.Metadata) > 0 && !h.caller.Role.Staff() {
		return errNotOwnMetadata
	}
	request.Details = dispatch.Details{Pickup: placeOf(r.Pickup), Dropoff: placeOf(r.Dropoff), Contact: contactOf(r.Contact), Note: r.Note, PIN: r.PIN}
	request.Metadata = slices.DeleteFunc(pairsOf(r.Metadata), func(p dispatch.Pair) bool { return p.Value == "" })
	request.Stops, err = stopsOf(r.Stops)
	return err
}

func placeOf(p client.Point) dispatch.Place { return dispatch.Place{Address: p.Address, Note: p.Note} }

func contactOf(c *client.Contact) dispatch.Contact {
	return dispatch.Contact(*cmp.Or(c, &client.Contact{}))
}

// pairsOf sorts by key.
func pairsOf(metadata map[string]string) (pairs []dispatch.Pair) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		pairs = append(pairs, dispatch.Pair{Key: key, Value: metadata[key]})
	}
	return pairs
}

func showPlace(at geo.Point, p dispatch.Place) client.Point {
	return client.Point{Lat: at.Lat, Lng: at.Lng, Address: p.Address, Note: p.Note}
}

func showContact(c dispatch.Contact) *client.Contact {
	if c == (dispatch.Contact{}) {
		return nil
	}
	return new(client.Contact(c))
}

// showDetails leaves out the PINs, which only showPINs adds.
func showDetails(shown *client.Trip, t *dispatch.Trip) {
	d := &t.Details
	shown.Pickup, shown.Dropoff = showPlace(t.Pickup, d.Pickup), showPlace(t.Dropoff, d.Dropoff)
	shown.Contact, shown.Note, shown.PINRequired = showContact(d.Contact), d.Note, d.PIN != ""
	shown.Stops, shown.Returning, shown.Proof, shown.Edits = showStops(t.Stops), t.Returning, showProof(t.Proof), showEdits(t.Edits)
	if len(t.Metadata) > 0 {
		shown.Metadata = make(map[string]string, len(t.Metadata))
	}
	for _, p := range t.Metadata {
		shown.Metadata[p.Key] = p.Value
	}
}

func showPINs(shown *client.Trip, t *dispatch.Trip) {
	shown.PIN = t.Details.PIN
	for i, v := range t.Stops {
		shown.Stops[i].PIN = v.PIN
	}
}

// forDriver keeps the PINs out of the reply to a driver's action, which a backend may pass on.
func forDriver(t *client.Trip, err error) (*client.Trip, error) {
	if err != nil {
		return nil, err
	}
	t.PIN = ""
	for i := range t.Stops {
		t.Stops[i].PIN = ""
	}
	return t, nil
}

func withoutContacts(stops []client.TripStop) []client.TripStop {
	for i := range stops {
		stops[i].Contact = nil
	}
	return stops
}

// showOffer has all that the job needs, but no contact.
func showOffer(offer *dispatch.Offer) *client.Offer {
	d := offer.Told()
	return &client.Offer{
		ID: offer.ID, TripID: offer.TripID, ExpiresAt: showTime(offer.ExpiresAt), Note: d.Note,
		Pickup: showPlace(offer.Pickup, d.Pickup), Dropoff: showPlace(offer.Dropoff, d.Dropoff), Stops: withoutContacts(showStops(offer.Stops)),
	}
}

// showPlanned is for a stop of a trip that the driver has accepted.
func showPlanned(stop dispatch.Stop, d dispatch.Details) client.Stop {
	shown := client.Stop{TripID: stop.TripID, Type: client.StopType(stop.Type), TripNote: d.Note}
	place, contact := d.Pickup, d.Contact
	if v := stop.Via; v != nil {
		place, contact, shown.StopID, shown.PINRequired = v.Place, cmp.Or(v.Contact, contact), v.ID, v.PIN != ""
	} else if stop.Type == dispatch.DropoffStop {
		place, shown.PINRequired = d.Dropoff, d.PIN != ""
	}
	shown.Point, shown.Contact = showPlace(stop.Point, place), showContact(contact)
	return shown
}
