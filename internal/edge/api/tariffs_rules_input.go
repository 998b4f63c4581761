package api

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/currency"
	"github.com/hailring/hailring/internal/edge/api/input"
)

// A name goes into an item's name and into a path.
var ruleName = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$`)

// readEach converts the entries of a list, each under its own field name.
func readEach[In, Out any](field string, list []In, read func(field string, in In) Out) (out []Out) {
	for i, in := range list {
		out = append(out, read(fmt.Sprintf("%s[%d]", field, i), in))
	}
	return out
}

// rules reads all of a tariff that needs dispatch.Version2.
func (r *tariffReader) rules(t *fare.Tariff, in client.Tariff) {
	t.Holidays = readEach("holidays", in.Holidays, r.date)
	t.Meter = r.meter("meter", in.Meter, in.PerKm+in.PerMinute > 0)
	t.Classes = readEach("classes", in.Classes, func(field string, c client.Class) fare.Class {
		if t.Meter != nil && (c.PerKm == nil) != (c.PerMinute == nil) {
			r.refuse(field, "must give both per_km and per_minute, or neither, since they take the place of the meter")
		}
		return r.class(field, c)
	})
	t.Surcharges = readEach("surcharges", in.Surcharges, func(field string, s client.Surcharge) fare.Surcharge {
		return fare.Surcharge{
			Name: r.name(field, s.Name), When: r.when(field+".when", s.When), Amount: r.amount(field+".amount", s.Amount),
			Payee: payeeOf(s.Payee), Exempt: s.TaxExempt, Flat: s.FlatFare, PerSeat: s.PerSeat,
		}
	})
	t.Taxes = readEach("taxes", in.Taxes, func(field string, tax client.Tax) fare.Tax {
		return fare.Tax{Name: r.name(field, tax.Name), Rate: ratioOf(tax.Percent / 100), Included: tax.Included}
	})
	t.Extras = readEach("extras", in.Extras, func(field string, e client.Extra) fare.Extra {
		if e.Step > e.Max {
			r.refuse(field+".step", "must be at most max")
		}
		return fare.Extra{
			Name: r.name(field, e.Name), Max: r.amount(field+".max", e.Max), Step: e.Step, Payee: payeeOf(cmp.Or(e.Payee, client.PayeeDriver)), Exempt: e.TaxExempt,
		}
	})
	t.PickupWaiting, t.StopWaiting = r.waiting("waiting.pickup", in.Waiting.Pickup), r.waiting("waiting.stops", in.Waiting.Stops)
	if rounding := in.Rounding; rounding != nil {
		if step := currency.Step(t.Currency); rounding.Step%max(step, 1) != 0 {
			r.refuse("rounding.step", "must be a multiple of %d: a card takes no other amount in %s", step, t.Currency)
		}
		t.Rounding = fare.Rounding{Step: rounding.Step, Down: rounding.Mode == "down", Up: rounding.Mode == "up", CashOnly: rounding.CashOnly}
	}
	for i, flat := range t.FlatFares {
		if flat.Class != "" && !slices.ContainsFunc(t.Classes, func(c fare.Class) bool { return c.Name == flat.Class }) {
			r.refuse(fmt.Sprintf("flat_fares[%d].class", i), "must name one of classes, not %.64q", flat.Class)
		}
	}
}

// name checks the name of a list's entry, which no other entry of that list may have.
func (r *tariffReader) name(entry, name string) string {
	list, _, _ := strings.Cut(entry, "[")
	if !ruleName.MatchString(name) {
		r.refuse(entry+".name", "must be 1 to 64 letters, digits, _ or -, not %.64q", name)
	} else if slices.Contains(r.names, list+" "+name) {
		r.refuse(entry+".name", "repeats %q", name)
	}
	r.names = append(r.names, list+" "+name)
	return name
}

func (r *tariffReader) class(field string, c client.Class) fare.Class {
	optional := func(name string, amount *int64) *int64 {
		if amount != nil {
			r.amount(field+"."+name, *amount)
		}
		return amount
	}
	return fare.Class{
		Name: r.name(field, c.Name), When: r.when(field+".when", c.When), Meter: r.meter(field+".meter", c.Meter, c.PerKm != nil || c.PerMinute != nil),
		Base: optional("base", c.Base), PerKm: optional("per_km", c.PerKm), PerMinute: optional("per_minute", c.PerMinute),
		Minimum: optional("minimum", c.Minimum), BookingFee: optional("booking_fee", c.BookingFee),
	}
}

func (r *tariffReader) meter(field string, m *client.Meter, besideRates bool) *fare.Taximeter {
	if m == nil {
		return nil
	}
	if besideRates {
		r.refuse(field, "takes the place of per_km and per_minute: leave those out")
	}
	meter := &fare.Taximeter{Unit: r.unit(field, m.UnitAmount, m.UnitM, m.UnitS), IncludedUnits: m.IncludedUnits}
	meter.Rates = readEach(field+".rates", m.Rates, func(field string, in client.MeterRate) fare.MeterRate {
		return fare.MeterRate{Unit: r.unit(field, in.UnitAmount, in.UnitM, in.UnitS), AfterM: in.AfterM, Hours: r.hours(field+".when", in.When)}
	})
	for i, rate := range meter.Rates {
		if slices.ContainsFunc(meter.Rates[:i], func(earlier fare.MeterRate) bool { return earlier.Hides(rate) }) {
			r.refuse(fmt.Sprintf("%s.rates[%d]", field, i), "would never apply, since the first rate that holds does: list the greatest after_m first, and rates with no hours last")
		}
	}
	return meter
}

func (r *tariffReader) unit(field string, amount int64, metres, seconds float64) fare.Unit {
	if seconds > 0 && seconds < 1 {
		r.refuse(field+".unit_s", "must be at least 1")
	}
	return fare.Unit{Amount: r.amount(field+".unit_amount", amount), Mm: int64(math.Round(metres * 1000)), Ms: int64(math.Round(seconds * 1000))}
}

func (r *tariffReader) waiting(field string, w *client.WaitingRate) *fare.Waiting {
	if w != nil {
		r.amount(field+".per_minute", w.PerMinute)
	}
	return (*fare.Waiting)(w)
}

func (r *tariffReader) when(field string, w client.When) fare.When {
	r.refusal = cmp.Or(r.refusal, input.CheckTags(field+".requires", w.Requires))
	return fare.When{
		Hours: r.hours(field, w.Hours), Tags: w.Requires, MinSeats: w.MinSeats,
		Kinds:              showEach(w.Kinds, func(kind client.TripKind) string { return string(kind) }),
		PickupZones:        readEach(field+".pickup_zones", w.PickupZones, r.zone),
		DropoffZones:       readEach(field+".dropoff_zones", w.DropoffZones, r.zone),
		ExceptDropoffZones: readEach(field+".except_dropoff_zones", w.ExceptDropoffZones, r.zone),
	}
}

func (r *tariffReader) hours(field string, h client.Hours) fare.Hours {
	hours := fare.Hours{Days: readEach(field+".days", h.Days, r.weekday), Dates: readEach(field+".dates", h.Dates, r.date), Holiday: h.Holiday}
	if h.From != "" || h.To != "" {
		hours.From, hours.To = r.clock(field+".from", h.From), r.clock(field+".to", h.To)
	}
	return hours
}

func (r *tariffReader) date(field, text string) fare.Date {
	day, err := time.Parse(time.DateOnly, strings.TrimSpace(text))
	if err != nil {
		day, err = time.Parse("01-02", strings.TrimSpace(text)) // of the year 0, which has a 29 February
	}
	if err != nil {
		r.refuse(field, "must be a date as YYYY-MM-DD, or as MM-DD for every year, not %.64q", text)
	}
	return fare.DateOf(day)
}

func payeeOf(p client.Payee) fare.Payee {
	if p == client.PayeeShared {
		return fare.ToShare
	}
	return fare.Payee(p)
}
