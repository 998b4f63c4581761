package load

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
)

// Report is the outcome of a run.
type Report struct {
	Drivers  int     `json:"drivers"`
	Batch    int     `json:"batch"`
	ElapsedS float64 `json:"elapsed_s"`
	Updates  *Stats  `json:"updates,omitempty"`
	Nearby   *Stats  `json:"nearby,omitempty"`
	Trips    *Stats  `json:"trips,omitempty"`
}

// Stats describes one kind of request. A whole trip counts as one.
type Stats struct {
	Count     int     `json:"count"` // positions accepted, queries answered or trips completed
	PerSecond float64 `json:"per_second"`
	Requests  int     `json:"requests"`
	Retries   int     `json:"retries"` // attempts at a further node
	// Unsent requests were due, at the rate asked for, but the run ended first.
	Unsent     int     `json:"unsent"`
	Errors     int     `json:"errors"`
	FirstError string  `json:"first_error,omitempty"`
	Found      int     `json:"found,omitempty"`   // drivers, over all answers
	Partial    int     `json:"partial,omitempty"` // answers
	Latency    Latency `json:"latency_ms"`
}

// Latency holds percentiles of the time from when a request was due to its
// reply, in milliseconds. They are rounded up, by at most 1%.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// Err describes the requests that failed, if any did.
func (r *Report) Err() error {
	var total Stats
	for _, stats := range []*Stats{r.Updates, r.Nearby, r.Trips} {
		if stats != nil {
			total.add(*stats)
		}
	}
	if total.Errors > 0 {
		return fmt.Errorf("%d requests failed, such as: %s", total.Errors, total.FirstError)
	}
	return nil
}

func (s *Stats) add(other Stats) {
	s.Count += other.Count
	s.Requests += other.Requests
	s.Retries += other.Retries
	s.Errors += other.Errors
	s.Found += other.Found
	s.Partial += other.Partial
	s.FirstError = cmp.Or(s.FirstError, other.FirstError)
}

// histogram counts durations from a microsecond to a day, in buckets 1% wide.
type histogram [2560]uint32

const bucketGrowth = 1.01

func (h *histogram) record(d time.Duration) {
	microseconds := max(d.Seconds()*1e6, 1)
	h[min(int(math.Ceil(math.Log(microseconds)/math.Log(bucketGrowth))), len(h)-1)]++
}

func (h *histogram) add(other *histogram) {
	for i, count := range other {
		h[i] += count
	}
}

func (h *histogram) latency() Latency {
	total := 0.0
	for _, count := range h {
		total += float64(count)
	}
	quantileMs := func(q float64) float64 {
		seen := 0.0
		for i, count := range h {
			if seen += float64(count); seen > 0 && seen >= q*total {
				return math.Ceil(math.Pow(bucketGrowth, float64(i))) / 1000
			}
		}
		return 0
	}
	return Latency{quantileMs(0.5), quantileMs(0.9), quantileMs(0.99), quantileMs(0.999), quantileMs(1)}
}

// String is the report for people.
func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d drivers, %d to a request, for %.1f s\n\n", r.Drivers, r.Batch, r.ElapsedS)
	fmt.Fprintf(&text, "%-8s %10s %9s %7s %8s %8s %8s %9s %8s\n", "", "per second", "requests", "errors", "p50 ms", "p90 ms", "p99 ms", "p99.9 ms", "max ms")
	var notes string
	line := func(name string, s *Stats) {
		if s == nil {
			return
		}
		l := s.Latency
		fmt.Fprintf(&text, "%-8s %10.0f %9d %7d %8.2f %8.2f %8.2f %9.2f %8.2f\n", name, s.PerSecond, s.Requests, s.Errors, l.P50, l.P90, l.P99, l.P999, l.Max)
		if s.Retries > 0 {
			notes += fmt.Sprintf("%s: %d retries at another node\n", name, s.Retries)
		}
		if s.Unsent > 0 {
			notes += fmt.Sprintf("%s: %d requests behind the rate at the end\n", name, s.Unsent)
		}
	}
	line("updates", r.Updates)
	line("nearby", r.Nearby)
	line("trips", r.Trips)
	if r.Nearby != nil {
		notes += fmt.Sprintf("nearby: %.1f drivers in an answer, %d answers partial\n", float64(r.Nearby.Found)/float64(max(r.Nearby.Count, 1)), r.Nearby.Partial)
	}
	if notes != "" {
		text.WriteString("\n" + notes)
	}
	return text.String()
}
