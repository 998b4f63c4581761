package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/service/trips"
)

// This file holds a driver or rider to what is its own. Staff pass every check.

var errNotOwnTrip = forbidden("the trip is not this token's own")

// actAs refuses a person who is not the one named.
func (m member) actAs(role auth.Role, id string) error {
	if m.caller.Role.Staff() || m.caller == (auth.Caller{Role: role, Subject: id}) {
		return nil
	}
	return forbidden("the token is for %s %q only", m.caller.Role, m.caller.Subject)
}

// ownTrip admits a trip's rider and its present, or last, driver.
func (m member) ownTrip(ctx context.Context, id string) error {
	return m.checkTrip(ctx, id, m.isParty)
}

func (m member) isParty(t *dispatch.Trip) bool {
	if m.caller.Role == auth.Rider {
		return t.RiderID == m.caller.Subject
	}
	// A heartbeat's reply shows an offer just before the trip does.
	return t.DriverID == m.caller.Subject || t.Attempt.Live() && t.Attempt.DriverID == m.caller.Subject
}

// ownAction also admits a driver who once had the trip, whose retry must succeed and
// whose late accept must learn that it is late. The trip's own rules take it from there.
func (m member) ownAction(ctx context.Context, a trips.Action) error {
	var err error
	switch a.By {
	case dispatch.ByOperator:
		err = m.actAs(auth.Operator, "")
	case dispatch.ByRider:
		err = m.actAs(auth.Rider, m.caller.Subject)
	default:
		err = m.actAs(auth.Driver, a.DriverID)
	}
	if err != nil {
		return err
	}
	return m.checkTrip(ctx, a.TripID, func(t *dispatch.Trip) bool {
		return m.isParty(t) || m.caller.Role == auth.Driver &&
			slices.ContainsFunc(t.History, func(c dispatch.Change) bool { return c.DriverID == m.caller.Subject })
	})
}

func (m member) checkTrip(ctx context.Context, id string, admits func(*dispatch.Trip) bool) error {
	if m.caller.Role.Staff() {
		return nil
	}
	t, err := m.Trips.Record(ctx, id)
	if err == nil && !admits(t) {
		return errNotOwnTrip
	}
	return err
}

// narrowTrips makes a person's list that of its own trips.
func (m member) narrowTrips(in *listTripsInput) error {
	if m.caller.Role.Staff() {
		return nil
	}
	id := &in.RiderID
	if m.caller.Role == auth.Driver {
		id = &in.DriverID
	}
	*id = cmp.Or(*id, m.caller.Subject)
	return m.actAs(m.caller.Role, *id)
}

// account is a person's name in the ledger.
func (m member) account() string { return m.caller.String() }

func (m member) ownAccount(name string) error {
	account, err := trips.ParseAccount(name)
	if err == nil && !m.caller.Role.Staff() && string(account) != m.account() {
		return forbidden("the token is for account %q only", m.account())
	}
	return err
}

// narrowLedger makes a person's entries those of its own account.
func (m member) narrowLedger(ctx context.Context, in *ledgerInput) error {
	if m.caller.Role.Staff() {
		return nil
	}
	in.Account = cmp.Or(in.Account, m.account())
	if err := m.ownAccount(in.Account); err != nil || in.TripID == "" {
		return err
	}
	return m.ownTrip(ctx, in.TripID)
}
