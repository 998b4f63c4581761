package api

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch/fare"
)

func showEach[In, Out any](list []In, show func(In) Out) (out []Out) {
	for _, in := range list {
		out = append(out, show(in))
	}
	return out
}

// showRules is the inverse of tariffReader.rules.
func showRules(shown *client.Tariff, t *fare.Tariff) {
	shown.Holidays, shown.Meter = showEach(t.Holidays, showDate), showMeter(t.Meter)
	shown.Classes = showEach(t.Classes, func(c fare.Class) client.Class {
		return client.Class{
			Name: c.Name, When: showWhen(c.When), Base: c.Base, PerKm: c.PerKm, PerMinute: c.PerMinute,
			Meter: showMeter(c.Meter), Minimum: c.Minimum, BookingFee: c.BookingFee,
		}
	})
	shown.Surcharges = showEach(t.Surcharges, func(s fare.Surcharge) client.Surcharge {
		return client.Surcharge{
			Name: s.Name, Amount: s.Amount, When: showWhen(s.When), FlatFare: s.Flat, PerSeat: s.PerSeat, Payee: showPayee(s.Payee), TaxExempt: s.Exempt,
		}
	})
	shown.Taxes = showEach(t.Taxes, func(tax fare.Tax) client.Tax {
		return client.Tax{Name: tax.Name, Percent: showRatio(100 * tax.Rate), Included: tax.Included}
	})
	shown.Extras = showEach(t.Extras, func(e fare.Extra) client.Extra {
		return client.Extra{Name: e.Name, Max: e.Max, Step: e.Step, Payee: showPayee(e.Payee), TaxExempt: e.Exempt}
	})
	shown.Waiting = client.Waiting{Pickup: (*client.WaitingRate)(t.PickupWaiting), Stops: (*client.WaitingRate)(t.StopWaiting)}
	if r := t.Rounding; r.Step > 0 {
		shown.Rounding = &client.Rounding{Step: r.Step, Mode: "nearest", CashOnly: r.CashOnly}
		if r.Down {
			shown.Rounding.Mode = "down"
		} else if r.Up {
			shown.Rounding.Mode = "up"
		}
	}
}

func showMeter(m *fare.Taximeter) *client.Meter {
	if m == nil {
		return nil
	}
	rates := showEach(m.Rates, func(r fare.MeterRate) client.MeterRate {
		return client.MeterRate{AfterM: r.AfterM, When: showHours(r.Hours), UnitAmount: r.Amount, UnitM: float64(r.Mm) / 1000, UnitS: float64(r.Ms) / 1000}
	})
	return &client.Meter{UnitAmount: m.Amount, UnitM: float64(m.Mm) / 1000, UnitS: float64(m.Ms) / 1000, IncludedUnits: m.IncludedUnits, Rates: rates}
}

func showWhen(w fare.When) client.When {
	return client.When{
		Hours: showHours(w.Hours), Kinds: showEach(w.Kinds, func(kind string) client.TripKind { return client.TripKind(kind) }),
		Requires: w.Tags, MinSeats: w.MinSeats, PickupZones: w.PickupZones, DropoffZones: w.DropoffZones, ExceptDropoffZones: w.ExceptDropoffZones,
	}
}

func showHours(h fare.Hours) client.Hours {
	shown := client.Hours{Days: showEach(h.Days, shortDay), Dates: showEach(h.Dates, showDate), Holiday: h.Holiday}
	if h.From != 0 || h.To != 0 {
		shown.From, shown.To = showClock(h.From), showClock(h.To)
	}
	return shown
}

func showDate(d fare.Date) string {
	return strings.TrimPrefix(fmt.Sprintf("%04d-%02d-%02d", d/10000, d/100%100, d%100), "0000-")
}

func showPayee(p fare.Payee) client.Payee { return cmp.Or(client.Payee(p), client.PayeeShared) }
