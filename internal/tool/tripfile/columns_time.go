package tripfile

import "slices"

// timeColumns goes by the headers first and the values second: a column called
// "pickup_time" may hold whole times, or times of day that need a date.
func (f finder) timeColumns(rankOf func(meaning) int) [][]int {
	shapes := make([]timeShape, len(f.header))
	for i, m := range f.meanings {
		if rankOf(m) > 0 {
			shapes[i] = f.shapeOf(i)
		}
	}
	best := func(shape timeShape) (columns []int, rank int) {
		for i, m := range f.meanings {
			if shapes[i] == shape {
				rank = max(rank, rankOf(m))
			}
		}
		return f.where(func(i int) bool { return shapes[i] == shape && rankOf(f.meanings[i]) == rank }), rank
	}
	whole, wholeRank := best(wholeTime)
	clock, clockRank := best(timeOfDay)
	date, dateRank := best(dateOnly)
	switch {
	case date != nil && clock != nil && max(dateRank, clockRank) > wholeRank:
		return [][]int{date, clock}
	case whole != nil:
		return [][]int{whole}
	case clock != nil:
		return [][]int{clock}
	}
	// Dates alone would put a whole day's requests at midnight.
	return nil
}

// shapeOf is the shape of a column's values. Exports leave out midnight or add
// it to every date, so a column holds mere dates only if all its values do.
func (f finder) shapeOf(column int) timeShape {
	var count [wholeTime + 1]int
	for _, r := range f.sample {
		count[shapeOfTime(r.cell(column))]++
	}
	switch {
	case count[timeOfDay] > count[dateOnly]+count[midnight]+count[wholeTime]:
		return timeOfDay
	case count[wholeTime] > 0:
		return wholeTime
	case count[midnight] > 0 && !f.hasTimeOfDay():
		return wholeTime
	case count[dateOnly]+count[midnight] > 0:
		return dateOnly
	}
	return notTime
}

func (f finder) hasTimeOfDay() bool {
	return f.where(func(i int) bool {
		return f.meanings[i].timeRank() > 0 && slices.ContainsFunc(f.sample, func(r row) bool { return clockText.MatchString(r.cell(i)) })
	}) != nil
}
