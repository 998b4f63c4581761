package replay_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/replay"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

func TestACarOnRoadsGoesRoundByTheBridge(t *testing.T) {
	streets := roads.NewMap("town", town.Plan{Centre: geo.Point{Lat: 10, Lng: 10}, Blocks: 12}.Graph(), time.UTC)
	south, north := geo.Point{Lat: 9.999, Lng: 10.005}, geo.Point{Lat: 10.003, Lng: 10.005}
	config := replay.Config{Requests: slices.Values([]tripfile.Trip{{Row: 1, Pickup: north, Dropoff: south}}), Starts: []geo.Point{south}, Pace: pace}
	config.Roads = streets
	api := connect(t, testnode.Start(t, 1).URLs()[0])
	got := run(t, api, config)
	expect(t, api, got, 1, 0, 0)
	wantS := float64(roads.Maps{streets}.Router(300, time.Time{}).Route(roads.Origin{Point: south}, north).TimeMs) / 1000
	if wantS < 200 || math.Abs(got.MeanWaitS-wantS) > 60 {
		t.Errorf("the rider waited %.0f s, and the route takes %.0f", got.MeanWaitS, wantS)
	}
}
