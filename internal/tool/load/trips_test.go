package load

import (
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestAgainstANode(t *testing.T) {
	cluster := testnode.Start(t, 1)
	api := cluster.Client()
	config := Defaults()
	config.URLs, config.Duration, config.Connections = cluster.URLs(), time.Minute, 2
	config.Drivers, config.Cities, config.CityKm, config.Rate = 200, 2, 2, 200
	config.Trips, config.TripClients, config.TripCount = true, 8, 12

	t.Run("every trip that is counted was completed", func(t *testing.T) {
		const runs = 2 // the second must not be answered with the first's trips
		for range runs {
			if report, err := Run(t.Context(), config); err != nil || report.Trips.Count != config.TripCount {
				t.Fatalf("got %v, %v", report, err)
			}
		}
		completed := 0
		for trip, err := range api.Trips(t.Context(), client.TripFilter{}) {
			if err != nil || trip.Status != client.TripCompleted {
				t.Fatalf("got %+v, %v", trip, err)
			}
			completed++
		}
		if completed != runs*config.TripCount {
			t.Errorf("the cluster has %d trips", completed)
		}
	})

	t.Run("a still fleet is found", func(t *testing.T) {
		still := config
		still.Trips, still.Still, still.Nearby, still.Duration = false, true, true, 300*time.Millisecond
		report, err := Run(t.Context(), still)
		if err != nil || report.Updates != nil || report.Nearby.Count == 0 || report.Nearby.Found != still.Limit*report.Nearby.Count {
			t.Errorf("got %v, %v", report, err)
		}
	})

	t.Run("a trip that finds no driver is an error", func(t *testing.T) {
		if _, err := api.PatchSettings(t.Context(), client.SettingsPatch{SearchTimeoutS: new(1.0), MaxPickupM: new(1.0)}); err != nil {
			t.Fatal(err)
		}
		config.TripCount = 1
		if report, err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), "ended unmatched") || report.Trips.Count != 0 {
			t.Errorf("got %v, %v", report, err)
		}
	})
}
