package demo

import (
	"bytes"
	"context"
	"fmt"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

const districtRadiusM = 620

var tariff = client.Tariff{
	Currency: "USD", TimeZone: "America/New_York", Base: 300, PerKm: 175, PerMinute: 35, Minimum: 700, BookingFee: 150,
}

// configure gives the cluster the city's streets and scenery, and a tariff.
func (c *city) configure(ctx context.Context, api *client.Client) error {
	if _, err := api.LoadMap(ctx, "city", bytes.NewReader(c.file), int64(len(c.file)), client.MapOptions{}); err != nil {
		return fmt.Errorf("loading the streets: %w", err)
	}
	for name, fences := range c.scenery {
		var file bytes.Buffer
		if err := fencefile.Write(&file, fences); err != nil {
			return err
		}
		if _, err := api.PutFences(ctx, name, file.Bytes(), client.FenceOptions{}); err != nil {
			return fmt.Errorf("loading the %s: %w", name, err)
		}
	}
	_, err := api.PutTariff(ctx, "default", tariff)
	return err
}

func layers() map[string][]fence.Fence {
	var named []fence.Fence
	for _, d := range districts {
		named = append(named, fence.Fence{ID: d.name, Name: d.name, Circles: []fence.Circle{{Center: d.centre, RadiusM: districtRadiusM}}})
	}
	return map[string][]fence.Fence{
		"districts": named,
		"parks": {
			area("central", "Central Park", centralPark), area("prospect", "Prospect Park", prospectPark), area("liberty", "", libertyPark),
			area("governors", "", governors), area("randalls", "", randalls),
		},
		"water": {
			area("harbour", "", sea, manhattan, newJersey, bronx, queens, northBrooklyn, southBrooklyn, roosevelt, governors, randalls),
			area("reservoir", "", reservoir),
		},
	}
}

// area is a fence of one outer ring, less any holes.
func area(id, name string, rings ...[]geo.Point) fence.Fence {
	return fence.Fence{ID: id, Name: name, Polygons: []fence.Polygon{rings}}
}

// inside makes the test for being within an outline.
func inside(ring []geo.Point) func(geo.Point) bool {
	layer := fence.NewLayer([]fence.Fence{area("it", "", ring)})
	return func(p geo.Point) bool { return layer.Smallest(p) != nil }
}
