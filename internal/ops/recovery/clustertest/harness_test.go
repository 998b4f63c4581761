package clustertest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/chaos/fleet"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

const (
	partitions          = 8
	nodeA, nodeB, nodeC = 0, 1, 2
)

// cluster is real nodes with a tariff and a fake Stripe.
type cluster struct {
	*testnode.Cluster
	t      *testing.T
	stripe *stripetest.Server
	ids    []string // of the founders
}

func found(t *testing.T, nodes int) *cluster {
	c := &cluster{t: t, stripe: stripetest.Start()}
	t.Cleanup(c.stripe.Close)
	c.Cluster = testnode.New(t, func(_ int, config *node.Config) { config.StripeKey, config.StripeURL = stripetest.Key, c.stripe.URL })
	for range nodes {
		c.Add()
	}
	testkit.Must(c.Client(nodes-1).Init(t.Context(), client.InitRequest{Partitions: partitions}))(t)
	c.AwaitHealthy()
	for i := range nodes {
		c.ids = append(c.ids, testkit.Must(c.Client(i).Cluster(t.Context()))(t).NodeID)
	}
	testkit.Must(c.Client().PutTariff(t.Context(), "default", fleet.Tariff()))(t)
	c.Configure(client.SettingsPatch{MatchIntervalMs: new(100)})
	return c
}

// awaitPlan waits until a node's plan is as wanted: nodes take a moment to start, and to be missed.
func (c *cluster) awaitPlan(i int, what string, wanted func(client.RecoveryPlan) bool, keep ...string) (plan client.RecoveryPlan) {
	c.t.Helper()
	defer func() {
		if c.t.Failed() {
			c.t.Logf("the last plan was %+v", plan)
		}
	}()
	api := c.Client(i)
	testkit.Await(c.t, what, func() bool {
		var err error
		plan, err = api.RecoveryPlan(c.t.Context(), keep...)
		return err == nil && wanted(plan)
	})
	return plan
}

func ready(plan client.RecoveryPlan) bool { return plan.ID != "" && len(plan.Electing) == 0 }

func blockedBy(words string) func(client.RecoveryPlan) bool {
	return func(plan client.RecoveryPlan) bool {
		return plan.ID == "" && len(plan.Obstacles) == 1 && strings.Contains(plan.Obstacles[0], words)
	}
}

func wantCode[T any](_ T, err error) func(*testing.T, string) {
	return func(t *testing.T, want string) {
		t.Helper()
		if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Code != want {
			t.Fatalf("got %v, want %s", err, want)
		}
	}
}

// request is by card. Each name has a place of its own, out of the others' reach.
func request(name string) client.TripRequest {
	at := client.Point{Lat: float64(name[0]-'a') + 0.5, Lng: 20}
	return client.TripRequest{
		RiderID: name, Pickup: at, Dropoff: client.Point{Lat: at.Lat, Lng: 20.01}, IdempotencyKey: name,
		Payment: &client.Card{Customer: "cus_" + name, PaymentMethod: "pm_card_visa"},
	}
}

// startRide leaves a trip in progress, with a rider and a driver of one name.
func startRide(t *testing.T, api *client.Client, name string) (id string) {
	t.Helper()
	booking, driver := request(name), client.DriverAction{DriverID: name}
	booking.IdempotencyKey = ""
	id = testkit.Must(testnode.RequestAgain(t.Context(), api, booking))(t).ID
	testkit.Must(testnode.AwaitOffer(t.Context(), api, id, name, booking.Pickup))(t)
	testkit.Must(api.Accept(t.Context(), id, driver))(t)
	testkit.Must(api.Start(t.Context(), id, driver))(t)
	return id
}

// finishRide bills the quote, which needs no trail.
func finishRide(t *testing.T, api *client.Client, id string) client.Trip {
	t.Helper()
	testkit.Must(api.ForceComplete(t.Context(), id, client.ForcedCompletion{Reason: "test"}))(t)
	return awaitPaid(t, api, id)
}

func awaitPaid(t *testing.T, api *client.Client, id string) (trip client.Trip) {
	t.Helper()
	testkit.Await(t, "the payment", func() bool {
		trip = testkit.Must(api.Trip(t.Context(), id))(t)
		return trip.Payment.Status == client.PaymentSucceeded
	})
	return trip
}

func allEvents(t *testing.T, api *client.Client) (events []client.Event, cursor string) {
	t.Helper()
	for {
		page := testkit.Must(api.Events(t.Context(), client.EventQuery{After: cursor, Limit: 1000}))(t)
		if events, cursor = append(events, page.Events...), page.Cursor; len(page.Events) == 0 {
			return events, cursor
		}
	}
}

// wantSound waits for health, and wants the replicas alike and nothing left to recover.
func (c *cluster) wantSound(i int, nodes int) {
	c.t.Helper()
	status, api := c.AwaitHealthy(), c.Client(i)
	if len(status.Nodes) != nodes {
		c.t.Errorf("the nodes are %+v", status.Nodes)
	}
	if check := testkit.Must(api.CheckReplicas(c.t.Context()))(c.t); !check.Same {
		c.t.Errorf("the replicas differ: %+v", check)
	}
	if again := testkit.Must(api.Recover(c.t.Context(), client.RecoveryRequest{Plan: "again"}))(c.t); !again.Plan.Idle() {
		c.t.Errorf("a second run did %+v", again)
	}
}

func sorted(ids ...string) []string { return slices.Sorted(slices.Values(ids)) }
