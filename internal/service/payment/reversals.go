package payment

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

// finding is a dispatch.Report whose amounts are still in Stripe's units.
type finding struct {
	Report dispatch.Report `cbor:"1,keyasint"`
	// Early lists the reversals from before the cluster began to read Stripe's events.
	Early []string `cbor:"2,keyasint,omitempty"`
}

// inspect reads a charge's refunds and disputes as they now are, so that the order of
// the events about them does not matter. It gives nil for a charge that is not Hailring's.
func (s *Stripe) inspect(ctx context.Context, intentID string, start int64) (*finding, error) {
	intent, err := s.api.V1PaymentIntents.Retrieve(ctx, intentID, nil)
	if missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	key := transferKey.FindStringSubmatch(intent.Metadata[keyField])
	if key == nil || intent.Status != stripe.PaymentIntentStatusSucceeded {
		return nil, nil
	}
	charge := dispatch.Movement{
		TripID: key[1], Cause: fare.Cause(intent.Metadata["kind"]), Amount: intent.Amount, Currency: strings.ToUpper(string(intent.Currency)),
		Outcome: dispatch.Outcome{Status: dispatch.TransferSucceeded, Reference: intent.ID},
	}
	charge.Transfer, _ = strconv.Atoi(key[2]) // a few digits
	charge.Attempt, _ = strconv.Atoi(key[3])

	f := &finding{Report: dispatch.Report{Charge: charge}}
	add := func(r dispatch.Reversal, created int64) {
		if r.Status == "" {
			return
		}
		if f.Report.Reversals = append(f.Report.Reversals, r); created < start && !r.Own {
			f.Early = append(f.Early, r.Reference)
		}
	}
	page := stripe.ListParams{Limit: new(int64(pageSize))}
	for dispute, err := range s.api.V1Disputes.List(ctx, &stripe.DisputeListParams{ListParams: page, PaymentIntent: &intentID}).All(ctx) {
		if err != nil {
			return nil, err
		}
		add(disputeReversal(dispute, intent), dispute.Created)
	}
	for refund, err := range s.api.V1Refunds.List(ctx, &stripe.RefundListParams{ListParams: page, PaymentIntent: &intentID}).All(ctx) {
		if err != nil {
			return nil, err
		}
		add(refundReversal(refund), refund.Created)
	}
	slices.Reverse(f.Report.Reversals) // a refund that failed comes before the one that replaced it
	return f, nil
}

// refundReversal has no Status while the refund is pending. Another event follows.
func refundReversal(refund *stripe.Refund) dispatch.Reversal {
	outcome, _ := refundOutcome(refund, nil)
	r := dispatch.Reversal{
		Cause: fare.ForRefund, Reference: refund.ID, Amount: refund.Amount, Code: outcome.Code,
		Own: transferKey.MatchString(refund.Metadata[keyField]),
	}
	switch outcome.Status {
	case dispatch.TransferSucceeded:
		r.Status = dispatch.RefundSent
	case dispatch.TransferFailed:
		r.Status = dispatch.RefundFailed
	}
	return r
}

// disputeReversal goes by the balance transactions, which say what has moved. It has no
// Status for an inquiry, which moves nothing.
func disputeReversal(dispute *stripe.Dispute, intent *stripe.PaymentIntent) dispatch.Reversal {
	var withdrawn, reinstated int64 // in the currency that the account settles in
	for _, moved := range dispute.BalanceTransactions {
		withdrawn, reinstated = withdrawn-min(moved.Amount, 0), reinstated+max(moved.Amount, 0)
	}
	r := dispatch.Reversal{Cause: fare.ForDispute, Reference: dispute.ID, Amount: dispute.Amount, Code: string(dispute.Reason)}
	if dispute.Currency != intent.Currency {
		r.Amount = intent.Amount
	}
	if withdrawn == 0 {
		return r
	}
	// A part comes back from a lost dispute if the charge had been refunded in part.
	r.Status, r.Returned = dispatch.DisputeOpen, fare.Prorate(r.Amount, min(reinstated, withdrawn), withdrawn)
	switch {
	case dispute.Status == stripe.DisputeStatusWon && reinstated > 0:
		r.Status, r.Returned = dispatch.DisputeWon, r.Amount // whatever the rate of exchange has done
	case dispute.Status == stripe.DisputeStatusLost, dispute.Status == stripe.DisputeStatusPrevented:
		r.Status = dispatch.DisputeLost
	}
	return r
}

func bounced(r dispatch.Reversal) bool { return r.Own && r.Status == dispatch.RefundFailed }

// reportFor converts the finding to the units of the charge's transfer.
func (f finding) reportFor(charge attempt) dispatch.Report {
	const probe = 100
	charge.Amount = probe
	convert := func(amount int64) int64 { return amount * probe / charge.amount() }

	report := dispatch.Report{Charge: f.Report.Charge}
	report.Charge.Amount = convert(report.Charge.Amount)
	for _, r := range f.Report.Reversals {
		// Before Version2, the manual had these entered by hand. One that replaced a refund
		// of Hailring's must come with that one's failure, or a retry would pay it again.
		replaced := func(own dispatch.Reversal) bool {
			return bounced(own) && r.Cause == fare.ForRefund && own.Amount == r.Amount
		}
		if charge.Version >= dispatch.Version2 || slices.ContainsFunc(f.Report.Reversals, replaced) || !slices.Contains(f.Early, r.Reference) {
			r.Amount, r.Returned = convert(r.Amount), convert(r.Returned)
			report.Reversals = append(report.Reversals, r)
		}
	}
	return report
}

// holdBack leaves out the refunds while one of Hailring's has failed at Stripe and the trip has one
// pending, and reports whether it did. The payer may be about to commit that one's success, and
// a dashboard refund that replaces it would count as a second.
func (f *finding) holdBack(t *dispatch.Trip) bool {
	pending := func(x dispatch.Transfer) bool {
		return x.Status == dispatch.TransferPending && x.Charge == f.Report.Charge.Reference
	}
	if !slices.ContainsFunc(f.Report.Reversals, bounced) || !slices.ContainsFunc(t.Payment.Transfers, pending) {
		return false
	}
	f.Report.Reversals = slices.DeleteFunc(slices.Clone(f.Report.Reversals), func(r dispatch.Reversal) bool { return r.Cause == fare.ForRefund })
	return true
}
