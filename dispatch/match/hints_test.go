package match

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
)

func TestHintsMeetAShortfallWithTheNearestIdleCars(t *testing.T) {
	var demand Demand
	cars := []Car{car("far", 900), car("near", 500), car("nearer", 400), car("finishing", 100, carrying(dispatch.Ride, 0, 1, 0))}
	if hints := demand.Hints(noon, cars, DefaultOptions()); hints != nil {
		t.Fatalf("with no demand, got %v", hints)
	}
	for range 3 {
		demand.Observe(noon, road(0))
	}
	want := []Hint{{"nearer", 2, road(0)}, {"near", 1, road(0)}}
	if got := demand.Hints(noon+second, cars, DefaultOptions()); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}

	// Another request shifts the area's center, but not the hints being followed.
	cars[1].MoveTo, cars[2].MoveTo = new(road(0)), new(road(0))
	demand.Observe(noon+2*second, road(1))
	if got := demand.Hints(noon+3*second, cars, DefaultOptions()); len(got) != 3 || got[0] != want[1] || got[1] != want[0] {
		t.Errorf("got %v, want %v and one more", got, want)
	}
	if got := demand.Hints(noon+4*3600*second, cars, DefaultOptions()); got != nil {
		t.Errorf("four hours later, got %v", got)
	}
}

func TestACarStaysWhereItIsNeededAsMuch(t *testing.T) {
	var demand Demand
	for range 5 {
		demand.Observe(noon, road(0))
		demand.Observe(noon, road(300))
	}
	if got := demand.Hints(noon+600*second, []Car{car("x", 0)}, DefaultOptions()); got != nil {
		t.Errorf("got %v", got)
	}
}

func TestDemandIsBoundedAndKeepsItsBusiestAreas(t *testing.T) {
	var demand Demand
	r := rand.New(rand.NewPCG(1, 0))
	demand.Observe(noon, road(0))
	demand.Observe(noon, road(0))
	for range 3 * maxAreas {
		demand.Observe(noon, scatter(r, 30))
	}
	if len(demand.areas) > maxAreas || len(demand.index) != len(demand.areas) {
		t.Errorf("%d areas, %d in the index", len(demand.areas), len(demand.index))
	}
	if got := demand.Hints(noon, []Car{car("x", 500)}, DefaultOptions()); len(got) != 1 || got[0].To != road(0) {
		t.Errorf("got %v", got)
	}
}
