package api

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/trips"
)

func (h handler) tripReply(view trips.View, err error) (*client.Trip, error) {
	if err != nil {
		return nil, err
	}
	return new(h.showOwnTrip(view)), nil
}

// showOwnTrip is showTrip without what a driver or rider must not learn.
func (h handler) showOwnTrip(view trips.View) client.Trip {
	t := h.showTrip(view)
	if h.caller.Role != auth.Driver {
		showPINs(&t, view.Trip)
	}
	if h.caller.Role.Staff() {
		return t
	}
	t.Metadata, t.Edits, t.Ratings = nil, nil, showRatings(view.Ratings, h.caller.Role)
	if h.caller.Role != auth.Driver || view.NamedDriverID != h.caller.Subject {
		t.NamedDriverID = ""
	}
	if t.Review != nil {
		t.Review.Actor, t.Review.Reason = "", ""
	}
	switch {
	case h.caller.Role == auth.Rider:
		// A driver who has not accepted has not agreed to be followed, and times of arrival would place the car.
		accepted := func(c client.Change) bool { return c.Status == client.TripAccepted && c.DriverID == view.DriverID }
		if t.Status == client.TripOffered || !t.Hailed && !slices.ContainsFunc(t.History, accepted) {
			t.DriverID, t.Vehicle, t.DriverLocation, t.PickupEta, t.DropoffEta, t.Promise = "", nil, nil, nil, nil, nil
		}
		t.History = historyWith(t.History, string(t.DriverID))
		t.Fare, t.Quote = h.ownFare(t.Fare), h.ownFare(t.Quote)
		return t
	case cmp.Or(view.DriverID, view.Awaits()) == h.caller.Subject:
		t.History = historyWith(t.History, h.caller.Subject)
		t.Payment.Code, t.Payment.Transfers = "", nil
		t.Payment.AccountID, t.Payment.Disputed, t.Payment.Reversals = "", 0, nil
		if !view.Status.Taken() {
			t.Contact, t.Stops = nil, withoutContacts(t.Stops)
		}
		return t
	}
	// A driver who has lost the trip keeps its outline, and learns nothing of its details or of the next driver.
	unedited := func(field string, p geo.Point) client.Point {
		if view.EditedAt(field) != 0 {
			p = geo.Point{}
		}
		return showPoint(p)
	}
	return client.Trip{
		ID: t.ID, Version: t.Version, Kind: t.Kind, Status: t.Status, RiderID: t.RiderID, Pickup: unedited("pickup", view.Pickup), Dropoff: unedited("dropoff", view.Dropoff),
		Seats: t.Seats, Requires: t.Requires, City: t.City, CreatedAt: t.CreatedAt, History: historyWith(t.History, h.caller.Subject),
		Payment: client.Payment{Method: t.Payment.Method, Status: client.PaymentNone},
	}
}

// historyWith keeps every step, but not what concerns another driver, nor an operator's name and notes.
func historyWith(history []client.Change, driverID string) []client.Change {
	for i := range history {
		c := &history[i]
		if c.By == client.ByOperator || c.Actor != "" {
			c.Actor, c.Reason = "", ""
		}
		if c.DriverID != "" && c.DriverID != driverID {
			c.DriverID, c.Reason = "", ""
		}
	}
	return history
}

// showTrip is the whole trip, as staff and the events have it.
func (s *Services) showTrip(t trips.View) client.Trip {
	shown := client.Trip{
		ID: t.ID, Version: t.Version, Kind: client.TripKind(t.Kind), Status: client.TripStatus(t.Status),
		RiderID: t.RiderID, DriverID: client.Optional(t.DriverID),
		City:  s.showCity(t.City),
		Seats: t.Seats, Requires: t.Requires, CreatedAt: showTime(t.CreatedAt),
		History: make([]client.Change, len(t.History)),
	}
	showDetails(&shown, t.Trip)
	showExtras(&shown, t.Trip)
	shown.Vehicle = (*client.Vehicle)(t.Vehicle)
	if car := t.DriverLocation; car != nil {
		shown.DriverLocation = &client.Fix{Lat: car.Point.Lat, Lng: car.Point.Lng, Time: showTime(car.TimeMs)}
	}
	shown.PickupAt, shown.ReadyAt, shown.DeliverBy = showOptionalTime(t.PickupAt), showOptionalTime(t.ReadyAt), showOptionalTime(t.DeliverBy)
	shown.PickupEta, shown.DropoffEta = showOptionalTime(t.Estimate.PickupAt), showOptionalTime(t.Estimate.DropoffAt)
	shown.Promise = showPromise(t.Trip)
	shown.Fare, shown.Quote = showFare(t.Fare), showQuote(t.Terms)
	if shown.NamedDriverID, shown.Hailed = client.Optional(t.NamedDriverID), t.Hailed; t.Hailed {
		shown.Quote = nil
	}
	shown.Payment, shown.Review = showPayment(t.Trip), showReview(t.Review)
	shown.Ratings = showRatings(t.Ratings, auth.Backend)
	for i, c := range t.History {
		shown.History[i] = client.Change{
			Status: client.TripStatus(c.Status), Time: showTime(c.At),
			DriverID: c.DriverID, By: client.Party(c.By), Actor: c.Actor, Reason: c.Reason,
		}
	}
	return shown
}

// showCity gives the city that a trip was booked in. Only its id is stored, so
// a city that has since been removed has no name.
func (s *Services) showCity(id string) *client.City {
	if id == "" {
		return nil
	}
	shown := &client.City{ID: id}
	if city := s.Fences.Layer(fences.Cities).ByID(id); city != nil {
		shown.Name = city.Name
	}
	return shown
}

func showPromise(t *dispatch.Trip) *client.Promise {
	p := t.Attempt.Promise
	if t.DriverID == "" || p == (dispatch.Promise{}) {
		return nil
	}
	shown := &client.Promise{PickupBy: showOptionalTime(p.PickupBy), DropoffBy: showOptionalTime(p.DropoffBy)}
	if p.MaxOnBoardMs != 0 {
		shown.MaxOnBoardS = new(float64(p.MaxOnBoardMs) / 1000)
	}
	return shown
}

func showReview(r *dispatch.Review) *client.Review {
	if r == nil {
		return nil
	}
	return &client.Review{Status: client.ReviewStatus(r.Status), DecidedAt: showOptionalTime(r.At), Actor: r.Actor, Reason: r.Reason}
}

func showQuote(terms *fare.Terms) *client.Fare {
	if terms == nil {
		return nil
	}
	quote := showFare(terms.Quote())
	quote.Measurement = showMeasurement(terms.Routing)
	return quote
}

func showFare(f *fare.Fare) *client.Fare {
	if f == nil {
		return nil
	}
	shown := &client.Fare{
		Currency: f.Currency, Total: f.Total, Items: make([]client.FareItem, len(f.Items)),
		DistanceM: float64(f.DistanceM), DurationS: float64(f.DurationS),
		Basis: string(f.Basis), Fallback: string(f.Fallback), Factor: showRatio(cmp.Or(f.Factor, fare.One)), Commission: f.Commission,
		Surge: showRatio(f.Surge), Fixed: f.Fixed, Class: f.Class,
	}
	for i, item := range f.Items {
		shown.Items[i] = client.FareItem{
			Name: item.Name, Amount: item.Amount, Payee: showPayee(item.Payee), TaxPercent: showRatio(100 * item.TaxRate),
		}
	}
	return shown
}

// ownFare keeps the driver's pay from a rider.
func (h handler) ownFare(f *client.Fare) *client.Fare {
	if f != nil && h.caller.Role == auth.Rider {
		f.Commission = 0
	}
	return f
}

func showPayment(t *dispatch.Trip) client.Payment {
	p := &t.Payment
	shown := client.Payment{
		Method: client.PayCash, Status: client.PaymentNone,
		Paid: t.Paid(), Owed: t.Owed(), Tipped: p.Tipped, Refunded: p.Refunded, Waived: p.Waived, UnpostedCash: t.UnpostedCash(),
		AccountID: t.AccountID, Disputed: t.Disputed(), Reversals: showReversals(p.Reversals),
	}
	if t.Card != nil {
		shown.Method = client.PayCard
	} else if t.OnAccount {
		shown.Method = client.PayAccount
	}
	for _, status := range []dispatch.TransferStatus{dispatch.TransferPending, dispatch.TransferFailed, dispatch.TransferWaived, dispatch.TransferPaidOtherwise, dispatch.TransferSucceeded} {
		if p.Has(status) {
			shown.Status = client.PaymentStatus(status)
			break
		}
	}
	shown.Transfers = make([]client.Transfer, len(p.Transfers))
	for i, x := range p.Transfers {
		if x.Status == dispatch.TransferFailed {
			shown.Code = cmp.Or(shown.Code, x.Code)
		}
		shown.Transfers[i] = client.Transfer{
			Kind: client.EntryKind(x.Cause), Amount: x.Amount, Status: client.PaymentStatus(x.Status),
			Attempt: x.Attempt, Since: showTime(x.Since), Reference: x.Reference, Code: x.Code, Detail: x.Detail,
		}
	}
	return shown
}
