package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/client"
)

const cashParallel = 16

// PostCash shows, by driver, the cash that the ledger lacks for the trips booked
// since a time. With apply it posts that too.
func PostCash(ctx context.Context, api *client.Client, since time.Time, apply bool, out io.Writer) error {
	type account struct{ driver, currency string }
	cash, trips := map[account]int64{}, 0
	posts, ctx := errgroup.WithContext(ctx)
	posts.SetLimit(cashParallel)
	var listErr error
	for t, err := range api.Trips(ctx, client.TripFilter{Status: client.TripCompleted, PageSize: 500}) {
		if listErr = err; t.Payment.UnpostedCash == 0 || t.CreatedAt.Before(since) {
			continue
		}
		cash[account{string(t.DriverID), t.Fare.Currency}] += t.Payment.UnpostedCash
		if trips++; apply {
			posts.Go(func() error { return postCash(ctx, api, t.ID) })
		}
	}
	if err := cmp.Or(posts.Wait(), listErr); err != nil {
		return err
	}
	if trips == 0 {
		_, err := fmt.Fprintln(out, "the ledger lacks no cash")
		return err
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "DRIVER\tCURRENCY\tCASH (MINOR UNITS)")
	for _, p := range slices.SortedFunc(maps.Keys(cash), func(a, b account) int {
		return cmp.Or(cmp.Compare(a.driver, b.driver), cmp.Compare(a.currency, b.currency))
	}) {
		fmt.Fprintf(table, "%s\t%s\t%d\n", p.driver, p.currency, cash[p])
	}
	if apply {
		fmt.Fprintf(table, "posted (trips: %d)\n", trips)
	} else {
		fmt.Fprintf(table, "nothing is posted yet (trips: %d): run it again with --apply\n", trips)
	}
	return table.Flush()
}

func postCash(ctx context.Context, api *client.Client, tripID string) error {
	_, err := api.PostCash(ctx, tripID)
	if problem, ok := errors.AsType[*client.Problem](err); err == nil || ok && problem.Code == "nothing_owed" { // another run was first
		return nil
	}
	return fmt.Errorf("post the cash of trip %s: %w", tripID, err)
}
