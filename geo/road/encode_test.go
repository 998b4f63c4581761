package road_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/test/testkit"
)

const storedSketch = "way AaB BbC BdE DfE EgF AcD FeC, way EiH access=private, turn AaB BdE EgF restriction=no_left_turn"

func TestAnEncodedGraphRoutesAsItDid(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 6))
		g, _ := tangle(t, random, true)
		twin, _ := tangle(t, rand.New(rand.NewPCG(seed, 6)), true)
		decoded := testkit.Must(road.Decode(g.Encode()))(t)
		if !bytes.Equal(g.Encode(), twin.Encode()) || !bytes.Equal(g.Encode(), decoded.Encode()) || g.Summary() != decoded.Summary() {
			t.Fatalf("seed %d: the same map has two encodings", seed)
		}
		from, to := randomPosition(random, g).Point, randomPosition(random, g).Point
		want := g.Customize(nil).Leg(snap(t, g, from), snap(t, g, to))
		if got := decoded.Customize(nil).Leg(snap(t, decoded, from), snap(t, decoded, to)); got != want {
			t.Errorf("seed %d: the leg is %+v, and was %+v", seed, got, want)
		}
	}
}

// Clusters and backups hold encoded graphs, so this file must stay readable.
func TestTheFirstFormatOpens(t *testing.T) {
	g := testkit.Must(road.Decode(testkit.Must(os.ReadFile("testdata/format-1.roads"))(t)))(t)
	want := sketch(t, storedSketch).Summary()
	if got := drive(g, snap(t, g, nodeNamed('a')), snap(t, g, nodeNamed('g'))); got != "aBbCeFg" || g.Summary() != want {
		t.Errorf("the route is %s, on %+v", got, g.Summary())
	}
}

func TestDamageIsRefused(t *testing.T) {
	stored := sketch(t, storedSketch).Encode()
	for i := range stored {
		flipped := slices.Clone(stored)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{stored[:i], flipped} {
			if _, err := road.Decode(damaged); !errors.Is(err, road.ErrDamaged) {
				t.Fatalf("damage at byte %d gave %v", i, err)
			}
		}
	}
}

// FuzzDecode repairs the checksum, so that only the other checks stand between its input and the router.
func FuzzDecode(f *testing.F) {
	stored, _ := os.ReadFile("testdata/format-1.roads")
	f.Add(stored)
	f.Fuzz(decodeAndRoute)
}

func TestWhatDecodesCanBeRouted(t *testing.T) {
	stored, random := sketch(t, storedSketch).Encode(), rand.New(rand.NewPCG(1, 7))
	for range 3000 {
		changed := slices.Clone(stored)
		changed[random.IntN(len(changed))] += byte(1 + random.IntN(4))
		decodeAndRoute(t, changed)
	}
}

func decodeAndRoute(t *testing.T, data []byte) {
	body := slices.Clone(data[:max(len(data)-4, 0)])
	g, err := road.Decode(binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body)))
	if err != nil {
		return
	}
	m, last := g.Customize(nil), road.Edge(g.Edges()-1)
	from, _ := g.Snap(g.PointAt(0, 10), 300)
	to, _ := g.Snap(g.PointAt(last, 0), 300)
	if r, _ := m.Route(from, to); r.Leg != m.Matrix([]road.Place{from, to}, []road.Place{to})[0] {
		t.Errorf("the route and the matrix disagree on %x", data)
	}
}
