package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/progress"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

const maxDrivers = 1_000_000

// FileConfig describes the replay of a trip file.
type FileConfig struct {
	Path    string
	Reading tripfile.Options
	Drivers int
	Pace
	// Progress gets a bar if it is a terminal, and otherwise a line now and then.
	Progress io.Writer
}

// Report is the outcome of replaying a trip file.
type Report struct {
	Rows    int             `json:"rows"`
	Skipped int             `json:"skipped"`
	Skips   []tripfile.Skip `json:"skipped_by_reason"`
	Summary
}

// File replays a trip file. The error is nil only if every row was played and
// no call failed. The Report is nil only if the replay never began.
func File(ctx context.Context, c *client.Client, config FileConfig) (*Report, error) {
	if config.Drivers < 1 || config.Drivers > maxDrivers {
		return nil, fmt.Errorf("--drivers must be from 1 to %d, not %d", maxDrivers, config.Drivers)
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	file, err := tripfile.Load(config.Path, config.Reading)
	if err != nil {
		return nil, err
	}
	if err := config.ground().Check(file.Trips); err != nil {
		return nil, err
	}
	fmt.Fprintf(config.Progress, "Replaying %d requests with %d cars (time from %q, pickup %q, drop-off %q)\n",
		len(file.Trips), config.Drivers, file.Columns.Time, file.Columns.Pickup, file.Columns.Dropoff)

	meter := progress.New(config.Progress, len(file.Trips), "trips ended")
	summary, err := Run(ctx, c, Config{
		Requests: slices.Values(file.Trips), Starts: file.Starts(config.Drivers), Pace: config.Pace,
		Observe: func(event Event) {
			s := event.Progress
			ended := s.Completed + s.Unmatched + s.Cancelled
			meter.Show(ended, fmt.Sprintf("%d open, %d unmatched, %d errors", s.Requested-ended, s.Unmatched, s.Errors))
		},
	})
	meter.Clear()
	switch {
	case errors.Is(err, context.Canceled):
		err = fmt.Errorf("interrupted after %d of %d requests", summary.Requested, len(file.Trips))
	case err == nil && summary.Errors > 0:
		err = fmt.Errorf("%d calls failed; the first was %s", summary.Errors, summary.FirstError)
	}
	if summary.Requested == 0 {
		return nil, err
	}
	return &Report{Rows: file.Rows, Skipped: file.Skipped(), Skips: append([]tripfile.Skip{}, file.Skips...), Summary: summary}, err
}

// String is the report for people.
func (r *Report) String() string {
	var text strings.Builder
	share := func(count int) float64 { return 100 * float64(count) / float64(r.Requested) }
	fmt.Fprintf(&text, "rows       %d\nskipped    %d\n", r.Rows, r.Skipped)
	for _, skip := range r.Skips {
		fmt.Fprintf(&text, "             %v\n", skip)
	}
	fmt.Fprintf(&text, "requested  %d\n", r.Requested)
	fmt.Fprintf(&text, "completed  %d (%.1f%%)\n", r.Completed, share(r.Completed))
	fmt.Fprintf(&text, "unmatched  %d (%.1f%%)\n", r.Unmatched, share(r.Unmatched))
	if r.Cancelled > 0 {
		fmt.Fprintf(&text, "cancelled  %d\n", r.Cancelled)
	}
	fmt.Fprintf(&text, "errors     %d\n", r.Errors)
	fmt.Fprintf(&text, "mean wait  %.0f s\n", r.MeanWaitS)
	fmt.Fprintf(&text, "took       %.1f s\n", r.ElapsedS)
	return text.String()
}
