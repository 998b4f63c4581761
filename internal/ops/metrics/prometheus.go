package metrics

import (
	"net/http"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/events/webhook"
	"github.com/hailring/hailring/internal/service/pricing"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves the Snapshot, and the Go runtime's and the process's own metrics.
func (m *Monitor) Handler(version string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m, version}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector struct {
	monitor *Monitor
	version string
}

// Describe says nothing, since a Snapshot cannot be read before the node runs.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s, out := c.monitor.Read(), page(metrics)
	out.gauge("build_info", "Always 1; the label is the node's version.", 1, "version", c.version)
	out.gauge("ready", "Whether /readyz succeeds.", oneIf(s.Ready))
	out.gauge("clock_seconds", "The node's clock, in Unix time.", float64(time.Now().Unix()))
	out.gauge("disk_free_bytes", "Space left for the data directory.", float64(s.DiskFree))
	out.gauge("disk_size_bytes", "Size of the data directory's file system.", float64(s.DiskSize))
	out.gauge("replicas_sealed", "Replicas that serve nothing until a recovery has finished.", float64(s.Sealed))
	out.counter("reports_total", "Reports that this node has compiled.", s.Reports.Reports)
	out.gauge("report_backfill_partitions", "Partitions led here whose trips from before the upgrade are still being indexed for reports.", float64(s.Reports.Backfilling))
	out.requests(&s)
	out.cluster(s.Cluster)
	out.trips(s.Trips)
	out.led(s.Led)
	out.roads(s.Roads)
	out.learner(s.Learner)
	out.pricing(s.Pricing)
	out.people(s.People)
	out.services(&s)
	out.erasures(&s)
	out.webhooks(s.Webhooks)
	out.regions(s.Regions)
}

// page takes metrics. Labels are pairs of name and value.
type page chan<- prometheus.Metric

func (p page) requests(s *Snapshot) {
	for i, stats := range s.Requests {
		class := admission.Class(i).String()
		p.gauge("requests_in_flight", "Requests being served.", float64(stats.InFlight), "class", class)
		p.counter("requests_admitted_total", "Requests let in.", stats.Verdicts[admission.Admitted], "class", class)
		for verdict := admission.Admitted + 1; verdict < admission.Verdicts; verdict++ {
			p.counter("requests_shed_total", "Requests refused by a limit.", stats.Verdicts[verdict], "class", class, "reason", verdict.String())
		}
	}
	for status, count := range map[string]uint64{"500": s.Internal, "503": s.Unavailable} {
		p.counter("requests_failed_total", "Admitted requests that the cluster could not serve.", count, "status", status)
	}
}

func (p page) cluster(h Health) {
	for state, count := range map[string]int{"alive": h.NodesAlive, "dead": h.NodesDead} {
		p.gauge("nodes", "The cluster's nodes, as this one sees them.", float64(count), "state", state)
	}
	p.gauge("cluster_version", "The cluster's version, which rises once every node is upgraded.", float64(h.Version))
	p.gauge("partitions", "The cluster's partitions.", float64(h.Partitions))
	p.gauge("partitions_leaderless", "Partitions with no leader that this node can reach.", float64(h.Leaderless))
	p.gauge("partitions_under_replicated", "Partitions with a leader, and a replica down or behind.", float64(h.UnderReplicated))
	p.gauge("partitions_distrusted", "Partitions with a halted replica, or whose replicas differ.", float64(h.Distrusted))
	p.gauge("partitions_moving", "Partitions whose replicas are moving.", float64(h.Moving))
}

func (p page) trips(c TripCounts) {
	p.counter("trip_edits_total", "Edits that changed a trip.", c.Edits)
	p.counter("stops_marked_total", "Stops that drivers marked.", c.StopsDone, "status", "done")
	p.counter("stops_marked_total", "Stops that drivers marked.", c.StopsFailed, "status", "failed")
	p.counter("extras_set_total", "Times that a driver changed an extra, such as tolls.", c.Extras)
	p.counter("trips_requested_total", "Trips made.", c.Requested)
	p.counter("trips_assigned_total", "Offers made by assigning a trip to a named driver.", c.Assigned)
	p.counter("trips_hailed_total", "Trips that began as street hails.", c.Hailed)
	for status, count := range map[dispatch.Status]uint64{dispatch.Completed: c.Completed, dispatch.Cancelled: c.Cancelled, dispatch.Unmatched: c.Unmatched} {
		p.counter("trips_ended_total", "Trips that ended.", count, "status", string(status))
	}
	p.histogram("time_to_offer_seconds", "From the start of a trip's search to its first offer.", c.ToOffer)
	p.histogram("time_to_match_seconds", "From the start of a trip's search to its first accept.", c.ToMatch)
}

func (p page) led(l Led) {
	p.gauge("partitions_led", "Partitions that this node leads.", float64(l.Partitions))
	p.gauge("outbox_messages", "Messages that other partitions have yet to take.", float64(l.Outbox))
	for _, status := range []dispatch.Status{dispatch.Scheduled, dispatch.Searching, dispatch.Offered, dispatch.Accepted, dispatch.Arrived, dispatch.InProgress} {
		p.gauge("trips_open", "Trips that have not ended.", float64(l.Open[status]), "status", string(status))
	}
	for reason, count := range map[string]int{"overdue": l.Stuck.Overdue, "no_pickup": l.Stuck.NoPickup, "no_dropoff": l.Stuck.NoDropoff} {
		p.gauge("trips_stuck", "Open trips that have stood still too long.", float64(count), "reason", reason)
	}
	p.gauge("trips_driver_silent", "Trips before their start that keep a driver who has been silent for driver_silence_s.", float64(l.Silent))
	p.gauge("fares_awaiting_review", "Completed trips whose fare waits for an operator.", float64(l.Reviews))
}

func (p page) roads(s roads.Stats) {
	p.gauge("maps", "Street maps in force on this node.", float64(s.Maps))
	p.gauge("maps_behind", "Street maps whose newest version or speeds this node could not load.", float64(s.Behind))
	for i, count := range s.Routes {
		p.counter("routes_total", "Routes asked for by clients and quotes.", count, "result", string(roads.Routings[i]))
	}
}

func (p page) learner(s roads.LearnerStats) {
	p.counter("speed_trips_learnt_total", "Completed trips that this node has taught the speeds.", s.Taught)
	p.counter("speed_trips_dropped_total", "Completed trips that found no room to wait for learning.", s.Dropped)
	for _, e := range s.Errors {
		p.gauge("duration_prediction_error", "RMSLE of the predicted durations of the latest rides that ended on this node.", e.RMSLE, "map", e.Map)
		p.gauge("duration_prediction_trips", "How many rides duration_prediction_error is over.", float64(e.Trips), "map", e.Map)
	}
}

func (p page) pricing(s pricing.Stats) {
	p.counter("quotes_total", "Quotes that could be booked.", s.Quotes)
	p.counter("quotes_surged_total", "Quotes that showed a surge.", s.Surged)
	for result, count := range map[string]uint64{"honoured": s.Honoured, "refused": s.Refused} {
		p.counter("quotes_named_total", "Bookings and edits that named a quote, retries included.", count, "result", result)
	}
	p.gauge("surge_cells", "Cells where riders have lately outnumbered cars.", float64(s.SurgeCells))
	p.gauge("surge_age_seconds", "How long ago riders and cars were last counted, if a tariff measures surge.", s.SurgeAge.Seconds())
}

func (p page) services(s *Snapshot) {
	p.counter("position_updates_total", "Fixes stored by their drivers' homes on this node.", s.Positions.Updates)
	p.gauge("positions", "Drivers' positions in memory, copies included.", float64(s.Positions.Records))
	p.gauge("trail_points_waiting", "Trail points not yet stored.", float64(s.Trails.Waiting))
	p.counter("trail_points_stored_total", "Trail points stored.", s.Trails.Shipped)
	p.counter("trail_points_dropped_total", "Trail points dropped at a limit.", s.Trails.Dropped)
	p.counter("trail_tails_missed_total", "Trails read without their last points.", s.Trails.MissedTails)
	p.gauge("payments_waiting", "Trips with a pending card transfer.", float64(s.Backlog.Pending))
	p.gauge("payments_failed", "Trips with a failed card transfer, until it is retried or waived.", float64(s.Backlog.Failed))
	p.gauge("payments_oldest_pending_seconds", "How long the oldest pending card transfer has waited.", s.Backlog.Longest.Seconds())
	for result, count := range map[string]uint64{"succeeded": s.Payments.Succeeded, "failed": s.Payments.Failed, "error": s.Payments.Errors} {
		p.counter("payment_attempts_total", "Tries at a card transfer; an error is retried.", count, "result", result)
	}
	for result, count := range map[string]uint64{"succeeded": s.Stripe.Polls, "error": s.Stripe.Errors} {
		p.counter("stripe_polls_total", "Readings of Stripe's events; an error is retried.", count, "result", result)
	}
	p.gauge("stripe_poll_age_seconds", "How long ago Stripe's events were last read in full, on the node that reads them.", s.Stripe.Age.Seconds())
	p.counter("stripe_unposted_total", "Times that Stripe had a refund or dispute which the ledger could not take.", s.Stripe.Unposted)
	p.counter("settlements_total", "Payouts, cash handed in and invoices paid that were recorded.", s.Books.Settlements)
	p.counter("statements_total", "Statements compiled.", s.Books.Statements)
	p.counter("events_missed_total", "Events that expired before they reached NATS.", s.Pruner.EventsMissed)
	if s.Sink == nil {
		return
	}
	p.gauge("sink_connected", "Whether the node is connected to NATS.", oneIf(s.Sink.Connected))
	p.gauge("sink_events_pending", "Events that wait for NATS.", float64(s.Sink.EventsPending))
	p.counter("sink_events_sent_total", "Events that NATS has taken.", s.Sink.EventsSent)
	p.counter("sink_positions_sent_total", "Positions sent to NATS.", s.Sink.PositionsSent)
	p.counter("sink_positions_dropped_total", "Positions that did not reach NATS.", s.Sink.PositionsDropped)
}

func (p page) webhooks(all []webhook.Progress) {
	for _, w := range all {
		p.gauge("webhook_events_pending", "Events that wait for a webhook.", float64(w.Pending), "webhook", w.ID)
		p.gauge("webhook_lag_seconds", "The age of the oldest event that waits for a webhook.", w.Lag.Seconds(), "webhook", w.ID)
		p.gauge("webhook_events_missed", "Events that expired before they reached a webhook, until it is replayed.", float64(w.Missed), "webhook", w.ID)
		for result, count := range map[string]uint64{"delivered": w.Attempts.Delivered, "failed": w.Attempts.Failed} {
			p.counter("webhook_attempts_total", "Requests to a webhook; a failed one is retried.", count, "webhook", w.ID, "result", result)
		}
	}
}

func (p page) gauge(name, help string, value float64, labels ...string) {
	p <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.GaugeValue, value)
}

func (p page) counter(name, help string, value uint64, labels ...string) {
	p <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.CounterValue, float64(value))
}

func (p page) histogram(name, help string, h Histogram) {
	buckets := map[float64]uint64{}
	for i, bound := range Bounds {
		buckets[bound] = h.AtMostS[i]
	}
	p <- prometheus.MustNewConstHistogram(describe(name, help, nil), h.Count, h.SumS, buckets)
}

func describe(name, help string, pairs []string) *prometheus.Desc {
	labels := prometheus.Labels{}
	for i := 0; i < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	return prometheus.NewDesc("hailring_"+name, help, nil, labels)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
