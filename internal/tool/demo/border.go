package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/wan"
)

// roundTrip is that between two continents.
const roundTrip = 150 * time.Millisecond

// regionNames are those of a demo's two clusters.
var regionNames = [2]string{"north", "south"}

// borderLat runs through the middle of the city's traffic.
func (c *city) borderLat() float64 {
	var lats []float64
	for _, p := range c.parkedCars(carCount) {
		lats = append(lats, p.Lat)
	}
	slices.Sort(lats)
	return lats[len(lats)/2]
}

// federate makes the two sites regions, each with a degree of the map on its side of the border.
func federate(ctx context.Context, city *city, sites []*site, cable *wan.Link) error {
	border, lng := city.borderLat(), city.example[0].Lng
	var regions [2]client.RegionRequest
	for i, edge := range [2]float64{border + 1, border - 1} {
		regions[i].Area = fmt.Appendf(nil, `{"type": "Polygon", "coordinates": [[[%[1]f, %[3]f], [%[2]f, %[3]f], [%[2]f, %[4]f], [%[1]f, %[4]f], [%[1]f, %[3]f]]]}`,
			max(lng-1, -180), min(lng+1, 180), border, edge)
		for _, node := range sites[i].cluster.Nodes {
			url, err := cable.Carry(func() string { return node.HTTP })
			if err != nil {
				return err
			}
			regions[i].URLs = append(regions[i].URLs, url)
		}
	}
	for i, s := range sites {
		if _, err := s.api.NameRegion(ctx, regionNames[i]); err != nil {
			return err
		}
		for j, region := range regions {
			if _, err := s.api.PutRegion(ctx, regionNames[j], region); err != nil {
				return err
			}
		}
	}
	return nil
}
