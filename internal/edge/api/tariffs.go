package api

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch/fare"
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
	return p.City, firstOf(checkID("city", p.City))
}

type deleteTariffInput struct {
	TariffPath
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

type putTariffInput struct {
	TariffPath
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"Keeps a late copy from undoing a newer tariff."`
	Body client.Tariff
}

func (s *server) addFareRoutes() {
	const path, tag = "/v1/tariffs/{city}", "Fares"
	addMember(s, route{pattern: "GET /v1/tariffs", id: "listTariffs", allow: staff, tag: tag,
		summary: "List the tariffs"}, member.listTariffs)
	addMember(s, route{pattern: "PUT " + path, id: "putTariff", allow: operators, tag: tag,
		summary: "Set a city's prices, for trips booked from now on"}, member.putTariff)
	addMember(s, route{pattern: "GET " + path, id: "getTariff", allow: staff, tag: tag,
		summary: "Read a tariff"}, member.getTariff)
	addMember(s, route{pattern: "DELETE " + path, id: "deleteTariff", allow: operators, tag: tag, status: http.StatusNoContent,
		summary: "Remove a tariff; trips booked under it keep it"}, member.deleteTariff)
	addMember(s, route{pattern: "POST /v1/quotes", id: "quote", allow: riders, tag: tag, maxBody: maxQuoteBytes,
		summary: "Price a trip without booking it, or a recorded drive"}, member.quote)
}

func (m member) putTariff(ctx context.Context, in *putTariffInput) (*reply[client.Tariff], error) {
	city, err := in.city()
	if err != nil {
		return nil, err
	}
	tariff, err := readTariff(in.Body)
	if err != nil {
		return nil, err
	}
	if err := m.Pricing.Put(ctx, city, in.Key, tariff); err != nil {
		return nil, err
	}
	return &reply[client.Tariff]{m.showTariff(city, tariff)}, nil
}

func (m member) getTariff(_ context.Context, in *TariffPath) (*reply[client.Tariff], error) {
	city, err := in.city()
	if err != nil {
		return nil, err
	}
	tariff, err := m.Pricing.Get(city)
	if err != nil {
		return nil, err
	}
	return &reply[client.Tariff]{m.showTariff(city, tariff)}, nil
}

func (m member) deleteTariff(ctx context.Context, in *deleteTariffInput) (*struct{}, error) {
	city, err := in.city()
	if err != nil {
		return nil, err
	}
	return nil, m.Pricing.Delete(ctx, city, in.Key)
}

func (m member) listTariffs(context.Context, *struct{}) (*reply[client.TariffList], error) {
	var list client.TariffList
	for _, t := range m.Pricing.List() {
		list.Tariffs = append(list.Tariffs, m.showTariff(t.City, t.Tariff))
	}
	return &reply[client.TariffList]{list}, nil
}

func (m member) showTariff(city string, t *fare.Tariff) client.Tariff {
	shown := client.Tariff{
		City: city, Currency: t.Currency, TimeZone: t.TimeZone,
		Base: t.Base, PerKm: t.PerKm, PerMinute: t.PerMinute, Minimum: t.Minimum, BookingFee: t.BookingFee,
		CancelFee: t.CancelFee, CancelGraceS: t.CancelGraceS, NoShowFee: new(t.NoShowFee), NoShowWaitS: t.NoShowWaitS,
		CommissionPercent: showRatio(100 * t.Commission), PoolDiscountPercent: showRatio(100 * t.PoolDiscount),
		Warnings: m.missingFences(city, t),
	}
	for _, p := range t.Periods {
		period := client.Period{From: showClock(p.From), To: showClock(p.To), Factor: showRatio(p.Factor)}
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
	return shown
}

// missingFences warns instead of refusing, since tariffs and fences may be set in either order.
func (m member) missingFences(city string, t *fare.Tariff) (warnings []string) {
	if city != pricing.Default && m.Layers.Layer(fences.Cities).ByID(city) == nil {
		warnings = append(warnings, fmt.Sprintf("no city has the id %q, so this tariff applies to no trip; ids are case-sensitive", city))
	}
	var zones []string
	for _, fee := range t.ZoneFees {
		zones = append(zones, fee.Zone)
	}
	for _, flat := range t.FlatFares {
		zones = append(zones, flat.From, flat.To)
	}
	slices.Sort(zones)
	for _, zone := range slices.Compact(zones) {
		if layer, id, _ := strings.Cut(zone, "/"); m.Layers.Layer(layer).ByID(id) == nil {
			warnings = append(warnings, fmt.Sprintf("there is no fence %q, so its prices apply to no trip; ids are case-sensitive", zone))
		}
	}
	return warnings
}

func showClock(minutes int) string { return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60) }

func showRatio(r fare.Ratio) float64 { return float64(r) / float64(fare.One) }
