package geo

import (
	"encoding/csv"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/hailring/hailring/internal/test/testkit"
)

func TestLocateExample(t *testing.T) {
	p := Point{-30.0438, -51.14022}
	if p.Geohash() != "6feth68y4tb0" || p.S2Cell() != 10743750136202470315 || p.Shard().String() != "6fet" {
		t.Errorf("geohash %s, S2 cell %d, shard %s", p.Geohash(), p.S2Cell(), p.Shard())
	}
}

func TestGeohashAgreesWithPublishedCases(t *testing.T) {
	file := testkit.Must(os.Open(testkit.RealData(t, "geohash/testcases.csv")))(t)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("%d rows: %v", len(rows), err)
	}
	for _, row := range rows[1:] {
		lat, latErr := strconv.ParseFloat(row[1], 64)
		lng, lngErr := strconv.ParseFloat(row[2], 64)
		if got := (Point{lat, lng}).Geohash(); got != row[0] || latErr != nil || lngErr != nil {
			t.Errorf("%v: got %s (%v, %v)", row, got, latErr, lngErr)
		}
	}
}

// bisect is the geohash by its definition.
func bisect(p Point) string {
	value, low, high := [2]float64{p.Lng, p.Lat}, [2]float64{-180, -90}, [2]float64{180, 90}
	hash := make([]byte, 12)
	for bit := range 60 {
		axis := bit % 2
		hash[bit/5] <<= 1
		if middle := (low[axis] + high[axis]) / 2; value[axis] >= middle {
			hash[bit/5] |= 1
			low[axis] = middle
		} else {
			high[axis] = middle
		}
	}
	for i, digit := range hash {
		hash[i] = "0123456789bcdefghjkmnpqrstuvwxyz"[digit]
	}
	return string(hash)
}

func TestGeohashAgreesWithBisection(t *testing.T) {
	points := []Point{{90, 180}, {-90, -180}, {90, -180}, {-90, 180}, {90, 0}, {0, 180}, {0, 0},
		{math.Nextafter(90, 0), math.Nextafter(180, 0)}}
	for i := range shardsPerAxis {
		points = append(points, Point{float64(i)*shardLatDeg - 90, float64(i)*shardLngDeg - 180})
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		points = append(points, Point{random.Float64()*180 - 90, random.Float64()*360 - 180})
	}
	for _, p := range points {
		if want := bisect(p); p.Geohash() != want || p.Shard().String() != want[:ShardChars] {
			t.Fatalf("%v: geohash %s in shard %s, want %s", p, p.Geohash(), p.Shard(), want)
		}
	}
}

func TestDistance(t *testing.T) {
	for _, c := range []struct {
		a, b  Point
		wantM float64
	}{
		{Point{51.48, 0.0002}, Point{51.48, -0.0002}, 28},
		{Point{-16.8, 179.999}, Point{-16.8, -179.999}, 213},
		{Point{90, 10}, Point{90, -170}, 0},
		{Point{89.999, 0}, Point{89.999, 180}, 222},
		{Point{0, 0}, Point{0, 180}, 20_015_114},
	} {
		if got := DistanceM(c.a, c.b); math.Round(got) != c.wantM {
			t.Errorf("%v to %v: %v m, want %v", c.a, c.b, got, c.wantM)
		}
	}
}

func TestValid(t *testing.T) {
	for p, want := range map[Point]bool{
		{90, 180}: true, {-90, -180}: true, {90.1, 0}: false, {0, -180.1}: false, {math.NaN(), 0}: false, {0, math.Inf(1)}: false,
	} {
		if p.Valid() != want {
			t.Errorf("%v: valid is %v", p, !want)
		}
	}
}

func TestTowardCrossesTheAntimeridianAndStops(t *testing.T) {
	from, to := Point{-16.8, 179.999}, Point{-16.8, -179.999}
	at := Toward(from, to, 150)
	if at.Lng > 0 || math.Abs(DistanceM(from, at)-150) > 1e-3 {
		t.Errorf("after 150 m: %v", at)
	}
	if Toward(from, to, 1000) != to || Toward(from, to, 0) != from {
		t.Error("went past an end")
	}
}

// awkward are the places where a search by cells goes wrong.
var awkward = []Point{{51.48, 0}, {0, 0}, {-16.8, 180}, {65, -180}, {90, 0}, {-90, 77}, {89.8, 179.9}, {-89.5, 0}, {69, 19}, {45, 45}}

// around is a point up to spreadM from center, in any direction.
func around(random *rand.Rand, center Point, spreadM float64) Point {
	far := Point{math.Asin(random.Float64()*2-1) / radiansPerDegree, random.Float64()*360 - 180}
	return Toward(center, far, spreadM*math.Sqrt(random.Float64()))
}

func TestShardsWithinHoldsEveryPointOfTheCircle(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for i := range 300 {
		center := around(random, awkward[i%len(awkward)], []float64{0, 100, 60_000}[i%3])
		radiusM := math.Pow(50_000, random.Float64())
		shards := ShardsWithin(center, radiusM)
		minM := map[Shard]float64{}
		for j, s := range shards {
			if _, twice := minM[s.Shard]; twice || j > 0 && s.MinDistanceM < shards[j-1].MinDistanceM {
				t.Fatalf("%v, %v m: shard %s is repeated or out of order", center, radiusM, s.Shard)
			}
			minM[s.Shard] = s.MinDistanceM
		}
		for range 100 {
			p := around(random, center, radiusM)
			if bound, ok := minM[p.Shard()]; !ok || bound > DistanceM(center, p) {
				t.Fatalf("%v, %v m: the shard of %v is listed %v, at %v m", center, radiusM, p, ok, bound)
			}
		}
	}
}

func TestShardsWithinListsNoFarShard(t *testing.T) {
	var names []string
	for _, s := range ShardsWithin(Point{-16.8, 179.999}, 1000) {
		names = append(names, s.Shard.String())
	}
	want := []string{Point{-16.8, 179.999}.Geohash()[:4], Point{-16.8, -179.999}.Geohash()[:4]}
	if !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}
