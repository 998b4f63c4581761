package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

// Trips reads every trip of one region.
func Trips(ctx context.Context, api *client.Client) (trips []client.Trip, _ error) {
	for trip, err := range api.Trips(ctx, client.TripFilter{PageSize: 500}) {
		if err != nil {
			return nil, fmt.Errorf("listing the trips: %w", err)
		}
		trips = append(trips, trip)
	}
	return trips, nil
}

// Survey reads one region's trips, and every driver of the fleet.
func (f *Fleet) Survey(ctx context.Context, api *client.Client) (trips []client.Trip, final []audit.FinalDriver, err error) {
	if trips, err = Trips(ctx, api); err != nil {
		return nil, nil, err
	}
	places := slices.Clone(towns)
	for _, r := range f.regions {
		places = append(places, r.village)
	}
	var listed []client.Neighbor
	for _, place := range places {
		nearby, err := api.Nearby(ctx, client.NearbyQuery{Center: place, Limit: len(f.roster)})
		if err != nil {
			return nil, nil, fmt.Errorf("looking for free drivers: %w", err)
		}
		listed = append(listed, nearby.Drivers...)
	}
	for _, id := range f.roster {
		driver, err := api.Driver(ctx, id)
		if err != nil {
			return nil, nil, fmt.Errorf("reading %s: %w", id, err)
		}
		final = append(final, audit.FinalDriver{Driver: driver, Listed: slices.ContainsFunc(listed, func(n client.Neighbor) bool { return n.ID == id })})
	}
	return trips, final, nil
}

// Books reads the whole ledger, and the balance of every account in it.
func Books(ctx context.Context, api *client.Client) (ledger []client.LedgerEntry, balances []client.Balances, err error) {
	accounts := map[string]bool{}
	for entry, err := range api.Ledger(ctx, client.LedgerFilter{}) {
		if err != nil {
			return nil, nil, fmt.Errorf("reading the ledger: %w", err)
		}
		ledger, accounts[entry.Account] = append(ledger, entry), true
	}
	for account := range accounts {
		balance, err := api.Balances(ctx, account)
		if err != nil {
			return nil, nil, fmt.Errorf("reading the balance of %s: %w", account, err)
		}
		balances = append(balances, balance)
	}
	return ledger, balances, nil
}

// AddReport adds a region's report on the days round now. A wrong clock may have dated some trips outside them.
func AddReport(ctx context.Context, api *client.Client, read *audit.Report) error {
	from, to := time.Now().AddDate(0, 0, -100), time.Now().AddDate(0, 0, 100)
	if read.TripIDs == nil {
		read.TripIDs = map[string]bool{}
	}
	for trip, err := range api.Trips(ctx, client.TripFilter{From: from, To: to, PageSize: 500}) {
		if err != nil {
			return fmt.Errorf("listing the trips of a period: %w", err)
		}
		read.TripIDs[trip.ID] = true
	}
	report, err := api.TripReport(ctx, client.ReportQuery{From: from, To: to, Interval: client.WholePeriod, GroupBy: client.GroupByDriver})
	read.Rows = append(read.Rows, report.Rows...)
	return err
}
