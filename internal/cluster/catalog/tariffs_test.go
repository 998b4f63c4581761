package catalog

import (
	"testing"

	"github.com/hailring/hailring/dispatch/fare"
)

func TestTariffsAreBoundedAndNeverChangedInPlace(t *testing.T) {
	put := func(city string, base int64) Change {
		return Change{PutTariff: &CityTariff{City: city, Tariff: &fare.Tariff{Rates: fare.Rates{Base: base}}, Bytes: maxTariffBytes / 2}}
	}
	full := founded("a").after(t, put("porto", 1), put("lisbon", 2))
	if _, err := full.with(put("faro", 3)); err == nil {
		t.Error("a tariff past the limit was taken")
	}
	next := full.after(t, put("porto", 4), Change{DeleteTariff: "lisbon"}, put("faro", 3))
	if next.Tariff("porto").Base != 4 || next.Tariff("faro").Base != 3 || next.Tariff("lisbon") != nil {
		t.Errorf("the tariffs are %+v", next.Tariffs)
	}
	if full.Tariff("porto").Base != 1 || full.Tariff("lisbon").Base != 2 || full.Tariff("faro") != nil {
		t.Errorf("the earlier version now has %+v", full.Tariffs)
	}
}
