package speed

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/test/drive"
	"github.com/hailring/hailring/internal/test/testkit"
)

const mondayRush, mondayNight, sundayMorning Hour = 24 + 8, 24 + 3, 8

var (
	centre = geo.Point{Lat: 41, Lng: -8}
	plan   = town.Plan{Centre: centre, Blocks: 16, Seed: 1}
	graph  = sync.OnceValue(plan.Graph)
	// routes are the same for every test, since routing is dearer than learning.
	routes = sync.OnceValue(func() (all [][]road.Span) {
		metric, random := graph().Customize(nil), rand.New(rand.NewPCG(1, 0))
		somewhere := func() geo.Point { return drive.Moved(centre, 1900*(random.Float64()-0.5), 1900*(random.Float64()-0.5)) }
		for len(all) < 500 {
			if route, ok := drive.Route(metric, somewhere(), somewhere()); ok && route.DistanceM > 800 {
				all = append(all, route.Spans)
			}
		}
		return all
	})
	learnt = sync.OnceValue(func() Model { return Model{}.Learn(graph(), trips(routes()[:400], 2)) })
)

// trueMs is for a town that is half again as slow as its defaults, and whose bridge jams in Monday's rush hour.
func trueMs(spans []road.Span, at Hour) (ms float64) {
	for _, s := range spans {
		if ms += 1.5 * s.DefaultMs; at == mondayRush && graph().Class(s.Edge) == road.Primary {
			ms += 3 * s.DefaultMs
		}
	}
	return ms
}

func hourOfTrip(i int) Hour { return []Hour{mondayRush, mondayNight, sundayMorning}[i%3] }

// trips are each timed in some legs, with noise whose mean is none.
func trips(ways [][]road.Span, legs int) (all []Trip) {
	random := rand.New(rand.NewPCG(2, 0))
	for i, spans := range ways {
		trip := Trip{Hour: hourOfTrip(i)}
		for part := range slices.Chunk(spans, 1+len(spans)/legs) {
			trip.Legs = append(trip.Legs, Leg{part, int64(trueMs(part, trip.Hour) * math.Exp(0.2*random.NormFloat64()-0.02))})
		}
		all = append(all, trip)
	}
	return all
}

// errorOf is the RMSLE against the truth, on the routes that no test learns from.
func errorOf(m Model) float64 {
	var squares float64
	for i, spans := range routes()[400:] {
		squares += math.Pow(math.Log(m.TimeMs(graph(), spans, hourOfTrip(i))/trueMs(spans, hourOfTrip(i))), 2)
	}
	return math.Sqrt(squares / float64(len(routes())-400))
}

// largestChange is that of the log of any edge's time.
func largestChange(before, after Model, at Hour) (most float64) {
	old := before.Factors(graph(), at)
	for e, f := range after.Factors(graph(), at) {
		most = max(most, math.Abs(math.Log(float64(f/old[e]))))
	}
	return most
}

func TestLearnsByRoadAndHour(t *testing.T) {
	bitByBit := Model{}
	for some := range slices.Chunk(trips(routes()[:400], 1), 20) {
		bitByBit = bitByBit.Learn(graph(), some)
	}
	before, atOnce, inParts := errorOf(Model{}), errorOf(learnt()), errorOf(bitByBit)
	if t.Logf("RMSLE %.3f before, %.3f learnt at once, %.3f in parts", before, atOnce, inParts); before < 0.4 || atOnce > 0.08 || inParts > 0.12 {
		t.Error("want over 0.4, and then under 0.08 and 0.12")
	}
	if learnt().Trips() != 400 || bitByBit.Trips() != 400 {
		t.Errorf("counted %d and %d trips", learnt().Trips(), bitByBit.Trips())
	}
	factors, spans := learnt().Factors(graph(), mondayRush), routes()[0]
	var ms float64
	for _, s := range spans {
		ms += s.DefaultMs * float64(factors[s.Edge])
	}
	if want := learnt().TimeMs(graph(), spans, mondayRush); math.Abs(ms-want) > 1 {
		t.Errorf("a way takes %v ms by Factors, and %v by TimeMs", ms, want)
	}
}

func TestNewSpeedsReplaceOldOnes(t *testing.T) {
	m, spans := learnt(), routes()[400]
	for some := range slices.Chunk(trips(routes()[:300], 1), 50) {
		for _, trip := range some {
			trip.Legs[0].TookMs *= 2
		}
		m = m.Learn(graph(), some)
	}
	if ratio := m.TimeMs(graph(), spans, mondayNight) / trueMs(spans, mondayNight); ratio < 1.5 {
		t.Errorf("after the town became twice as slow, a trip takes %.2f times as long", ratio)
	}
}

func TestOneTripCannotSpoilTheSpeeds(t *testing.T) {
	const unseen Hour = 100
	for name, before := range map[string]Model{"new": {}, "learnt": learnt()} {
		for _, times := range []float64{-1, 0, 0.001, 0.2, 0.5, 2, 4, 9, 1000} {
			for _, legs := range []int{1, 4} {
				trip := trips(routes()[:1], legs)[0]
				for i, leg := range trip.Legs {
					trip.Legs[i].TookMs = int64(times * before.TimeMs(graph(), leg.Spans, unseen))
				}
				trip.Hour = unseen
				if change := largestChange(before, before.Learn(graph(), []Trip{trip}), unseen); change > 0.1 || times > 5 && change > 0.02 {
					t.Errorf("%s speeds: a trip of %d legs that took %v times as long changed a road by %.3f", name, legs, times, change)
				}
			}
		}
	}
}

func TestAbsurdTripsAmongSoundOnes(t *testing.T) {
	all := trips(routes()[:400], 1)
	for i := 0; i < len(all); i += 10 {
		all[i].Legs[0].TookMs *= 6
	}
	if got := errorOf(Model{}.Learn(graph(), all)); got > 0.12 {
		t.Errorf("with one trip in ten absurd, the RMSLE is %.3f", got)
	}
}

func TestAModelShowsNoAddress(t *testing.T) {
	spans := slices.Clone(routes()[0])
	spans[0].FromM -= 400 // a long lane, whose middle is far from the address
	m, hour := Model{}.Learn(graph(), trips([][]road.Span{spans}, 1)), hourOfTrip(0).groups()
	for i, want := range map[int]bool{0: false, len(spans) / 2: true, len(spans) - 1: false} {
		groups := groupsOf(graph(), spans[i].Edge)
		if _, has := m.weights[effect{scope: way}.key(&groups, &hour)]; has != want {
			t.Errorf("the road of span %d of %d has a weight: %t", i, len(spans), has)
		}
	}
}

func TestSpeedsFitANewerMap(t *testing.T) {
	newer := town.Plan{Centre: centre, Blocks: 18, Seed: 1}.Graph()
	route, _ := drive.Route(newer.Customize(nil), drive.Moved(centre, -500, 0), drive.Moved(centre, 500, 0))
	rush, night := learnt().TimeMs(newer, route.Spans, mondayRush), learnt().TimeMs(newer, route.Spans, mondayNight)
	if ratio := night / float64(route.TimeMs); ratio < 1.3 || ratio > 1.8 || rush < 2*night {
		t.Errorf("the bridge takes %d ms by default, %.0f at night and %.0f in the rush hour", route.TimeMs, night, rush)
	}
}

func TestEncodingAndPruning(t *testing.T) {
	data := learnt().Encode()
	m := testkit.Must(Decode(data))(t)
	if !bytes.Equal(m.Encode(), data) || errorOf(m) != errorOf(learnt()) {
		t.Error("decoding changed the model")
	}
	notANumber := append(slices.Clone(data[:len(data)-4]), 0xff, 0xff, 0xff, 0xff)
	for _, bad := range [][]byte{nil, data[:len(data)-1], append([]byte{format + 1}, data[1:]...), notANumber} {
		if _, err := Decode(bad); err == nil {
			t.Errorf("decoded %d bad bytes", len(bad))
		}
	}
	most := len(m.weights) / 3
	if prune(m.weights, most); len(m.weights) > most || errorOf(m) > errorOf(learnt())+0.02 {
		t.Errorf("pruned to %d of %d weights, with an RMSLE of %.3f", len(m.weights), most, errorOf(m))
	}
}

func TestHourOf(t *testing.T) {
	monday := time.Date(2026, 3, 2, 13, 59, 0, 0, time.UTC)
	if got := HourOf(monday.In(time.FixedZone("", -5*3600))); got != mondayRush {
		t.Errorf("got hour %d", got)
	}
}
