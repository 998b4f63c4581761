package simulate

import (
	"math"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

// The plotting area, within the view box of report.html.
const plotLeft, plotRight, plotTop, plotBottom = 56, 456, 12, 232

var thousands = message.NewPrinter(language.English)

type sample struct{ x, y float64 }

// plot is a line chart, laid out in the units of its view box.
type plot struct {
	Title, XTitle  string
	XTicks, YTicks []tick
	Lines          [][]mark // by strategy
	Dotted         bool
}

type tick struct {
	At    float64
	Label string
}

type mark struct {
	X, Y  float64
	Label string
}

func newPlot(title, xTitle, unit string, lines [][]sample) plot {
	var most sample
	for _, line := range lines {
		for _, s := range line {
			most = sample{max(most.x, s.x), max(most.y, s.y)}
		}
	}
	// Cars and seconds get whole ticks, however few there are.
	x, y := newAxis(max(most.x, 5), plotLeft, plotRight), newAxis(max(most.y, 0.1), plotBottom, plotTop)
	p := plot{Title: title, XTitle: xTitle, XTicks: x.ticks(""), YTicks: y.ticks(unit), Lines: make([][]mark, len(lines))}
	for i, line := range lines {
		for _, s := range line {
			label := strategies[i].name + ", " + decimal(s.x) + ": " + decimal(s.y) + unit
			p.Lines[i] = append(p.Lines[i], mark{x.scale(s.x), y.scale(s.y), label})
		}
	}
	return p
}

// axis runs from zero to a round number.
type axis struct {
	step     float64
	steps    int
	from, to float64
}

func newAxis(most, from, to float64) axis {
	const maxSteps = 6
	power := math.Pow(10, math.Floor(math.Log10(most/maxSteps)))
	step := 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if factor*power*maxSteps >= most {
			step = factor * power
		}
	}
	return axis{step, int(math.Ceil(most / step)), from, to}
}

func (a axis) scale(value float64) float64 {
	return math.Round(10*(a.from+(a.to-a.from)*value/(a.step*float64(a.steps)))) / 10
}

func (a axis) ticks(unit string) (ticks []tick) {
	for i := range a.steps + 1 {
		value := a.step * float64(i)
		ticks = append(ticks, tick{a.scale(value), decimal(value) + unit})
	}
	return ticks
}

func decimal(value float64) string {
	return thousands.Sprint(number.Decimal(value, number.MaxFractionDigits(2)))
}
