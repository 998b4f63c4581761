package fare

import (
	"testing"

	"github.com/hailring/hailring/geo"
)

// steadyDrive is 11 fixes, 100 m and 10 s apart.
func steadyDrive() (fixes []Fix) {
	for i := range 11 {
		fixes = append(fixes, Fix{At: 1_800_000_000_000 + int64(i)*10_000, Point: geo.Toward(geo.Point{Lat: 41, Lng: -8}, geo.Point{Lat: 90}, float64(i)*100)})
	}
	return fixes
}

func TestMisdatedAndInvalidFixes(t *testing.T) {
	const hourMs = 3600_000
	for name, test := range map[string]struct {
		change func(fixes []Fix)
		want   Reading
	}{
		"the sixth is years early":  {func(f []Fix) { f[5].At -= 170_000 * hourMs }, Reading{DistanceM: 1000, DurationS: 100}},
		"the sixth is an hour late": {func(f []Fix) { f[5].At += hourMs }, Reading{DistanceM: 1000, DurationS: 100}},
		"both ends are hours out":   {func(f []Fix) { f[0].At -= 3 * hourMs; f[10].At += hourMs }, Reading{DistanceM: 800, DurationS: 80}},
		"the last follows a tunnel": {
			func(f []Fix) {
				f[10] = Fix{At: f[9].At + 600_000, Point: geo.Toward(f[9].Point, geo.Point{Lat: 90}, 5000)}
			},
			Reading{DistanceM: 5900, DurationS: 690},
		},
		"an invalid one beside exact ones": {func(f []Fix) { f[5].Point.Lng += 0.001; f[5].AccuracyM = -1 }, Reading{DistanceM: 1000, DurationS: 100}},
		"all are invalid": {func(f []Fix) {
			for i := range f {
				f[i].AccuracyM = -1
			}
		}, Reading{DistanceM: 1000, DurationS: 100}},
	} {
		fixes := steadyDrive()
		if test.change(fixes); Meter(fixes) != test.want {
			t.Errorf("%s: got %+v, want %+v", name, Meter(fixes), test.want)
		}
	}
}
