package demo

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

const (
	metresPerDegree = geo.EarthRadiusM * math.Pi / 180
	// Streets are laid out to gridReachM from the middle, and tested against the shore every gridStepM.
	gridReachM, gridStepM = 20_000, 40
	districtRadiusM       = 620
)

var middle = geo.Point{Lat: 40.76, Lng: -73.98}

var tariff = client.Tariff{
	Currency: "USD", TimeZone: "America/New_York", Base: 300, PerKm: 175, PerMinute: 35, Minimum: 700, BookingFee: 150,
}

// configureCity gives the cluster a tariff, and the fences that the console draws as a city.
func configureCity(ctx context.Context, api *client.Client) error {
	for name, fences := range layers() {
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
		"streets":   streets(),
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

// streets gives each part of the city a grid at an angle of its own.
func streets() (fences []fence.Fence) {
	onIsland, downtown := inside(manhattan), inside(lowerManhattan)
	for _, quarter := range []struct {
		holds                    func(geo.Point) bool
		bearing, avenueM, blockM float64
	}{
		{func(p geo.Point) bool { return onIsland(p) && !downtown(p) }, 29, 260, 110},
		{func(p geo.Point) bool { return onIsland(p) && downtown(p) }, 14, 190, 130},
		{inside(newJersey), 15, 340, 190},
		{inside(bronx), 20, 340, 190},
		{inside(queens), 35, 330, 170},
		{inside(northBrooklyn), -24, 310, 170},
		{inside(southBrooklyn), 22, 330, 170},
	} {
		lines := append(parallels(quarter.holds, quarter.bearing, quarter.avenueM, 26), parallels(quarter.holds, quarter.bearing+90, quarter.blockM, 13)...)
		for _, line := range lines {
			fences = append(fences, area(strconv.Itoa(len(fences)+1), "", line))
		}
	}
	return fences
}

// parallels are thin rectangles, gapM apart, over the ground that holds accepts.
func parallels(holds func(geo.Point) bool, bearing, gapM, widthM float64) (lines [][]geo.Point) {
	sin, cos := math.Sincos(bearing * math.Pi / 180)
	eastM := metresPerDegree * math.Cos(middle.Lat*math.Pi/180)
	at := func(along, across float64) geo.Point {
		return geo.Point{Lat: middle.Lat + (along*cos-across*sin)/metresPerDegree, Lng: middle.Lng + (along*sin+across*cos)/eastM}
	}
	for across := -float64(gridReachM); across < gridReachM; across += gapM {
		for along := -float64(gridReachM); along < gridReachM; along += gridStepM {
			from := along
			for holds(at(along, across)) {
				along += gridStepM
			}
			if along > from {
				lines = append(lines, []geo.Point{at(from, across), at(along, across), at(along, across+widthM), at(from, across+widthM)})
			}
		}
	}
	return lines
}
