package api

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/pricing"
)

// TariffPath is exported because huma reads only exported embedded structs.
type TariffPath struct {
	City string `path:"city" doc:"A city's id, or default."`
}

func (p TariffPath) city() (string, error) {
	if strings.EqualFold(p.City, pricing.Default) {
		return pricing.Default, nil
	}
	return p.City, problem.First(input.CheckID("city", p.City))
}

type deleteTariffInput struct {
	TariffPath
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

type putTariffInput struct {
	TariffPath
	Key     string `header:"Idempotency-Key" maxLength:"255" doc:"Keeps a late copy from undoing a newer tariff."`
	Body    client.Tariff
	RawBody []byte
}

func (s *server) addFareRoutes() {
	const path, tag = "/v1/tariffs/{city}", "Fares"
	add(s, rest.Route{Pattern: "GET /v1/tariffs", ID: "listTariffs", Allow: rest.Desk, Tag: tag,
		Summary: "List the tariffs"}, handler.listTariffs)
	add(s, rest.Route{Pattern: "PUT " + path, ID: "putTariff", Allow: rest.Operators, Tag: tag,
		Summary: "Set a city's prices, for trips booked from now on"}, handler.putTariff)
	add(s, rest.Route{Pattern: "GET " + path, ID: "getTariff", Allow: rest.Desk, Tag: tag,
		Summary: "Read a tariff"}, handler.getTariff)
	addRaw(s, rest.Route{Pattern: "DELETE " + path, ID: "deleteTariff", Allow: rest.Operators, Tag: tag, Status: http.StatusNoContent,
		Summary: "Remove a tariff; trips booked under it keep it"}, handler.deleteTariff)
	add(s, rest.Route{Pattern: "POST /v1/quotes", ID: "quote", Allow: rest.Riders, Tag: tag, MaxBody: maxQuoteBytes,
		Summary: "Price a trip for a booking to name, or a recorded drive"}, handler.quote)
}

func (h handler) putTariff(ctx context.Context, in *putTariffInput) (*client.Tariff, error) {
	city, err := in.city()
	if err != nil {
		return nil, err
	}
	tariff, err := readTariff(in.Body)
	if err = cmp.Or(checkRatesGiven(in.Body, in.RawBody), err); err != nil {
		return nil, err
	}
	if err := h.Pricing.Put(ctx, city, in.Key, tariff); err != nil {
		return nil, err
	}
	return new(h.showTariff(city, tariff)), nil
}

func (h handler) getTariff(_ context.Context, in *TariffPath) (*client.Tariff, error) {
	city, err := in.city()
	if err != nil {
		return nil, err
	}
	tariff, err := h.Pricing.Get(city)
	if err != nil {
		return nil, err
	}
	return new(h.showTariff(city, tariff)), nil
}

func (h handler) deleteTariff(ctx context.Context, in *deleteTariffInput) (*struct{}, error) {
	city, err := in.city()
	if err != nil {
		return nil, err
	}
	return nil, h.Pricing.Delete(ctx, city, in.Key)
}

func (h handler) listTariffs(context.Context, *struct{}) (*client.TariffList, error) {
	var list client.TariffList
	for _, t := range h.Pricing.List() {
		list.Tariffs = append(list.Tariffs, h.showTariff(t.City, t.Tariff))
	}
	return &list, nil
}

func (h handler) showTariff(city string, t *fare.Tariff) client.Tariff {
	shown := client.Tariff{
		City: city, Currency: t.Currency, TimeZone: t.TimeZone,
		Base: t.Base, PerKm: t.PerKm, PerMinute: t.PerMinute, Minimum: t.Minimum, BookingFee: t.BookingFee,
		CancelFee: t.CancelFee, CancelGraceS: t.CancelGraceS, NoShowFee: new(t.NoShowFee), NoShowWaitS: t.NoShowWaitS,
		CommissionPercent: showRatio(100 * t.Commission), PoolDiscountPercent: showRatio(100 * t.PoolDiscount),
		Warnings: h.missingFences(city, t),
	}
	for _, p := range t.Periods {
		period := client.Period{From: showClock(p.From), To: showClock(p.To), Factor: showRatio(p.Factor), Dates: showEach(p.Dates, showDate), Holiday: p.Holiday}
		for _, day := range p.Days {
			period.Days = append(period.Days, shortDay(day))
		}
		shown.Periods = append(shown.Periods, period)
	}
	for _, fee := range t.ZoneFees {
		shown.ZoneFees = append(shown.ZoneFees, client.ZoneFee(fee))
	}
	for _, flat := range t.FlatFares {
		shown.FlatFares = append(shown.FlatFares, client.FlatFare(flat))
	}
	showRules(&shown, t)
	shown.Surge, shown.QuoteTTLS = showSurgePolicy(t.Surge), t.QuoteTTLS
	return shown
}

// missingFences warns instead of refusing, since tariffs and fences may be set in either order.
func (h handler) missingFences(city string, t *fare.Tariff) (warnings []string) {
	if city != pricing.Default && h.Fences.Layer(fences.Cities).ByID(city) == nil {
		warnings = append(warnings, fmt.Sprintf("no city has the id %q, so this tariff applies to no trip; ids are case-sensitive", city))
	}
	var zones []string
	for _, fee := range t.ZoneFees {
		zones = append(zones, fee.Zone)
	}
	for _, flat := range t.FlatFares {
		zones = append(zones, flat.From, flat.To)
	}
	for _, w := range slices.Concat(showEach(t.Classes, func(c fare.Class) fare.When { return c.When }), showEach(t.Surcharges, func(s fare.Surcharge) fare.When { return s.When })) {
		zones = slices.Concat(zones, w.PickupZones, w.DropoffZones, w.ExceptDropoffZones)
	}
	slices.Sort(zones)
	for _, zone := range slices.Compact(zones) {
		if layer, id, _ := strings.Cut(zone, "/"); h.Fences.Layer(layer).ByID(id) == nil {
			warnings = append(warnings, fmt.Sprintf("there is no fence %q, so its prices apply to no trip; ids are case-sensitive", zone))
		}
	}
	return warnings
}

func showClock(minutes int) string { return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60) }

func showRatio(r fare.Ratio) float64 { return float64(r) / float64(fare.One) }

const maxQuoteBytes = 8 << 20

type quoteInput struct{ Body client.QuoteRequest }

func (h handler) quote(ctx context.Context, in *quoteInput) (*client.Fare, error) {
	q := in.Body
	fixes := make([]fare.Fix, len(q.Trail))
	for i, f := range q.Trail {
		fixes[i] = fare.Fix{At: f.Time.UnixMilli(), Point: geo.Point{Lat: f.Lat, Lng: f.Lng}, AccuracyM: f.AccuracyM}
	}
	start := h.Pricing.Host.Now()
	if first, last, ok := fare.Ends(fixes); ok {
		q.Pickup, q.Dropoff = cmp.Or(q.Pickup, new(showPoint(first.Point))), cmp.Or(q.Dropoff, new(showPoint(last.Point)))
		start = time.UnixMilli(first.At)
	}
	if !q.PickupAt.IsZero() {
		start = q.PickupAt
	}
	if err := problem.First(checkEnd("pickup", q.Pickup), checkEnd("dropoff", q.Dropoff), input.CheckTags("requires", q.Requires), checkKnownDrive(q)); err != nil {
		return nil, err
	}
	stops, err := stopsOf(q.Stops)
	deal, badDeal := h.dealOf("", nil, q.Discount)
	if err = cmp.Or(err, badDeal, h.Regions.CheckPoint(pointOf(*q.Pickup)), h.Pricing.AwaitLoaded(ctx)); err != nil {
		return nil, err
	}
	request := dispatch.Request{
		Kind: dispatch.Kind(q.Kind), Pickup: pointOf(*q.Pickup), Dropoff: pointOf(*q.Dropoff), Stops: stops, Seats: q.Seats, Requires: q.Requires,
		PickupAt: input.UnixMs(q.PickupAt),
	}
	terms, err := h.Pricing.Terms(request, start)
	switch {
	case err != nil:
		return nil, err
	case terms == nil:
		return nil, fault.New(fault.NotFound, "tariff_not_found", "no tariff covers the pickup: set one for its city, or PUT /v1/tariffs/default")
	}
	switch terms.Discount = deal.Discount; {
	case q.DurationS > 0:
		terms.DistanceM, terms.DurationS = int64(math.Round(q.DistanceM)), int64(math.Round(q.DurationS))
		return h.ownFare(showFare(terms.Quote())), nil
	case q.Trail == nil:
		return h.offer(request, terms)
	default:
		return h.ownFare(showFare(terms.Metered(new(h.Roads.Maps().Ruler(fixes).Paced(fixes)), terms.Factor))), nil
	}
}

func (h handler) offer(request dispatch.Request, terms *fare.Terms) (*client.Fare, error) {
	quote, err := h.Trips.Offer(request, terms)
	if err != nil {
		return nil, err
	}
	shown := h.ownFare(showQuote(quote.Terms))
	if shown.ID = quote.ID; quote.ID != "" {
		shown.ExpiresAt = showTime(quote.ExpiresAt.UnixMilli())
	}
	return shown, nil
}

func checkEnd(field string, p *client.Point) *problem.Problem {
	if p == nil {
		return problem.Invalid(field, problem.IsRequired+" unless trail has at least two usable points")
	}
	return input.CheckPoint(field, *p)
}

func checkKnownDrive(q client.QuoteRequest) *problem.Problem {
	switch {
	case (q.DistanceM > 0) != (q.DurationS > 0):
		return problem.Invalid("distance_m", "and duration_s must both be above 0, or both be left out")
	case q.DistanceM > 0 && q.Trail != nil:
		return problem.Invalid("distance_m", "cannot be given with a trail")
	}
	return nil
}
