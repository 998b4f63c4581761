package main

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// metricsAge is how old a node's counters may be.
const metricsAge = time.Second

// reading is the cluster's shed requests, and its largest node's resident memory.
type reading struct{ shed, bytes float64 }

func (r *reading) add(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/metrics", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	for _, m := range families["hailring_requests_shed_total"].GetMetric() {
		r.shed += m.GetCounter().GetValue()
	}
	for _, m := range families["process_resident_memory_bytes"].GetMetric() {
		r.bytes = max(r.bytes, m.GetGauge().GetValue())
	}
	return err
}

// scrapeAfresh waits out the counters' age, so that they hold all that came before.
func scrapeAfresh(ctx context.Context, urls []string) (r reading, err error) {
	time.Sleep(metricsAge)
	for _, url := range urls {
		if err := r.add(ctx, url); err != nil {
			return r, err
		}
	}
	return r, nil
}

func peakMemory(ctx context.Context, urls []string) float64 {
	var r reading
	for ctx.Err() == nil {
		for _, url := range urls {
			_ = r.add(ctx, url) // the next sample makes up for it
		}
		time.Sleep(metricsAge / 4)
	}
	return r.bytes
}
