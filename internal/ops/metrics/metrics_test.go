package metrics

import (
	"context"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/events/sink"
	"github.com/hailring/hailring/internal/service/events/webhook"
	"github.com/hailring/hailring/internal/test/testkit"
)

func readFile(t *testing.T, name string) string {
	data, err := os.ReadFile(testkit.Repository() + "/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAlertsAndDocsMatchTheMetrics(t *testing.T) {
	reply := httptest.NewRecorder()
	New(func(_ context.Context, s *Snapshot) {
		s.Sink, s.Webhooks, s.Regions.Links = &sink.Stats{}, []webhook.Progress{{}}, []client.RegionLink{{LagS: new(0.0)}}
	}).Handler("1").ServeHTTP(reply, httptest.NewRequest("GET", "/", nil))
	served, alerts := reply.Body.String(), readFile(t, "deploy/alerts.yml")
	each := func(pattern, text string, check func(match []string)) {
		matches := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		if len(matches) < 10 {
			t.Fatalf("only %d matches of %s", len(matches), pattern)
		}
		for _, match := range matches {
			check(match)
		}
	}
	each(`(hailring_\w+)(?:\{(\w+)!?=("\w+")\})?`, alerts, func(m []string) {
		series := `(?m)^` + m[1] + `[ {]`
		if m[2] != "" {
			series += `.*\b` + m[2] + "=" + m[3]
		}
		if !regexp.MustCompile(series).MatchString(served) {
			t.Errorf("an alert reads %s, which is not served", m[0])
		}
	})
	manual := readFile(t, "docs/monitoring.md")
	each(`# TYPE hailring_(\w+)`, served, func(m []string) {
		if !strings.Contains(manual, "`"+m[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", m[1])
		}
	})
	each(`alert: (\w+)`, alerts, func(m []string) {
		if !strings.Contains(manual, m[1]) {
			t.Errorf("docs/monitoring.md lacks %s", m[1])
		}
	})
}

func TestTimeToMatchRunsFromTheSearchToTheFirstAccept(t *testing.T) {
	m, trip := New(nil), dispatch.Trip{}
	for _, change := range []dispatch.Change{
		{Status: dispatch.Scheduled}, {Status: dispatch.Searching, At: 100_000}, {Status: dispatch.Offered, At: 100_500},
		{Status: dispatch.Searching, At: 101_000}, {Status: dispatch.Offered, At: 102_000}, {Status: dispatch.Accepted, At: 104_000},
		{Status: dispatch.Searching, At: 200_000}, {Status: dispatch.Offered, At: 201_000}, {Status: dispatch.Accepted, At: 202_000},
		{Status: dispatch.Searching, At: 300_000}, {Status: dispatch.Unmatched, At: 600_000},
	} {
		trip.Version, trip.Status, trip.History = trip.Version+1, change.Status, append(trip.History, change)
		m.TripChanged(&trip)
	}
	want := TripCounts{
		Requested: 1, Unmatched: 1,
		ToOffer: Histogram{1, 0.5, [...]uint64{0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
		ToMatch: Histogram{1, 4, [...]uint64{0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1}},
	}
	if got := m.trips.read(); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestStuckTrips(t *testing.T) {
	const minute, searchTimeout = 60_000, 300_000
	for _, c := range []struct {
		status        dispatch.Status
		pickupAt, now int64
		want          Stuck
	}{
		{dispatch.Searching, 0, 5 * minute, Stuck{}},
		{dispatch.Searching, 0, 6 * minute, Stuck{Overdue: 1}},
		{dispatch.Scheduled, 1000 * minute, 500 * minute, Stuck{}},
		{dispatch.Scheduled, 1000 * minute, 1000 * minute, Stuck{Overdue: 1}},
		{dispatch.Accepted, 0, 61 * minute, Stuck{NoPickup: 1}},
		{dispatch.Arrived, 10 * minute, 61 * minute, Stuck{}},
		{dispatch.InProgress, 0, 359 * minute, Stuck{}},
		{dispatch.InProgress, 0, 361 * minute, Stuck{NoDropoff: 1}},
	} {
		var led Led
		trip := &dispatch.Trip{Status: c.status, Request: dispatch.Request{PickupAt: c.pickupAt}, History: []dispatch.Change{{Status: c.status}}}
		if led.Add([]*dispatch.Trip{trip}, 0, c.now, searchTimeout); led.Stuck != c.want || led.Open[c.status] != 1 {
			t.Errorf("%+v: got %+v", c, led)
		}
	}
}
