package simulate

import (
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/internal/tool/progress"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

const maxFleets = 12

// strategy is one line of the report's plots.
type strategy struct {
	name   string
	policy match.Policy
	pool   bool
}

var strategies = []strategy{
	{"Nearest first", match.NearestFirst, false},
	{"Batch", match.Batch, false},
	{"Batch with pooling", match.Batch, true},
}

// Fleets lists the sizes to compare, in order: the chosen one and the others,
// which by default lie on either side of it.
func Fleets(drivers int, others []int) ([]int, error) {
	if len(others) == 0 {
		others = []int{(drivers + 1) / 2, min(drivers+(drivers+1)/2, maxDrivers)}
	}
	for _, size := range others {
		if size < 1 || size > maxDrivers {
			return nil, fmt.Errorf("--fleets must each be from 1 to %d, not %d", maxDrivers, size)
		}
	}
	if len(others) > maxFleets {
		return nil, fmt.Errorf("--fleets takes up to %d sizes, not %d", maxFleets, len(others))
	}
	return slices.Compact(slices.Sorted(slices.Values(append([]int{drivers}, others...)))), nil
}

// Report is every strategy run at every fleet size.
type Report struct {
	chosen *Result
	fleets []int
	runs   [][]*Result // by strategy, then by fleet
}

// Compare runs every strategy at every size from Fleets, reusing the chosen run.
func Compare(ctx context.Context, file *tripfile.File, chosen *Result, fleets []int, out io.Writer) (*Report, error) {
	r := &Report{chosen: chosen, fleets: fleets, runs: make([][]*Result, len(strategies))}
	fmt.Fprintf(out, "Comparing %d policies with %v cars\n", len(strategies), fleets)
	meter, runs := progress.New(out, len(strategies)*len(fleets)-1, "runs done"), 0
	defer meter.Clear()
	var showing sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, s := range strategies {
		r.runs[i] = make([]*Result, len(fleets))
		for j, size := range fleets {
			config := chosen.Config
			config.Policy, config.Pool, config.Drivers = s.policy, s.pool, size
			if config == chosen.Config {
				r.runs[i][j] = chosen
				continue
			}
			group.Go(func() (err error) {
				r.runs[i][j], err = Run(ctx, file, config, io.Discard)
				showing.Lock()
				defer showing.Unlock()
				runs++
				meter.Show(runs, fmt.Sprintf("%s, %d cars", s.name, size))
				return err
			})
		}
	}
	return r, group.Wait()
}

//go:embed report.html
var pageText string

var pageTemplate = template.Must(template.New("report").Funcs(template.FuncMap{
	"percent": func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
	"whole":   func(n float64) string { return thousands.Sprintf("%.0f", n) },
	"count":   func(n int) string { return thousands.Sprint(n) },
}).Parse(pageText))

type page struct {
	FileName  string
	Config    Config
	Input     Summary
	Headlines []tableRow // each strategy at the chosen fleet size
	Plots     []plot
	Rows      []tableRow
}

type tableRow struct {
	Name  string
	Color int
	Summary
}

// WriteHTML writes the report as one page that loads nothing else.
func (r *Report) WriteHTML(out io.Writer, fileName string) error {
	p := page{FileName: fileName, Config: r.chosen.Config, Input: r.chosen.Summary}
	for j, size := range r.fleets {
		for i, s := range strategies {
			row := tableRow{s.name, i, r.runs[i][j].Summary}
			if p.Rows = append(p.Rows, row); size == p.Config.Drivers {
				p.Headlines = append(p.Headlines, row)
			}
		}
	}
	p.Plots = []plot{
		r.byFleet("Requests served", "%", func(s Summary) float64 { return 100 * s.ServedShare }),
		r.byFleet("Mean wait", " s", func(s Summary) float64 { return s.MeanWaitS }),
		r.waits(),
		r.byFleet("90th percentile wait", " s", func(s Summary) float64 { return s.P90WaitS }),
		r.byFleet("Empty driving for each rider served", " km", func(s Summary) float64 { return ratio(s.EmptyKm, float64(s.Completed)) }),
		r.byFleet("Riders in a moving car", "", func(s Summary) float64 { return s.Occupancy }),
	}
	return pageTemplate.Execute(out, p)
}

func (r *Report) byFleet(title, unit string, measure func(Summary) float64) plot {
	lines := make([][]sample, len(strategies))
	for i, runs := range r.runs {
		for _, run := range runs {
			lines[i] = append(lines[i], sample{float64(run.Config.Drivers), measure(run.Summary)})
		}
	}
	p := newPlot(title, "Cars", unit, lines)
	p.Dotted = true
	return p
}

// waits plots, at the chosen fleet size, how many of all requests were picked up how soon.
func (r *Report) waits() plot {
	const steps = 60
	lines := make([][]sample, len(strategies))
	for i, runs := range r.runs {
		run := runs[slices.Index(r.fleets, r.chosen.Config.Drivers)]
		waits, within := sortedWaitsS(run.Rides), 0
		for step := range steps + 1 {
			seconds := run.Config.MaxWait.Seconds() * float64(step) / steps
			for within < len(waits) && waits[within] <= seconds {
				within++
			}
			lines[i] = append(lines[i], sample{seconds, 100 * float64(within) / float64(len(run.Rides))})
		}
	}
	return newPlot(thousands.Sprintf("Requests picked up in time, with %d cars", r.chosen.Config.Drivers), "Seconds since the request", "%", lines)
}
