package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/hailring/hailring/client"
)

func connect() *client.Client {
	c, err := client.New(client.Config{URLs: strings.Split(os.Getenv("HAILRING_URL"), ",")})
	check(err)
	return c
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// A whole ride, from the driver's first heartbeat to the drop-off.
func Example() {
	ctx := context.Background()
	c, err := client.New(client.Config{URLs: strings.Split(os.Getenv("HAILRING_URL"), ",")})
	check(err)
	defer c.Close()

	_, err = c.Heartbeat(ctx, "ann", client.Fix{Lat: 40.758, Lng: -73.9855})
	check(err)

	trip, err := c.RequestTrip(ctx, client.TripRequest{
		RiderID: "bob",
		Pickup:  client.Point{Lat: 40.7585, Lng: -73.985},
		Dropoff: client.Point{Lat: 40.7484, Lng: -73.9857},
	})
	check(err)
	trip, err = c.AwaitTrip(ctx, trip.ID, func(t client.Trip) bool { return t.Status == client.TripOffered })
	check(err)
	fmt.Println(trip.Status, "to", trip.DriverID)

	ann := client.DriverAction{DriverID: "ann"}
	_, err = c.Accept(ctx, trip.ID, ann)
	check(err)
	_, err = c.Start(ctx, trip.ID, ann)
	check(err)
	trip, err = c.Complete(ctx, trip.ID, ann)
	check(err)
	fmt.Println(trip.Status)
	// Output:
	// offered to ann
	// completed
}

func ExampleClient_Heartbeats() {
	c := connect()
	defer c.Close()

	result, err := c.Heartbeats(context.Background(), []client.DriverFix{
		{DriverID: "cho", Fix: client.Fix{Lat: 51.5, Lng: -0.12}},
		{DriverID: "dev", Fix: client.Fix{Lat: 91, Lng: -0.12}},
	})
	check(err)
	fmt.Println("accepted", result.Accepted)
	for _, r := range result.Rejected {
		fmt.Printf("fix %d: %s\n", r.Index, r.Detail)
	}
	// Output:
	// accepted 1
	// fix 1: lat must be at most 90
}

func ExampleClient_Trips() {
	ctx, c := context.Background(), connect()
	defer c.Close()

	// Under one key, asking twice makes one trip.
	request := client.TripRequest{
		RiderID:        "eve",
		Pickup:         client.Point{Lat: 48.8584, Lng: 2.2945},
		Dropoff:        client.Point{Lat: 48.8606, Lng: 2.3376},
		IdempotencyKey: "order-17",
	}
	for range 2 {
		_, err := c.RequestTrip(ctx, request)
		check(err)
	}
	for trip, err := range c.Trips(ctx, client.TripFilter{RiderID: "eve"}) {
		check(err)
		fmt.Println(trip.RiderID, trip.Status)
	}
	// Output: eve searching
}

func ExampleProblem() {
	c := connect()
	defer c.Close()

	_, err := c.Nearby(context.Background(), client.NearbyQuery{Center: client.Point{Lat: 52.52, Lng: 13.4}, RadiusM: 80_000})
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		fmt.Println(problem.Status, problem.Code)
		fmt.Println(problem.Detail)
	}
	// Output:
	// 422 invalid_field
	// radius_m must be at most 50000
}
