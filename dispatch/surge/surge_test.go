package surge

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

const hourMs = 3_600_000

var (
	middle = CellOf(geo.Point{Lat: 38.72, Lng: -9.14})
	usual  = fare.SurgePolicy{Max: 2_550_000, Sensitivity: fare.One / 2}
)

func TestACellIsAGeohash(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	points := []geo.Point{{Lat: 90, Lng: 180}, {Lat: -90, Lng: -180}, {}}
	for range 1000 {
		points = append(points, geo.Point{Lat: 180*rng.Float64() - 90, Lng: 360*rng.Float64() - 180})
	}
	for _, p := range points {
		cell, dot := CellOf(p), Box{p.Lat, p.Lng, p.Lat, p.Lng}
		if cell.String() != p.Geohash()[:6] || !cell.Box().Meets(dot) || !slices.Equal(slices.Collect(dot.Cells()), []Cell{cell}) {
			t.Fatalf("%v is in %s, %v", p, cell, cell.Box())
		}
	}
}

func TestSettledFactors(t *testing.T) {
	for _, tc := range []struct {
		riders, cars int
		want         [4]fare.Ratio // in hundredths, from the riders' cell eastwards
	}{
		{2, 0, [4]fare.Ratio{100, 100, 100, 100}},
		{12, 10, [4]fare.Ratio{100, 100, 100, 100}},
		{21, 8, [4]fare.Ratio{150, 140, 120, 100}},
		{7, 0, [4]fare.Ratio{220, 160, 100, 100}},
		{1000, 0, [4]fare.Ratio{255, 255, 255, 100}},
	} {
		field := Field{}.After(hourMs, DemandOf(Counts{middle: tc.riders}), Counts{middle: tc.cars})
		for east, want := range tc.want {
			if got := field.Factor(middle+Cell(east), usual); got != want*fare.One/100 {
				t.Errorf("%+v: %d cells east, the factor is %d", tc, east, got)
			}
		}
	}
}

func TestPressureRisesAndFallsByHalves(t *testing.T) {
	var field Field
	for range 300 { // in steps too small to pass minPressure at once
		field = field.After(halfLifeMs/300, DemandOf(Counts{middle: 4}), nil)
	}
	if fallen := field.After(halfLifeMs, nil, nil); math.Abs(field[middle]-0.5) > 1e-9 || math.Abs(fallen[middle]-0.25) > 1e-9 {
		t.Errorf("on the way to 1, the pressure is %v, and then %v", field[middle], fallen[middle])
	}
	if back, gone := field.After(-hourMs, nil, nil), field.After(hourMs, nil, nil); back[middle] != field[middle] || len(gone) > 0 {
		t.Errorf("an hour back gives %v, and an hour on %v", back, gone)
	}
}

// The towns lie on the antimeridian, and one at the pole.
func TestAFieldMatchesBruteForce(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for _, south := range slices.Repeat([]int{0, 9000}, 20) {
		waiting, free := Counts{}, Counts{}
		for range 30 {
			waiting[cellAt(south+rng.IntN(8), rng.IntN(8)-4)] += rng.IntN(4)
			free[cellAt(south+rng.IntN(12), rng.IntN(12)-6)]++
		}
		demand, counted := DemandOf(waiting), Counts{}
		for _, cell := range demand.Reach() {
			counted[cell] = free[cell]
		}
		field := Field{}.After(hourMs, demand, counted)
		for i := range 16 * 16 {
			row, column := max(south+i/16-4, 0), i%16-8
			near := func(counts Counts) (sum float64) {
				for cell, n := range counts {
					rows, columns := float64(cell.row()-row), math.Remainder(float64(cell.column()-column), perAxis)
					sum += float64(n) * max(0, 1-math.Abs(rows)/3) * max(0, 1-math.Abs(columns)/3)
				}
				return sum
			}
			if got, want := field[cellAt(row, column)], max(0, near(waiting)/(near(free)+2)-1); math.Abs(got-want) > 1e-9 {
				t.Fatalf("row %d, column %d has %v, want %v", row, column, got, want)
			}
		}
	}
}

func TestAFieldKeepsItsHighestCells(t *testing.T) {
	field := Field{}
	for i := range MaxCells + 10 {
		field[Cell(i)] = float64(1 + i)
	}
	if field = field.After(0, nil, nil); len(field) != MaxCells || field[9] != 0 || field[10] != 11 {
		t.Errorf("%d cells are left, from %v and %v", len(field), field[9], field[10])
	}
}
