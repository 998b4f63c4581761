package motion_test

import (
	"math"
	"testing"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/tool/motion"
)

func TestACarStaysOnTheRoadAndFacesWhereItGoes(t *testing.T) {
	graph := town.Plan{Centre: geo.Point{Lat: 10, Lng: 10}, Blocks: 12}.Graph()
	from, to := geo.Point{Lat: 9.996, Lng: 10.004}, geo.Point{Lat: 10.005, Lng: 10.004} // on either side of the river
	leg := motion.Ground{Roads: roads.NewMap("town", graph, time.UTC), SpeedKmh: 18}.Drive(roads.Origin{Point: from}, to, time.Hour)
	const tick = 100 * time.Millisecond
	tracedM, sideways := 0.0, 0
	for at := leg.DepartsAt; at+tick < leg.ArrivesAt; at += tick {
		car, next := leg.Origin(at), leg.Position(at+tick)
		stepM := geo.DistanceM(car.Point, next)
		if !car.Moving || !graph.Covers(car.Point, 0.1) || stepM > 2 {
			t.Fatalf("at %v the car is %+v, and then at %v", at, car, next)
		}
		bearing := math.Atan2((next.Lng-car.Lng)*math.Cos(car.Lat*math.Pi/180), next.Lat-car.Lat) * 180 / math.Pi
		if tracedM += stepM; math.Abs(math.Remainder(bearing-car.HeadingDeg, 360)) > 20 {
			sideways++ // as it is at a corner
		}
	}
	drivenM := leg.DrivenM(leg.ArrivesAt)
	if math.Abs(tracedM-drivenM) > 5 || drivenM < 1.5*geo.DistanceM(from, to) || sideways > 20 || leg.Origin(leg.ArrivesAt) != (roads.Origin{Point: to}) {
		t.Errorf("the car traced %.0f m of %.0f, went sideways %d times, and ended as %+v", tracedM, drivenM, sideways, leg.Origin(leg.ArrivesAt))
	}
}
