package geo

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func put[T any](x *Index[T], id string, entry Entry[T]) {
	x.Update([]string{id}, func(int, *Entry[T]) (Entry[T], bool) { return entry, true })
}

func searchAround[T any](center Point, radiusM float64, limit int) Search[T] {
	s := Search[T]{Center: center, RadiusM: radiusM, Limit: limit}
	for _, near := range ShardsWithin(center, radiusM) {
		s.Shards = append(s.Shards, near.Shard)
	}
	return s
}

func bruteForce(all map[string]Entry[int], s Search[int]) []Neighbor[int] {
	var found []Neighbor[int]
	for id, e := range all {
		if d := DistanceM(s.Center, e.Point); d <= s.RadiusM && e.TimeMs >= s.SinceMs && s.Accept(&e.Value) {
			found = append(found, Neighbor[int]{e, id, d})
		}
	}
	slices.SortFunc(found, func(a, b Neighbor[int]) int {
		return cmp.Or(cmp.Compare(a.DistanceM, b.DistanceM), cmp.Compare(a.ID, b.ID))
	})
	return found[:min(len(found), s.Limit)]
}

// Entries appear, creep, jump, pile up on one spot and expire, around each
// awkward place. The index must match a plain map throughout.
func TestIndexEqualsBruteForce(t *testing.T) {
	for seed, place := range awkward {
		random := rand.New(rand.NewPCG(3, uint64(seed)))
		x, all := NewIndex[int](maphash.MakeSeed()), map[string]Entry[int]{}
		somewhere := func() Point { return around(random, place, []float64{0, 3, 500, 8000, 70_000}[random.IntN(5)]) }
		for now := int64(1); now <= 30; now++ {
			ids := make([]string, []int{500, 500, 500, 5, 5, 5}[now%6])
			for i := range ids {
				n := random.IntN(900)
				ids[i] = fmt.Sprint(strings.Repeat("d", n%45), n)
			}
			x.Update(ids, func(i int, old *Entry[int]) (Entry[int], bool) {
				if want, ok := all[ids[i]]; ok != (old != nil) || ok && *old != want {
					t.Fatalf("%v: %s is %v, want %v", place, ids[i], old, want)
				}
				e := Entry[int]{somewhere(), now, random.IntN(4)}
				if old != nil && i%2 == 0 {
					e.Point = around(random, old.Point, 40)
				}
				if i%10 == 9 {
					return e, false
				}
				all[ids[i]] = e
				return e, true
			})
			for cursor := ScanStart; cursor > 0; {
				cursor = x.Expire(cursor, 100, now-2, now)
			}
			for id, e := range all {
				if e.TimeMs < now-2 {
					delete(all, id)
				}
				if got, ok := x.Get(id); ok != (e.TimeMs >= now-2) || ok && got != e {
					t.Fatalf("%v: %s is %v, %v at time %d; stored %v", place, id, got, ok, now, e)
				}
			}
			for range 6 {
				s := searchAround[int](somewhere(), math.Pow(50_000, math.Sqrt(random.Float64())), []int{1, 10, 1000}[random.IntN(3)])
				s.SinceMs, s.Accept = now-random.Int64N(4), func(v *int) bool { return *v > 0 }
				if got, want := x.Nearest(s), bruteForce(all, s); !slices.Equal(got, want) {
					t.Fatalf("%v, %v m, limit %d:\n got %v\nwant %v", s.Center, s.RadiusM, s.Limit, got, want)
				}
			}
		}
	}
}

func TestNearestReadsOnlyTheGivenShards(t *testing.T) {
	x := NewIndex[int](maphash.MakeSeed())
	east, west := Point{51.48, 0.0002}, Point{51.48, -0.0002}
	put(x, "east", Entry[int]{Point: east})
	put(x, "west", Entry[int]{Point: west})
	got := x.Nearest(Search[int]{Center: west, RadiusM: 100, Limit: 5, Shards: []Shard{east.Shard()}})
	if len(got) != 1 || got[0].ID != "east" {
		t.Errorf("got %v", got)
	}
}

func TestScanMissesNothingWhileEntriesExpire(t *testing.T) {
	x := NewIndex[int](maphash.MakeSeed())
	for i := range 1000 {
		put(x, fmt.Sprint(i), Entry[int]{Point: Point{1, 1}, TimeMs: int64(i * 7 % 20)})
	}
	seen := map[string]bool{}
	for cursor, step := ScanStart, int64(0); cursor > 0; step++ {
		cursor = x.Scan(cursor, 50, func(id string, _ Entry[int]) { seen[id] = true })
		x.Expire(ScanStart, 1000, min(step, 10), math.MaxInt64)
	}
	for i := range 1000 {
		if i*7%20 >= 10 && !seen[fmt.Sprint(i)] {
			t.Fatalf("entry %d was not visited", i)
		}
	}
}

func liveHeapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestExpiryFreesMemory(t *testing.T) {
	before := liveHeapBytes()
	x := newFleet(30_000, 3, 20_000, "%036d").index
	full := liveHeapBytes() - before
	x.Expire(ScanStart, x.Len(), 1, math.MaxInt64)
	if left := liveHeapBytes() - before; x.Len() != 0 || left > full/20 {
		t.Errorf("%d entries and %d of %d bytes are left", x.Len(), left, full)
	}
	runtime.KeepAlive(x)
}

// payload is as large as what a node keeps beside each driver's position.
type payload [5]uint64

type fleet struct {
	index  *Index[payload]
	ids    []string
	points []Point
}

// newFleet spreads drivers over square cities, and lists them in random order.
func newFleet(drivers, cities int, sideM float64, idFormat string) fleet {
	random := rand.New(rand.NewPCG(4, 4))
	f := fleet{index: NewIndex[payload](maphash.MakeSeed())}
	sideDeg := sideM / EarthRadiusM / radiansPerDegree
	for i := range drivers {
		lat, lng := 40.7-float64(i%cities)*2, -74+float64(i%cities)*5
		p := Point{lat + random.Float64()*sideDeg, lng + random.Float64()*sideDeg/math.Cos(lat*radiansPerDegree)}
		f.ids, f.points = append(f.ids, fmt.Sprintf(idFormat, i)), append(f.points, p)
		put(f.index, f.ids[i], Entry[payload]{Point: p})
	}
	random.Shuffle(drivers, func(i, j int) {
		f.ids[i], f.ids[j], f.points[i], f.points[j] = f.ids[j], f.ids[i], f.points[j], f.points[i]
	})
	return f
}

func eachFleet(b *testing.B, run func(b *testing.B, f fleet)) {
	b.Run("200k_in_40_cities", func(b *testing.B) { run(b, newFleet(200_000, 40, 20_000, "driver-%d")) })
	b.Run("20k_in_manhattan", func(b *testing.B) { run(b, newFleet(20_000, 1, 7700, "driver-%d")) })
	b.Run("5k_on_one_point", func(b *testing.B) { run(b, newFleet(5000, 1, 0, "driver-%d")) })
}

func BenchmarkUpdate(b *testing.B) {
	const batch = 100
	eachFleet(b, func(b *testing.B, f fleet) {
		for n := 0; b.Loop(); n += batch {
			start, stepDeg := n%len(f.ids), float64(n/len(f.ids)%8)*0.0003
			f.index.Update(f.ids[start:start+batch], func(i int, _ *Entry[payload]) (Entry[payload], bool) {
				p := f.points[start+i]
				return Entry[payload]{Point: Point{p.Lat + stepDeg, p.Lng}}, true
			})
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch), "ns/update")
	})
}

func BenchmarkNearest10(b *testing.B) {
	eachFleet(b, func(b *testing.B, f fleet) {
		for n := 0; b.Loop(); n++ {
			f.index.Nearest(searchAround[payload](f.points[n%len(f.points)], 3000, 10))
		}
	})
	b.Run("empty_50km", func(b *testing.B) {
		f := newFleet(20_000, 4, 20_000, "driver-%d")
		for b.Loop() {
			f.index.Nearest(searchAround[payload](Point{50, -30}, 50_000, 10))
		}
	})
}

func BenchmarkBytesPerDriver(b *testing.B) {
	for name, idFormat := range map[string]string{"short_ids": "driver-%d", "uuids": "%036d"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				before := liveHeapBytes()
				x := newFleet(200_000, 40, 20_000, idFormat).index
				b.ReportMetric(float64(liveHeapBytes()-before)/float64(x.Len()), "B/driver")
			}
		})
	}
}
