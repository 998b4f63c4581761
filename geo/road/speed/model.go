// Package speed learns how long a city's roads take at each hour of the week,
// from how long whole trips took. It is pure.
//
// A road's time is its default times the exponential of a sum of weights: one for the
// city, one for the city at that hour, and so on down to one for that road at that
// hour (effects.go). A Model is a normal belief about each weight. Learning is a
// robust Bayesian regression with that belief as its prior (learn.go, fit.go), so
// no trip is kept.
package speed

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/hailring/hailring/geo/road"
)

const (
	// maxWeights bounds a stored model to 4 MiB. The weights nearest to zero go first.
	maxWeights = 1 << 18
	// No road is believed to be more than so many times faster or slower than its default.
	maxFaster = 4
	maxSlower = 20

	format      = 1
	headerBytes = 1 + 8
	weightBytes = 8 + 4 + 4
)

// Model is what has been learnt of a city. It is immutable, and the zero Model gives the default speeds.
type Model struct {
	trips   int64
	weights map[uint64]weight
}

type weight struct{ mean, variance float32 }

// Trips is how many trips it has learnt from.
func (m Model) Trips() int64 { return m.trips }

// Factors gives each edge's time at an hour over its default, for Graph.Customize.
func (m Model) Factors(g *road.Graph, at Hour) []float32 {
	factors, hour := make([]float32, g.Edges()), at.groups()
	// Neighbouring edges are mostly in the same groups.
	var lastKey [len(effects)]uint64
	var lastMean [len(effects)]float32
	for i := range factors {
		groups, sum := groupsOf(g, road.Edge(i)), float32(0)
		for j, f := range effects {
			if key := f.key(&groups, &hour); key != lastKey[j] || i == 0 {
				lastKey[j], lastMean[j] = key, m.weights[key].mean
			}
			sum += lastMean[j]
		}
		factors[i] = factor(sum)
	}
	return factors
}

// TimeMs is how long a given way takes at an hour.
func (m Model) TimeMs(g *road.Graph, spans []road.Span, at Hour) (ms float64) {
	hour := at.groups()
	for _, s := range spans {
		groups, sum := groupsOf(g, s.Edge), float32(0)
		for _, f := range effects {
			sum += m.weights[f.key(&groups, &hour)].mean
		}
		ms += s.DefaultMs * float64(factor(sum))
	}
	return ms
}

func factor(sumOfWeights float32) float32 {
	return float32(min(max(math.Exp(float64(sumOfWeights)), 1.0/maxFaster), maxSlower))
}

func prune(weights map[uint64]weight, most int) {
	if len(weights) <= most {
		return
	}
	sizes := make([]float64, 0, len(weights))
	for _, w := range weights {
		sizes = append(sizes, math.Abs(float64(w.mean)))
	}
	slices.SortFunc(sizes, func(a, b float64) int { return cmp.Compare(b, a) })
	maps.DeleteFunc(weights, func(_ uint64, w weight) bool { return math.Abs(float64(w.mean)) <= sizes[most] })
}

// Encode gives the stored form, which is the same for the same model.
func (m Model) Encode() []byte {
	data := append(make([]byte, 0, headerBytes+weightBytes*len(m.weights)), format)
	data = binary.LittleEndian.AppendUint64(data, uint64(m.trips))
	for _, key := range slices.Sorted(maps.Keys(m.weights)) {
		data = binary.LittleEndian.AppendUint64(data, key)
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(m.weights[key].mean))
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(m.weights[key].variance))
	}
	return data
}

var errNotAModel = errors.New("the learnt speeds are damaged, or of a newer format")

// Decode reads what Encode wrote.
func Decode(data []byte) (Model, error) {
	if len(data) < headerBytes || data[0] != format || (len(data)-headerBytes)%weightBytes != 0 {
		return Model{}, errNotAModel
	}
	m := Model{trips: int64(binary.LittleEndian.Uint64(data[1:])), weights: make(map[uint64]weight, len(data)/weightBytes)}
	for record := range slices.Chunk(data[headerBytes:], weightBytes) {
		w := weight{math.Float32frombits(binary.LittleEndian.Uint32(record[8:])), math.Float32frombits(binary.LittleEndian.Uint32(record[12:]))}
		if sane := math.Abs(float64(w.mean)) < 1000 && w.variance > 0 && w.variance < 1; !sane {
			return Model{}, errNotAModel
		}
		m.weights[binary.LittleEndian.Uint64(record)] = w
	}
	return m, nil
}
