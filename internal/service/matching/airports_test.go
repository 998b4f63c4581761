package matching

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
)

// eastAirport holds every point east of longitude 0. With no queue, it cannot be read.
type eastAirport struct{ queue []*dispatch.Driver }

func (eastAirport) At(p geo.Point) string {
	if p.Lng > 0 {
		return "east"
	}
	return ""
}

func (a eastAirport) Ready(ctx context.Context, _ string, _ time.Duration, _ int) (ready []positions.Driver, _ error) {
	if a.queue == nil {
		<-ctx.Done()
	}
	for _, d := range a.queue {
		ready = append(ready, positions.Driver{ID: d.ID, Record: d, Location: &positions.Fix{}})
	}
	return ready, ctx.Err()
}

func flight(id string, createdAt int64) *dispatch.Trip {
	t := searching(id, createdAt)
	t.Pickup.Lng = 0.0001
	return t
}

func atAirport(t *testing.T, a eastAirport, trips ...*dispatch.Trip) situation {
	return situation{
		now: start, trips: trips, settings: settings.Defaults(), search: lineUp("q1", "near", "far"),
		queues: (&Matcher{config: Config{Airports: a, Settings: settings.Defaults}}).queueStep(t.Context()),
	}
}

func TestTheQueueIsServedFirstAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		declined, bus := flight("declined", start-4), flight("bus", start-5)
		declined.Excluded, declined.Lapsed, bus.Seats = []string{"q1"}, []string{"q2"}, 50
		s := atAirport(t, eastAirport{[]*dispatch.Driver{{ID: "q1"}, {ID: "q2"}, {ID: "q3"}}},
			flight("last", start), flight("young", start-1), flight("old", start-2), declined, bus, searching("town", start-9))
		round, _ := newPlanner(1).plan(s)
		if got := fmt.Sprint(pairs(round)); got != "[declined:q3 old:q1 young:q2 town:near last:far]" {
			t.Error(got)
		}
		if got := fmt.Sprint(round.Pairings[0].Candidates); got != "[{q1 2224 declined } {q2 2224 let_offer_expire } {q3 2224 chosen }]" {
			t.Error(got)
		}
	})
}

func TestAnUnreadableQueueDelaysOnlyItsOwnTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := atAirport(t, eastAirport{}, flight("flight", start-1), searching("town", start))
		for began := time.Now(); time.Since(began) < 2*queueFallbackAfter; time.Sleep(longestPause) {
			want := "[town:q1]"
			if time.Since(began) > queueFallbackAfter {
				want = "[flight:near town:q1]"
			}
			asked := time.Now()
			round, _ := newPlanner(1).plan(s)
			if got := fmt.Sprint(pairs(round)); got != want || time.Since(asked) > queueWait {
				t.Fatalf("after %v: %s in %v, want %s", asked.Sub(began), got, time.Since(asked), want)
			}
		}
	})
}
