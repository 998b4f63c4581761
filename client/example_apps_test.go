package client_test

import (
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
)

// A driver's app takes an offer from a heartbeat's reply, and loses its signal during the ride.
func Example_driverApp() {
	ctx, c := context.Background(), connect()
	defer c.Close()
	here := client.Fix{Lat: 41.15, Lng: -8.61}
	_, err := c.RequestTrip(ctx, client.TripRequest{RiderID: "gil", Pickup: here.Point(), Dropoff: client.Point{Lat: 41.16, Lng: -8.61}})
	check(err)

	driver, err := c.UpdateDriver(ctx, "fay", client.DriverUpdate{Status: client.DriverAvailable})
	check(err)
	for pulse := time.Tick(100 * time.Millisecond); driver.Offer == nil; <-pulse { // a phone waits 4 s
		driver, err = c.Heartbeat(ctx, "fay", here)
		check(err)
	}
	offer := driver.Offer
	_, err = c.Accept(ctx, offer.TripID, client.DriverAction{DriverID: "fay", OfferID: offer.ID})
	check(err)
	_, err = c.Start(ctx, offer.TripID, client.DriverAction{DriverID: "fay"})
	check(err)

	// In a tunnel, keep each fix with the time at which it was taken.
	var kept []client.Fix
	for pulse := time.Tick(100 * time.Millisecond); len(kept) < 3; {
		<-pulse
		here.Lat, here.Time = here.Lat+0.00001, time.Now()
		kept = append(kept, here)
	}
	// Out of it, send them all before completing.
	for _, fix := range kept {
		_, err = c.Heartbeat(ctx, "fay", fix)
		check(err)
	}
	trip, err := c.Complete(ctx, offer.TripID, client.DriverAction{DriverID: "fay"})
	check(err)
	fmt.Println(trip.RiderID, trip.Status)
	// Output: gil completed
}

// A rider's app books under a key that it has stored, follows the trip, and gives up.
func Example_riderApp() {
	ctx, c := context.Background(), connect()
	defer c.Close()

	trip, err := c.RequestTrip(ctx, client.TripRequest{
		RiderID:        "hana",
		Pickup:         client.Point{Lat: 35.6812, Lng: 139.7671},
		Dropoff:        client.Point{Lat: 35.6586, Lng: 139.7454},
		IdempotencyKey: "tap-42", // the same key gives the same trip, even after the app restarts
	})
	check(err)

	// This returns at the next change, or unchanged after the wait. An app calls it in a loop.
	trip, err = c.PollTrip(ctx, trip.ID, trip.Version, 200*time.Millisecond)
	check(err)
	fmt.Println(trip.Status)

	trip, err = c.Cancel(ctx, trip.ID, client.Cancellation{By: client.ByRider, Reason: "took the train"})
	check(err)
	fmt.Println(trip.Status, "by the", trip.History[len(trip.History)-1].By)
	// Output:
	// searching
	// cancelled by the rider
}

func ExampleClient_Quote() {
	ctx, c := context.Background(), connect()
	defer c.Close()

	_, err := c.PutTariff(ctx, client.DefaultTariff, client.Tariff{Currency: "EUR", TimeZone: "Europe/Lisbon", Base: 300, PerKm: 100, PerMinute: 30})
	check(err)
	quote, err := c.Quote(ctx, client.QuoteRequest{Pickup: &client.Point{Lat: 38.70, Lng: -9.14}, Dropoff: &client.Point{Lat: 38.79, Lng: -9.14}})
	check(err)
	for _, item := range quote.Items {
		fmt.Println(item.Name, item.Amount)
	}
	fmt.Println("total", quote.Total, quote.Currency)
	// Output:
	// base 300
	// distance 1301
	// time 1001
	// total 2602 EUR
}

func ExampleClient_FollowEvents() {
	ctx, c := context.Background(), connect()
	defer c.Close()

	page, err := c.Events(ctx, client.EventQuery{After: client.CursorNow})
	check(err)
	cursor := page.Cursor
	_, err = c.RequestTrip(ctx, client.TripRequest{RiderID: "ivo", Pickup: client.Point{Lat: -33.86, Lng: 151.21}, Dropoff: client.Point{Lat: -33.89, Lng: 151.27}})
	check(err)

	// A real reader goes on for ever, and stores each page's Cursor with what it did about the events.
	for page, err := range c.FollowEvents(ctx, cursor) {
		check(err)
		for _, event := range page.Events {
			if event.Data.RiderID == "ivo" {
				fmt.Println(event.Type)
				return
			}
		}
	}
	// Output: trip.searching
}
