package speed

import "math"

const (
	// The variance of a trip's log time is noiseFloor, plus noiseMs over its time: one red light matters to a short trip.
	noiseFloor, noiseMs = 0.03, 12_000
	// A trip whose log time is off by outlierLog counts half, and one far beyond that hardly at all.
	outlierLog = 0.7
	// maxPull is the most that a trip moves the log of its own predicted time, when no other bears it out.
	maxPull = 0.1

	rounds, stepsPerRound = 5, 25
	// maxStep keeps a round within the range in which its linear model holds.
	maxStep = 1
)

// regression finds the most probable weights by iteratively reweighted Gauss-Newton.
type regression struct {
	prior    Model
	index    map[uint64]int32
	unknowns []unknown
	trips    [][]equation
}

// unknown is a weight that is being fitted.
type unknown struct {
	key                     uint64
	priorMean, mean         float64
	variance, leastVariance float64
	trips, lastTrip         int
}

// equation says that a leg's terms add up to the time that it took.
type equation struct {
	terms  []term
	tookMs float64
}

// term is a stretch of road: its time, but for the weights that it names.
type term struct {
	ms       float64
	unknowns [len(effects)]int32
	count    int
}

// row is an equation in logarithms, made linear about the present means.
type row struct {
	entries             []entry
	residual, precision float64
}

// entry is the share of a leg's time that a weight bears on.
type entry struct {
	unknown int32
	share   float32
}

func (r *regression) fit() {
	var rows []row
	shares := make([]float64, len(r.unknowns))
	for range rounds {
		rows = rows[:0]
		for _, legs := range r.trips {
			rows = r.appendRows(rows, legs, shares)
		}
		for i, step := range r.solve(rows) {
			r.unknowns[i].mean += min(max(step, -maxStep), maxStep)
		}
	}
	// A Kalman filter's update, on the diagonal alone: weights that a trip cannot tell apart stay uncertain.
	for _, row := range rows {
		total := 1 / row.precision
		for _, e := range row.entries {
			total += r.unknowns[e.unknown].variance * float64(e.share*e.share)
		}
		for _, e := range row.entries {
			u := &r.unknowns[e.unknown]
			u.variance *= 1 - u.variance*float64(e.share*e.share)/total
		}
	}
}

// appendRows adds a row for each leg of a trip. scratch is zero before and after.
func (r *regression) appendRows(rows []row, legs []equation, scratch []float64) []row {
	first, predicted := len(rows), make([]float64, len(legs))
	var tripPredicted, tripTook float64
	for i, q := range legs {
		var entries []entry
		entries, predicted[i] = r.linearize(q, scratch)
		rows = append(rows, row{entries: entries})
		tripPredicted, tripTook = tripPredicted+predicted[i], tripTook+q.tookMs
	}
	ratio := tripTook / tripPredicted
	for i, q := range legs {
		row := &rows[first+i]
		// The mean of the legs' logarithms would fall short of the whole trip's.
		row.residual = math.Log(ratio) + q.tookMs/(ratio*predicted[i]) - 1
		var unsupported float64 // the variance of the prediction, as far as it rests on this trip
		for _, e := range row.entries {
			u := &r.unknowns[e.unknown]
			unsupported += u.variance * float64(e.share*e.share) / float64(u.trips)
		}
		noise := max(noiseFloor+noiseMs/predicted[i], math.Abs(row.residual)*unsupported*float64(len(legs))/maxPull)
		row.precision = 1 / (noise * (1 + row.residual*row.residual/(outlierLog*outlierLog)))
	}
	return rows
}

func (r *regression) linearize(q equation, scratch []float64) (entries []entry, predictedMs float64) {
	for i := range q.terms {
		t, sum := &q.terms[i], 0.0
		for _, u := range t.unknowns[:t.count] {
			sum += r.unknowns[u].mean
		}
		ms := t.ms * math.Exp(sum)
		predictedMs += ms
		for _, u := range t.unknowns[:t.count] {
			if scratch[u] == 0 {
				entries = append(entries, entry{unknown: u})
			}
			scratch[u] += ms
		}
	}
	for i, e := range entries {
		entries[i].share, scratch[e.unknown] = float32(scratch[e.unknown]/predictedMs), 0
	}
	return entries, predictedMs
}

// solve gives the step that best fits the rows and the prior, by conjugate gradients on
// the normal equations, preconditioned by their diagonal.
func (r *regression) solve(rows []row) []float64 {
	vector := func() []float64 { return make([]float64, len(r.unknowns)) }
	step, remainder, diagonal, direction, product := vector(), vector(), vector(), vector(), vector()
	for i, u := range r.unknowns {
		remainder[i], diagonal[i] = (u.priorMean-u.mean)/u.variance, 1/u.variance
	}
	for _, row := range rows {
		for _, e := range row.entries {
			remainder[e.unknown] += row.precision * row.residual * float64(e.share)
			diagonal[e.unknown] += row.precision * float64(e.share*e.share)
		}
	}
	previous := math.Inf(1)
	for range stepsPerRound {
		var size, curvature float64
		for i, x := range remainder {
			size += x * x / diagonal[i]
		}
		if size < 1e-9 {
			break
		}
		for i, x := range remainder {
			direction[i] = x/diagonal[i] + size/previous*direction[i]
			product[i] = direction[i] / r.unknowns[i].variance
		}
		for _, row := range rows {
			var along float64
			for _, e := range row.entries {
				along += direction[e.unknown] * float64(e.share)
			}
			for _, e := range row.entries {
				product[e.unknown] += row.precision * along * float64(e.share)
			}
		}
		for i, x := range direction {
			curvature += x * product[i]
		}
		for i, x := range direction {
			step[i] += size / curvature * x
			remainder[i] -= size / curvature * product[i]
		}
		previous = size
	}
	return step
}
