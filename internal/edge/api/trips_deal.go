package api

import (
	"strings"
	"unicode"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/pricing"
)

// dealOf lets a rider name a quote, and only staff set a price or a discount.
func (h handler) dealOf(quoteID string, agreed *int64, d *client.Discount) (deal pricing.Deal, _ error) {
	if (agreed != nil || d != nil) && !h.caller.Role.Staff() {
		return deal, problem.Forbidden("only staff can set an agreed_price or a discount")
	}
	if deal = (pricing.Deal{QuoteID: quoteID, Agreed: agreed}); d == nil {
		return deal, nil
	}
	deal.Discount = &fare.Discount{Code: d.Code, Amount: d.Amount, Share: ratioOf(d.Percent / 100), Cap: d.Max}
	switch {
	case (d.Amount > 0) == (d.Percent > 0):
		return deal, problem.Invalid("discount", "needs an amount or a percent above 0, and not both")
	case d.Max > 0 && d.Percent == 0:
		return deal, problem.Invalid("discount.max", "is only for a percent")
	case strings.ContainsFunc(d.Code, unicode.IsControl):
		return deal, problem.Invalid("discount.code", "must have no control characters")
	}
	return deal, nil
}
