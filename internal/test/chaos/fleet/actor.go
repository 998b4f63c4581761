package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/test/audit"
)

// actor is one person, who makes one call at a time unless racing.
type actor struct {
	fleet *Fleet
	id    string
	town  client.Point
	// region is the only one that the actor calls, or "" for any.
	region string
	// steady is for one who does nothing out of turn, and inland for one who needs no other region.
	steady, inland bool
	// restless is for one who picks a new node for each call.
	restless  bool
	rand      *rand.Rand
	nodeIndex int
	keys      int
	// stop is where a driver reports from. Nil is anywhere in town.
	stop *client.Point
	// streams is for a driver who gets offers by stream.
	streams bool
	stream  *stream
}

func (a *actor) chance(p float64) bool { return a.rand.Float64() < p }

// pause waits for about d, and reports whether the fleet is still running.
func (a *actor) pause(ctx context.Context, d time.Duration) bool {
	return async.Sleep(ctx, d/2+time.Duration(a.rand.Int64N(int64(d))))
}

// randomPoint is a new point within a kilometre or two of the town's middle.
func (a *actor) randomPoint() client.Point {
	return client.Point{Lat: a.town.Lat + (a.rand.Float64()-0.5)/50, Lng: a.town.Lng + (a.rand.Float64()-0.5)/50}
}

func (a *actor) newKey() string {
	a.keys++
	return fmt.Sprintf("%s-%d", a.id, a.keys)
}

func (a *actor) switchNode() { a.nodeIndex = a.rand.IntN(1 << 16) }

// randomNode is one that the actor may call.
func (a *actor) randomNode() node {
	nodes := a.fleet.nodesOf(a.region)
	return nodes[a.rand.IntN(len(nodes))]
}

// do makes calls at the same time, each through another node. It returns the
// outcome of one that succeeded, or else of one with no verdict, or else a refusal.
func (a *actor) do(ctx context.Context, calls ...audit.Call) audit.Call {
	nodes, at := a.fleet.nodesOf(cmp.Or(calls[0].Region, a.region)), *cmp.Or(a.stop, new(a.randomPoint()))
	var racing sync.WaitGroup
	for i := range calls {
		calls[i].Inland = a.inland
		racing.Go(func() { calls[i] = a.fleet.send(ctx, nodes[(a.nodeIndex+i)%len(nodes)], calls[i], at) })
	}
	racing.Wait()
	if calls[0].Unknown() || a.restless || a.chance(0.1) {
		a.switchNode()
	}
	best := calls[0]
	for _, c := range calls[1:] {
		if c.Succeeded() || c.Unknown() && !best.Succeeded() {
			best = c
		}
	}
	if best.Succeeded() && best.By != "" && !a.steady {
		a.fleet.readEverywhere(ctx, best.TripID)
	}
	return best
}

// readEverywhere asks every node for a trip that has just changed, since a deposed
// leader has only a moment in which to give a stale answer. Nobody waits for these
// reads; callTimeout bounds how many are open.
func (f *Fleet) readEverywhere(ctx context.Context, tripID string) {
	for _, n := range *f.nodes.Load() {
		f.running.Go(func() { f.send(ctx, n, audit.Call{Op: audit.Read, TripID: tripID}, client.Point{}) })
	}
}

// retryUntilVerdict sends a write under one key, at times through two nodes at once, until
// it has a verdict.
func (a *actor) retryUntilVerdict(ctx context.Context, c audit.Call) audit.Call {
	if c.Key == "" {
		c.Key = a.newKey()
	}
	for {
		copies := []audit.Call{c}
		if a.chance(0.2) {
			copies = append(copies, c)
		}
		if outcome := a.do(ctx, copies...); !outcome.Unknown() || !a.pause(ctx, 100*time.Millisecond) {
			return outcome
		}
	}
}

// send makes one request, and records it.
func (f *Fleet) send(ctx context.Context, n node, c audit.Call, at client.Point) audit.Call {
	c.Node, c.Region, c.Invoked = n.url, n.region, f.Now()
	var err error
	switch c.Op {
	case audit.Heartbeat, audit.ReadDriver, audit.GoOffline, audit.GoOnline:
		c.Driver, err = answer(callDriver(ctx, n.api, c, at))
	case audit.Refund, audit.MarkPaid, audit.Settle:
		c.Posting, err = answer(callBooks(ctx, n.api, c))
	case audit.Tip:
		c.Posting, err = answer(n.api.Tip(ctx, c.TripID, client.Tip{Amount: c.Amount, Reason: c.Key, IdempotencyKey: c.Key}))
	case audit.WriteProfile, audit.Suspend, audit.Lift, audit.Revoke, audit.Appear, audit.Erase, audit.Pulse:
		err = f.callPeople(ctx, n, c, at)
		c.Done = err == nil
	default:
		c.Trip, err = answer(callTrip(ctx, n.api, c))
	}
	return f.finish(c, err)
}

// finish records a call that has just returned.
func (f *Fleet) finish(c audit.Call, err error) audit.Call {
	c.Returned = f.Now()
	if problem, refused := errors.AsType[*client.Problem](err); refused {
		c.Problem = problem
	} else if err != nil {
		c.Error = err.Error()
	}
	f.record(c)
	return c
}

func answer[T any](reply T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return &reply, nil
}

func callDriver(ctx context.Context, api *client.Client, c audit.Call, at client.Point) (client.Driver, error) {
	switch c.Op {
	case audit.Heartbeat:
		return api.Heartbeat(ctx, c.DriverID, client.Fix{Lat: at.Lat, Lng: at.Lng})
	case audit.GoOffline:
		return api.UpdateDriver(ctx, c.DriverID, client.DriverUpdate{Status: client.DriverOffline, IdempotencyKey: c.Key})
	case audit.GoOnline:
		return api.UpdateDriver(ctx, c.DriverID, client.DriverUpdate{Status: client.DriverAvailable, IdempotencyKey: c.Key})
	default:
		return api.Driver(ctx, c.DriverID)
	}
}

func callTrip(ctx context.Context, api *client.Client, c audit.Call) (client.Trip, error) {
	action := client.DriverAction{DriverID: c.DriverID, OfferID: c.OfferID, IdempotencyKey: c.Key}
	switch c.Op {
	case audit.Request:
		request := *c.Request
		request.IdempotencyKey = c.Key
		return api.RequestTrip(ctx, request)
	case audit.Accept:
		return api.Accept(ctx, c.TripID, action)
	case audit.Decline:
		return api.Decline(ctx, c.TripID, action)
	case audit.Arrive:
		return api.Arrive(ctx, c.TripID, action)
	case audit.Start:
		return api.Start(ctx, c.TripID, action)
	case audit.Complete:
		return api.Complete(ctx, c.TripID, action)
	case audit.Cancel:
		return api.Cancel(ctx, c.TripID, client.Cancellation{By: c.By, DriverID: c.DriverID, Reason: c.Reason, IdempotencyKey: c.Key})
	case audit.Edit, audit.Visit:
		return callEdit(ctx, api, c)
	case audit.Assign, audit.Hail:
		return callAssign(ctx, api, c)
	case audit.SetExtra:
		return api.SetExtra(ctx, c.TripID, audit.Tolls, client.ExtraAmount{DriverID: c.DriverID, Amount: c.Amount, IdempotencyKey: c.Key})
	case audit.Decide:
		decision := client.FareDecision{Decision: client.WaiveFare, Amount: c.Amount, Reason: c.Key, IdempotencyKey: c.Key}
		if c.Amount > 0 {
			decision.Decision = client.ChargeFare
		}
		return api.ReviewFare(ctx, c.TripID, decision)
	case audit.Fail:
		return api.Fail(ctx, c.TripID, client.Failure{DriverID: c.DriverID, Reason: c.Reason, IdempotencyKey: c.Key})
	default:
		return api.Trip(ctx, c.TripID)
	}
}
