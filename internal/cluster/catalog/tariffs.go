package catalog

import (
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
)

// maxTariffBytes bounds all tariffs together, since the catalog travels whole.
const maxTariffBytes = 1 << 20

// CityTariff is a tariff and where it applies.
type CityTariff struct {
	City   string       `cbor:"1,keyasint"`
	Tariff *fare.Tariff `cbor:"2,keyasint"`
	// Bytes is its encoded size as the proposer measured it, so that replicas of
	// different builds agree on what fits.
	Bytes int `cbor:"3,keyasint"`
}

// NoSuchTariff is the refusal for a city with no tariff of its own.
func NoSuchTariff(city string) error {
	return fault.New(fault.NotFound, "tariff_not_found", "there is no tariff for %q", city)
}

// Tariff finds a city's own tariff, or gives nil.
func (c *Catalog) Tariff(city string) *fare.Tariff {
	if i, found := c.tariffIndex(city); found {
		return c.Tariffs[i].Tariff
	}
	return nil
}

func (c *Catalog) tariffIndex(city string) (int, bool) {
	return slices.BinarySearchFunc(c.Tariffs, city, func(t CityTariff, city string) int { return strings.Compare(t.City, city) })
}

func (c *Catalog) putTariff(tariff CityTariff) error {
	c.Tariffs = slices.Clone(c.Tariffs)
	if i, found := c.tariffIndex(tariff.City); found {
		c.Tariffs[i] = tariff
	} else {
		c.Tariffs = slices.Insert(c.Tariffs, i, tariff)
	}
	total := 0
	for _, t := range c.Tariffs {
		total += t.Bytes
	}
	if total > maxTariffBytes {
		return fault.New(fault.Conflict, "too_many_tariffs",
			"the tariffs would take %d bytes together, over the limit of %d: delete or shorten one first", total, maxTariffBytes)
	}
	return nil
}

func (c *Catalog) deleteTariff(city string) error {
	i, found := c.tariffIndex(city)
	if !found {
		return NoSuchTariff(city)
	}
	c.Tariffs = slices.Delete(slices.Clone(c.Tariffs), i, i+1)
	return nil
}
