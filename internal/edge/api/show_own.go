package api

import (
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/service/trips"
)

// This file takes out of a reply what a driver or rider must not learn.

// showOwnTrip is showTripInCity as the caller may see it.
func (m member) showOwnTrip(view trips.View) client.Trip {
	t := m.showTripInCity(view)
	if t.Review != nil && !m.caller.Role.Staff() {
		t.Review.Actor, t.Review.Reason = "", ""
	}
	switch {
	case m.caller.Role.Staff():
		return t
	case m.caller.Role == auth.Rider:
		t.History = historyWith(t.History, view.DriverID)
		t.Fare, t.Quote = m.ownFare(t.Fare), m.ownFare(t.Quote)
		if t.Status == client.TripOffered { // the driver has not agreed to be followed
			t.DriverLocation = nil
		}
		return t
	case view.DriverID == m.caller.Subject:
		t.History = historyWith(t.History, view.DriverID)
		t.Payment.Code, t.Payment.Transfers = "", nil
		return t
	}
	// A driver who has lost the trip keeps what the offer said, and learns nothing of the next driver.
	return client.Trip{
		ID: t.ID, Version: t.Version, Kind: t.Kind, Status: t.Status, RiderID: t.RiderID, Pickup: t.Pickup, Dropoff: t.Dropoff,
		Seats: t.Seats, Requires: t.Requires, City: t.City, CreatedAt: t.CreatedAt, History: historyWith(t.History, m.caller.Subject),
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

// ownFare keeps the driver's pay from a rider.
func (m member) ownFare(f *client.Fare) *client.Fare {
	if f != nil && m.caller.Role == auth.Rider {
		f.Commission = 0
	}
	return f
}

func (m member) ownEntries(entries []client.LedgerEntry) []client.LedgerEntry {
	if m.caller.Role.Staff() {
		return entries
	}
	return slices.DeleteFunc(entries, func(e client.LedgerEntry) bool { return e.Account != m.account() })
}
