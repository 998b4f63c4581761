package dispatch

import (
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// refundLines credits the payer, at the cost of the platform and, for a part, of the driver.
func (t *Trip) refundLines(amount, fromDriver int64) []fare.Line {
	if fromDriver == 0 {
		return fare.Move(amount, fare.Platform, t.Payer())
	}
	return slices.DeleteFunc([]fare.Line{
		{Account: fare.Platform, Amount: fromDriver - amount},
		{Account: fare.DriverAccount(t.DriverID), Amount: -fromDriver},
		{Account: t.Payer(), Amount: amount},
	}, func(l fare.Line) bool { return l.Amount == 0 })
}

// driverShare is what the driver earned on the part of the rider's money from one
// running total of refunds to another. The fare goes back first, and then the tips.
// Rounding the totals, not the parts, lets several refunds take back no more than one would.
func (t *Trip) driverShare(from, to int64) int64 {
	if t.DriverID == "" {
		return 0
	}
	farePaid := min(t.Fare.Total, t.Paid())
	if t.Card != nil {
		farePaid = t.Payment.sum(func(x Transfer) bool {
			return x.Cause == fare.ForFare && (x.Status == TransferSucceeded || x.Status == TransferPaidOtherwise)
		})
	}
	earned := max(0, t.Fare.DriverShare()-t.Fare.PaidTo(fare.ToDriver)) // a toll was the driver's own outlay
	upTo := func(refunded int64) int64 {
		return fare.Prorate(earned, min(refunded, farePaid), t.Fare.Total) + max(0, refunded-farePaid)
	}
	return upTo(to) - upTo(from)
}
