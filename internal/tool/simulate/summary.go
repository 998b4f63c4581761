package simulate

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hailring/hailring/dispatch/match"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

// Summary is a run in figures. Waits and detours are of the riders served.
type Summary struct {
	Policy    match.Policy    `json:"policy"`
	Drivers   int             `json:"drivers"`
	Pool      bool            `json:"pool"`
	Rows      int             `json:"rows"`
	Skipped   int             `json:"skipped"`
	Skips     []tripfile.Skip `json:"skipped_by_reason"`
	Requested int             `json:"requested"`
	Completed int             `json:"completed"`
	Unmatched int             `json:"unmatched"`
	// Late riders were served, but waited longer than the matcher expected and MaxWait allows.
	Late int `json:"late"`
	// OffRoads requests had no route on the map, and took the great circle.
	OffRoads int `json:"off_roads"`
	// Errors is replay's count of failed calls. A simulation makes no calls.
	Errors      int     `json:"errors"`
	ServedShare float64 `json:"served_share"`

	MeanWaitS float64 `json:"mean_wait_s"`
	P50WaitS  float64 `json:"p50_wait_s"`
	P90WaitS  float64 `json:"p90_wait_s"`
	P99WaitS  float64 `json:"p99_wait_s"`
	// A detour is the extra time on board, over the direct time.
	MeanDetour float64 `json:"mean_detour"`
	MaxDetour  float64 `json:"max_detour"`

	TotalKm float64 `json:"total_km"`
	EmptyKm float64 `json:"empty_km"`
	// MoveToKm is the part of EmptyKm that followed hints.
	MoveToKm float64 `json:"move_to_km"`
	// Occupancy is the mean number of riders on board, over all kilometres driven.
	Occupancy float64 `json:"occupancy"`
}

func summarize(file *tripfile.File, w *world) Summary {
	waits := sortedWaitsS(w.rides)
	s := Summary{
		Policy: w.Policy, Drivers: w.Drivers, Pool: w.Pool,
		Rows: file.Rows, Skipped: file.Skipped(), Skips: append([]tripfile.Skip{}, file.Skips...),
		Requested: len(w.rides), Completed: len(waits), Unmatched: len(w.rides) - len(waits),
		OffRoads: w.offRoads, ServedShare: ratio(float64(len(waits)), float64(len(w.rides))),
		P50WaitS: percentile(waits, 0.5), P90WaitS: percentile(waits, 0.9), P99WaitS: percentile(waits, 0.99),
		TotalKm: ratio(w.odometer.totalM, 1000), EmptyKm: ratio(w.odometer.emptyM, 1000), MoveToKm: ratio(w.odometer.hintM, 1000),
		Occupancy: ratio(w.odometer.riderM, w.odometer.totalM),
	}
	var waitS, detours float64
	for _, r := range w.rides {
		if r.Driver != 0 {
			detour := ratio(float64(r.DropoffMs-r.PickupMs-r.DirectMs), float64(r.DirectMs))
			waitS, detours, s.MaxDetour = waitS+r.waitS(), detours+detour, max(s.MaxDetour, detour)
			if r.PickupMs-r.RequestedMs > w.MaxWait.Milliseconds() {
				s.Late++
			}
		}
	}
	s.MeanWaitS, s.MeanDetour = ratio(waitS, float64(s.Completed)), ratio(detours, float64(s.Completed))
	return s
}

func (r Ride) waitS() float64 { return float64(r.PickupMs-r.RequestedMs) / 1000 }

func sortedWaitsS(rides []Ride) (waits []float64) {
	for _, r := range rides {
		if r.Driver != 0 {
			waits = append(waits, r.waitS())
		}
	}
	slices.Sort(waits)
	return waits
}

// ratio is rounded to four decimals, and is 0 where there is nothing to divide by.
func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return math.Round(part/whole*1e4) / 1e4
}

func percentile(sorted []float64, share float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[int(math.Ceil(share*float64(len(sorted))))-1]
}

// String is the summary for people.
func (s Summary) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "rows       %d\nskipped    %d\n", s.Rows, s.Skipped)
	for _, skip := range s.Skips {
		fmt.Fprintf(&text, "             %v\n", skip)
	}
	fmt.Fprintf(&text, "requested  %d\n", s.Requested)
	fmt.Fprintf(&text, "completed  %d (%.1f%% served)\n", s.Completed, 100*s.ServedShare)
	fmt.Fprintf(&text, "unmatched  %d\n", s.Unmatched)
	if s.Late > 0 {
		fmt.Fprintf(&text, "late       %d were picked up after --max-wait\n", s.Late)
	}
	if s.OffRoads > 0 {
		fmt.Fprintf(&text, "off roads  %d had no route on the map, and took the great circle\n", s.OffRoads)
	}
	fmt.Fprintf(&text, "wait       mean %.0f s, median %.0f s, p90 %.0f s, p99 %.0f s\n", s.MeanWaitS, s.P50WaitS, s.P90WaitS, s.P99WaitS)
	fmt.Fprintf(&text, "detour     mean %.1f%%, longest %.1f%%\n", 100*s.MeanDetour, 100*s.MaxDetour)
	fmt.Fprintf(&text, "driven     %.0f km\n", s.TotalKm)
	fmt.Fprintf(&text, "empty      %.0f km (%.1f%%), %.0f km of it following move_to\n", s.EmptyKm, 100*ratio(s.EmptyKm, s.TotalKm), s.MoveToKm)
	fmt.Fprintf(&text, "occupancy  %.2f riders in a moving car\n", s.Occupancy)
	return text.String()
}

// WriteCSV writes a header and one line for each usable row, in the file's order.
func (r *Result) WriteCSV(out io.Writer) error {
	seconds := func(ms int64) string { return fmt.Sprintf("%d.%03d", ms/1000, ms%1000) }
	lines := [][]string{{"row", "requested_s", "driver", "pickup_s", "dropoff_s"}}
	for _, ride := range slices.SortedFunc(slices.Values(r.Rides), func(a, b Ride) int { return cmp.Compare(a.Row, b.Row) }) {
		line := []string{strconv.Itoa(ride.Row), seconds(ride.RequestedMs), "", "", ""}
		if ride.Driver != 0 {
			line[2], line[3], line[4] = strconv.Itoa(ride.Driver), seconds(ride.PickupMs), seconds(ride.DropoffMs)
		}
		lines = append(lines, line)
	}
	return csv.NewWriter(out).WriteAll(lines)
}
