// Package replay drives simulated riders and cars against a live cluster,
// through the HTTP API alone.
//
// One goroutine owns the whole simulation. Calls to the cluster run beside it,
// and each hands back a function that applies its outcome.
//
// There are two clocks. The simulated one runs Speed times faster than the
// wall clock, and skips idle time. The cluster runs on the wall clock, so
// a second that it takes is charged to a car as one second, not as Speed of
// them: see run.departure.
package replay

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/tool/motion"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

const (
	tick         = 20 * time.Millisecond
	reachTimeout = 5 * time.Second
	// visibleAfter is how long a position takes to reach every copy.
	visibleAfter = 100 * time.Millisecond
	// maxCalls bounds the trip calls on the wire. While that many are open the
	// clock stops at the next request, so a slow cluster slows the replay.
	maxCalls = 128
	// quietGap is the pause between requests, in simulated time, above which
	// cars that are only driving are moved on to their next stop.
	quietGap = time.Minute
	// settleTime is how long the cluster gets to pair a waiting rider with an
	// idle car before the clock jumps regardless. It covers a change of leader.
	settleTime = 3 * time.Second
	never      = time.Duration(math.MaxInt64)
)

// Config describes a simulation.
type Config struct {
	// Requests come in time order, and may be endless.
	Requests iter.Seq[tripfile.Trip]
	// Starts has one point for each car.
	Starts []geo.Point
	Pace
	// Observe, if set, hears of each step of each trip. It must not block.
	Observe func(Event)
}

// Pace is how fast time, cars and riders' patience run.
type Pace struct {
	Speed    float64       // simulated seconds in a second
	SpeedKmh float64       // of the cars, where there is no road
	Roads    *roads.Map    // may be nil
	MaxWait  time.Duration // a rider who has no driver by then gives up
}

// Event is a step of a trip that the simulation asked for or serves.
type Event struct {
	Status          client.TripStatus // searching, accepted, in_progress, or how it ended
	TripID          string
	Row             int           // of its request; 0 if someone else asked for the trip
	Car             int           // from 1; 0 if there is none
	Wait            time.Duration // from request to pickup, once picked up
	Pickup, Dropoff geo.Point
	Progress        Summary
}

// Summary counts the simulation's own requests. Once it has ended, each of
// them is completed, unmatched or cancelled, unless an error lost it.
type Summary struct {
	Requested int `json:"requested"`
	Completed int `json:"completed"`
	Unmatched int `json:"unmatched"`
	// Cancelled trips were ended by an interrupt, or by another client.
	Cancelled  int     `json:"cancelled"`
	Errors     int     `json:"errors"`
	FirstError string  `json:"first_error,omitempty"`
	MeanWaitS  float64 `json:"mean_wait_s"` // simulated, from request to pickup
	ElapsedS   float64 `json:"elapsed_s"`   // wall time
}

func (p Pace) ground() motion.Ground { return motion.Ground{Roads: p.Roads, SpeedKmh: p.SpeedKmh} }

func (p Pace) check() error {
	switch {
	case !(p.Speed >= 0.001 && p.Speed <= 1e6):
		return fmt.Errorf("--speed must be from 0.001 to 1000000, not %v", p.Speed)
	case !(p.SpeedKmh >= 0.1 && p.SpeedKmh <= 1e6):
		return fmt.Errorf("--speed-kmh must be from 0.1 to 1000000, not %v", p.SpeedKmh)
	case p.MaxWait <= 0 || p.MaxWait > 1000*time.Hour:
		return fmt.Errorf("--max-wait must be above 0 and at most 1000h, not %v", p.MaxWait)
	}
	return nil
}

type run struct {
	Config
	client *client.Client
	id     string // makes this run's drivers and riders its own

	// calls outlives an interrupt: a request cut short would leave a trip
	// whose id nobody knows.
	calls          context.Context
	outcomes       chan func()
	tripCalls      lane
	heartbeatCalls lane

	now         time.Duration // simulated
	tickedAt    time.Time
	changedAt   time.Time // when a rider or a free car last appeared
	lastRound   time.Time
	next        tripfile.Trip // At is never once the requests are used up
	nextRequest func() (tripfile.Trip, bool)

	cars         []*car
	carsByID     map[string]*car
	riders       map[string]*rider // those with an open trip, by rider id
	ridersByTrip map[string]*rider
	jobs         map[string]*job // by trip id

	summary Summary
	waits   int   // how many are in the mean
	fatal   error // why the run cannot go on
	closing bool
}

// lane bounds a kind of call. Calls beyond its slots queue, at most one for
// each car and rider.
type lane struct {
	slots chan struct{}
	open  int
}

// Run plays the requests until every trip has ended or ctx ends. Either way it
// leaves no open trip behind and takes its drivers off shift. A call that
// fails is counted in the Summary; the error says why the run stopped early.
func Run(ctx context.Context, c *client.Client, config Config) (Summary, error) {
	if err := config.check(); err != nil {
		return Summary{}, err
	}
	reach, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if err := c.Ready(reach); err != nil {
		return Summary{}, fmt.Errorf("the cluster is not ready: %w", err)
	}

	calls, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	nextRequest, stop := iter.Pull(config.Requests)
	defer stop()
	r := &run{
		Config: config, client: c, id: strings.ToLower(rand.Text()[:8]),
		calls: calls, outcomes: make(chan func(), maxCalls), nextRequest: nextRequest,
		tripCalls:      lane{slots: make(chan struct{}, maxCalls)},
		heartbeatCalls: lane{slots: make(chan struct{}, maxHeartbeatCalls)},
		carsByID:       map[string]*car{}, jobs: map[string]*job{},
		riders: map[string]*rider{}, ridersByTrip: map[string]*rider{},
	}
	began := time.Now()
	err := r.play(ctx)
	r.summary.ElapsedS = time.Since(began).Seconds()
	r.close(abort)
	return r.summary, err
}

func (r *run) play(ctx context.Context) error {
	r.placeCars()
	r.pullRequest()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	placedAt := time.Now()
	for r.fatal == nil && (r.next.At != never || len(r.riders) > 0) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case apply := <-r.outcomes:
			apply()
		case <-ticker.C:
			switch started := !r.tickedAt.IsZero(); {
			case started || r.heartbeatCalls.open == 0 && time.Since(placedAt) > visibleAfter:
				r.step(time.Now())
			case r.heartbeatCalls.open > 0:
				placedAt = time.Now()
			}
		}
	}
	return r.fatal
}

func (r *run) step(wall time.Time) {
	if !r.tickedAt.IsZero() {
		// The cap keeps a suspended process from waking up hours later in the file.
		r.now += time.Duration(float64(min(wall.Sub(r.tickedAt), time.Second)) * r.Speed)
	}
	r.tickedAt = wall
	r.skipQuiet(wall)
	for r.next.At <= r.now {
		if r.tripCalls.open >= maxCalls {
			r.now = r.next.At
			break
		}
		r.request(r.next)
		r.pullRequest()
	}
	r.checkRiders(wall)
	r.reportDueCars(wall)
}

func (r *run) pullRequest() {
	var ok bool
	if r.next, ok = r.nextRequest(); !ok {
		r.next.At = never
	}
}

// skipQuiet moves the clock to the next event if the cluster has nothing to do
// until then.
func (r *run) skipQuiet(wall time.Time) {
	if r.tripCalls.open > 0 || len(r.riders) > 0 && r.next.At-r.now < quietGap {
		return
	}
	event, anyIdle := r.next.At, false
	for _, c := range r.cars {
		if len(c.plan) > 0 {
			event = min(event, c.ArrivesAt)
		} else {
			anyIdle = true
		}
	}
	for _, rider := range r.riders {
		if r.isWaiting(rider) {
			if anyIdle && wall.Sub(r.changedAt) < settleTime {
				return
			}
			event = min(event, r.deadline(rider))
		}
	}
	if event != never {
		r.now = max(r.now, event)
	}
}

// call runs work on its own goroutine, and then passes the outcome to apply on the loop.
func call[T any](r *run, l *lane, work func(context.Context) (T, error), apply func(T, error)) {
	l.open++
	ctx := r.calls
	go func() {
		l.slots <- struct{}{}
		reply, err := work(ctx)
		<-l.slots
		r.outcomes <- func() {
			l.open--
			apply(reply, err)
		}
	}()
}

func (r *run) countError(doing string, err error) {
	if r.summary.Errors++; r.summary.Errors == 1 {
		r.summary.FirstError = fmt.Sprintf("%s: %v", doing, err)
	}
}

func (r *run) emit(event Event) {
	if r.Observe != nil {
		event.Progress = r.summary
		r.Observe(event)
	}
}
