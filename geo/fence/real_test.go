package fence_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
	"github.com/hailring/hailring/internal/test/testkit"
)

var pointsPerFile = flag.Int("points", 2000, "how many points to compare with brute force in each real file")

func realFile(tb testing.TB, name string) []byte {
	data, err := os.ReadFile(testkit.RealData(tb, name))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func parse(tb testing.TB, data []byte) []fence.Fence {
	fences, _, err := fencefile.Read(bytes.NewReader(data), fencefile.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return fences
}

func realPoints(tb testing.TB, name, lngColumn, latColumn string) (points []geo.Point) {
	rows, err := csv.NewReader(bytes.NewReader(realFile(tb, name))).ReadAll()
	if err != nil {
		tb.Fatal(err)
	}
	for _, row := range rows[1:] {
		lng, lngErr := strconv.ParseFloat(row[slices.Index(rows[0], lngColumn)], 64)
		lat, latErr := strconv.ParseFloat(row[slices.Index(rows[0], latColumn)], 64)
		if err := errors.Join(lngErr, latErr); err != nil {
			tb.Fatal(err)
		}
		points = append(points, geo.Point{Lng: lng, Lat: lat})
	}
	return points
}

func TestRealFilesEqualBruteForce(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testkit.RealData(t, "polygons"), "*"))
	if len(paths) == 0 {
		t.Fatal("there are no files of polygons")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			compareWithBruteForce(t, parse(t, realFile(t, "polygons/"+filepath.Base(path))), *pointsPerFile)
		})
	}
}
