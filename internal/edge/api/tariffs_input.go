package api

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/currency"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/pricing"
)

// tariffReader converts a tariff's fields, and keeps the first refusal.
type tariffReader struct {
	refusal *problem.Problem
	names   []string // each led by its list's
}

func readTariff(in client.Tariff) (*fare.Tariff, error) {
	var r tariffReader
	t := &fare.Tariff{Rates: fare.Rates{
		Currency:     r.currency(in.Currency),
		Base:         r.amount("base", in.Base),
		PerKm:        r.amount("per_km", in.PerKm),
		PerMinute:    r.amount("per_minute", in.PerMinute),
		Minimum:      r.amount("minimum", in.Minimum),
		BookingFee:   r.amount("booking_fee", in.BookingFee),
		CancelFee:    r.amount("cancel_fee", in.CancelFee),
		NoShowFee:    r.amount("no_show_fee", *cmp.Or(in.NoShowFee, &in.CancelFee)),
		CancelGraceS: in.CancelGraceS,
		NoShowWaitS:  in.NoShowWaitS,
		Commission:   ratioOf(in.CommissionPercent / 100),
		PoolDiscount: ratioOf(in.PoolDiscountPercent / 100),
	}}
	t.TimeZone = r.timeZone(in.TimeZone)
	for i, p := range in.Periods {
		t.Periods = append(t.Periods, r.period(fmt.Sprintf("periods[%d]", i), p))
	}
	for i, z := range in.ZoneFees {
		field := fmt.Sprintf("zone_fees[%d]", i)
		fee := fare.ZoneFee{Zone: r.zone(field+".zone", z.Zone), Pickup: r.amount(field+".pickup", z.Pickup), Dropoff: r.amount(field+".dropoff", z.Dropoff)}
		if fee.Pickup == 0 && fee.Dropoff == 0 {
			r.refuse(field, "needs a pickup or a dropoff fee")
		}
		if slices.ContainsFunc(t.ZoneFees, func(earlier fare.ZoneFee) bool { return earlier.Zone == fee.Zone }) {
			r.refuse(field+".zone", "repeats %.300q; give its pickup and dropoff fees in one entry", fee.Zone)
		}
		t.ZoneFees = append(t.ZoneFees, fee)
	}
	for i, f := range in.FlatFares {
		field := fmt.Sprintf("flat_fares[%d]", i)
		t.FlatFares = append(t.FlatFares, fare.FlatFare{
			From: r.zone(field+".from", f.From), To: r.zone(field+".to", f.To), Amount: r.amount(field+".amount", f.Amount), BothWays: f.BothWays, Class: f.Class,
		})
	}
	r.rules(t, in)
	t.Surge, t.QuoteTTLS = surgePolicyOf(in.Surge), in.QuoteTTLS
	return t, problem.First(r.refusal)
}

// checkRatesGiven tells a rate that is missing from one of 0.
func checkRatesGiven(in client.Tariff, body []byte) error {
	var given map[string]jsontext.Value
	if err := input.DecodeJSON(body, &given); err != nil {
		return problem.Malformed(problem.Sentence("", err.Error()))
	}
	for _, name := range []string{"per_km", "per_minute"} {
		if in.Meter == nil && given[name].Kind() != '0' {
			return problem.Invalid(name, problem.IsRequired+" unless the tariff has a meter")
		}
	}
	return nil
}

func (r *tariffReader) refuse(field, complaint string, args ...any) {
	r.refusal = cmp.Or(r.refusal, problem.Invalid(field, fmt.Sprintf(complaint, args...)))
}

func (r *tariffReader) amount(field string, amount int64) int64 {
	if amount > fare.MaxAmount {
		r.refuse(field, "must be at most %d", fare.MaxAmount)
	}
	return amount
}

func (r *tariffReader) currency(text string) string {
	code := strings.ToUpper(strings.TrimSpace(text))
	if !currency.Valid(code) {
		r.refuse("currency", "must be an ISO 4217 code, such as USD, not %.64q", text)
	}
	return code
}

func (r *tariffReader) timeZone(text string) string {
	name := strings.TrimSpace(text)
	if _, err := pricing.Location(name); err != nil {
		r.refuse("time_zone", "must be an IANA name with its capitals, such as America/New_York or UTC, not %.64q", text)
	}
	return name
}

func (r *tariffReader) period(field string, p client.Period) fare.Period {
	period := fare.Period{From: r.clock(field+".from", p.From), To: r.clock(field+".to", p.To), Factor: ratioOf(p.Factor)}
	if period.Factor == 0 || period.Factor > fare.MaxFactor {
		r.refuse(field+".factor", "must be from %f to %v", showRatio(1), showRatio(fare.MaxFactor))
	}
	for i, day := range p.Days {
		period.Days = append(period.Days, r.weekday(fmt.Sprintf("%s.days[%d]", field, i), day))
	}
	period.Dates, period.Holiday = readEach(field+".dates", p.Dates, r.date), p.Holiday
	return period
}

// clock gives minutes from midnight.
func (r *tariffReader) clock(field, text string) int {
	text = strings.TrimSpace(text)
	if text == "24:00" && strings.HasSuffix(field, ".to") {
		return 0
	}
	at, err := time.Parse("15:04", text)
	if err != nil {
		r.refuse(field, "must be a time on the 24-hour clock, as HH:MM, not %.64q", text)
	}
	return at.Hour()*60 + at.Minute()
}

func (r *tariffReader) weekday(field, text string) time.Weekday {
	name := strings.TrimSpace(text)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(name, shortDay(day)) || strings.EqualFold(name, day.String()) {
			return day
		}
	}
	r.refuse(field, "must be mon, tue, wed, thu, fri, sat or sun, not %.64q", text)
	return 0
}

func (r *tariffReader) zone(field, text string) string {
	if layer, id, _ := strings.Cut(text, "/"); input.CheckID(field, layer) != nil || id == "" {
		r.refuse(field, "must name a fence as LAYER/ID, such as airports/JFK, not %.64q", text)
	}
	return text
}

func shortDay(day time.Weekday) string { return strings.ToLower(day.String()[:3]) }

func ratioOf(value float64) fare.Ratio { return fare.Ratio(math.Round(value * float64(fare.One))) }
