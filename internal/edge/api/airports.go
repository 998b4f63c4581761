package api

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/airport"
	"github.com/hailring/hailring/internal/service/positions"
)

type airportInput struct {
	ID string `path:"id" doc:"The id of a fence in the airports layer."`
}

func (s *server) addAirportRoutes() {
	addMember(s, route{pattern: "GET /v1/airports/{id}/queue", id: "getAirportQueue", allow: staff, tag: "Places",
		summary: "List the drivers who wait at an airport, in order"}, member.getAirportQueue)
}

func (m member) getAirportQueue(ctx context.Context, in *airportInput) (*reply[client.AirportQueue], error) {
	queue, err := m.Airports.Queue(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	shown := client.AirportQueue{AirportID: in.ID, Drivers: make([]client.QueuedDriver, len(queue))}
	for i, e := range queue {
		shown.Drivers[i] = client.QueuedDriver{ID: e.DriverID, Position: i + 1, EnteredAt: showTime(e.EnteredUs / 1000)}
	}
	return &reply[client.AirportQueue]{shown}, nil
}

// showQueuedDriver is showDriver with the driver's place in a queue.
func (m member) showQueuedDriver(ctx context.Context, d positions.Driver) client.Driver {
	shown := m.showWithPause(d)
	if d.Record.Queued().AirportID != "" {
		shown.Queue = showStanding(m.Airports.Standings(ctx, d.Record)[0])
	}
	return shown
}

// showBatch lists those of a batch's drivers who are busy or paused, and the places of those who are queued.
func (m member) showBatch(ctx context.Context, drivers []positions.Driver) (busy []client.Driver, places []client.DriverQueuePlace) {
	records := make([]*dispatch.Driver, len(drivers))
	for i, d := range drivers {
		records[i] = d.Record
	}
	for i, standing := range m.Airports.Standings(ctx, records...) {
		place := showStanding(standing)
		if place != nil {
			places = append(places, client.DriverQueuePlace{DriverID: drivers[i].ID, QueuePlace: *place})
		}
		if drivers[i].Paused || len(records[i].Holds) > 0 {
			shown := m.showWithPause(drivers[i])
			shown.Queue = place
			busy = append(busy, shown)
		}
	}
	return busy, places
}

func (m member) showWithPause(d positions.Driver) client.Driver {
	shown := m.showDriver(d)
	// The record may be the newer, as in the reply to the PUT that ends a pause.
	if d.Paused && shown.Status == client.DriverAvailable && (d.Record == nil || d.Record.ChangedAt == 0 || d.Record.PausedAt != 0) {
		shown.Status, shown.MoveTo = client.DriverPaused, nil
	}
	return shown
}

func showStanding(s airport.Standing) *client.QueuePlace {
	if s.AirportID == "" {
		return nil
	}
	return new(client.QueuePlace(s))
}
