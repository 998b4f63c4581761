package api

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/fixjson"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/edge/socket"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/notify"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/ring"
)

// rereadAfter is how soon the stream of a silent driver shows what time alone changes, such as an expired position.
const rereadAfter = 10 * time.Second

// driverStream takes a driver's fixes one at a time. Those of an idle driver, who
// has nothing to be told, join other streams' in a batch. Any other is an
// ordinary heartbeat, made by Refresh, so that states are sent in the order read.
type driverStream struct {
	handler
	id      string
	out     sender
	changes *notify.Subscription

	fix     positions.Fix  // the one being stored
	storing sync.WaitGroup // counts it
	report  atomic.Bool    // it is for Refresh

	// These are of the driver as last read.
	idle, onTrip atomic.Bool
	rereadAtMs   atomic.Int64 // 0 if there is no position
}

func (h handler) openDriverStream(ctx context.Context, in *driverInput) (rest.Stream, error) {
	if err := h.residentDriver(ctx, in.ID, false); err != nil {
		return nil, err
	}
	driver, err := h.readDriver(ctx, in.ID)
	s := &driverStream{handler: h, id: in.ID}
	s.onTrip.Store(driver.Record.UnderWay()) // a fix may come before the first Refresh
	return s, err
}

func (s *driverStream) Start(c *socket.Conn) {
	s.out.conn = c
	s.changes = s.Notify.Subscribe(ring.Partition(s.id, s.Router.Partitions()), notify.Topic{Kind: notify.Driver, ID: s.id}, c.Wake)
}

func (s *driverStream) Stop() { s.changes.Cancel() }

func (s *driverStream) Settle() { s.storing.Wait() }

func (s *driverStream) Receive(message []byte) error {
	s.Settle()
	fix, refusal := fixjson.Decode(s.id, message)
	if refusal != nil {
		return refusal
	}
	now := time.Now()
	switch verdict := s.server.Gate.Enter(admission.Position, s.caller, now); {
	case verdict == admission.Overloaded && !s.onTrip.Load():
		return nil // the next fix replaces it, and reconnecting would add to the load
	case verdict != admission.Admitted:
		return rest.Refusal(verdict)
	}
	s.fix = fix
	s.storing.Add(1)
	if s.idle.Load() && s.rideOnly() == nil {
		s.rereadAtMs.Store(now.Add(rereadAfter).UnixMilli())
		s.Tracker.ReportSoon(fix, s)
	} else {
		s.Reported(false)
	}
	return nil
}

// Reported implements positions.Reporter.
func (s *driverStream) Reported(done bool) {
	if done {
		s.settled()
		return
	}
	s.report.Store(true)
	s.out.conn.Wake()
}

func (s *driverStream) settled() {
	s.server.Gate.Leave(admission.Position, s.caller)
	s.storing.Done()
}

func (s *driverStream) read(ctx context.Context) (positions.Driver, error) {
	if !s.report.Swap(false) {
		return s.readDriver(ctx, s.id)
	}
	defer s.settled()
	driver, err := s.reportFix(ctx, s.fix)
	s.out.conn.Fail(err) // before a pong could acknowledge the fix
	return driver, err
}

func (s *driverStream) Refresh(ctx context.Context) error {
	driver, err := s.read(ctx)
	if err != nil {
		return err
	}
	s.out.unsure.Store(driver.Unsure)
	shown := s.showQueuedDriver(ctx, driver)
	s.onTrip.Store(len(shown.Stops) > 0)
	s.idle.Store(shown.Location != nil && shown.Offer == nil && len(shown.Stops) == 0 &&
		shown.Status != client.DriverPaused && shown.MoveTo == nil && driver.Record.Queued().AirportID == "")

	// A phone knows where it is, so a move alone is no change.
	essence := shown
	if shown.Location == nil && shown.Status != client.DriverAvailable {
		s.rereadAtMs.Store(0)
	} else {
		s.rereadAtMs.Store(time.Now().Add(rereadAfter).UnixMilli())
	}
	if shown.Location != nil {
		essence.Location = &client.Fix{}
	}
	return send(&s.out, &shown, &essence)
}

func (s *driverStream) Check(now time.Time) error {
	if !s.onTrip.Load() && s.rideOnly() != nil {
		s.out.conn.Wake()
	}
	if at := s.rereadAtMs.Load(); at != 0 && now.UnixMilli() >= at && s.rereadAtMs.CompareAndSwap(at, 0) {
		s.out.conn.Wake()
	}
	s.out.readAgainIfUnsure()
	return s.server.readiness.check(s.server.Cluster, now)
}
