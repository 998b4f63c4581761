package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/edge/api/fixjson"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/ring"
)

const heartbeatPath, batchPath = "/v1/drivers/{id}/location", "/v1/locations"

// maxBatchBytes holds a full batch with the longest ids, indented.
const maxBatchBytes = 8 << 20

type heartbeatInput struct {
	ID      string `path:"id" doc:"The driver's id."`
	RawBody []byte `contentType:"application/json"`
}

type heartbeatOutput struct {
	Forwarded string `header:"Hailring-Forwarded" doc:"Present if another node leads the driver's home. It is the number of partitions."`
	Body      *client.Driver
}

type batchInput struct {
	Scope
	RawBody []byte `contentType:"application/json"`
}

var errTooManyDrivers = problem.New(http.StatusServiceUnavailable, positions.ErrTooManyDrivers.Code, positions.ErrTooManyDrivers.Detail)

var errHomeUnreachable = problem.New(http.StatusServiceUnavailable, "unavailable",
	"the driver's nodes could not be reached; the fix is safe to send again")

func (s *server) addHeartbeatRoutes() {
	addRaw(s, rest.Route{Pattern: "POST " + heartbeatPath, ID: "heartbeat", Allow: rest.Drivers, Tag: "Drivers", RawBody: true,
		Class: rest.Always(admission.Position), Summary: "Report a driver's position, and get the offer and stops"}, handler.heartbeatWithHeader)
	add(s, rest.Route{Pattern: "POST " + batchPath, ID: "heartbeats", Allow: rest.Backends, Tag: "Drivers", RawBody: true, MaxBody: maxBatchBytes,
		Class: rest.Always(admission.Batch), Summary: "Report many positions; a bad one is rejected alone"}, handler.heartbeats)
	paths := s.OpenAPI().Paths
	paths[heartbeatPath].Post.RequestBody.Content = rest.JSONContent[client.Fix](s.Server)
	paths[batchPath].Post.RequestBody.Content = rest.JSONContent[client.Batch](s.Server)
}

func (h handler) heartbeat(ctx context.Context, in *heartbeatInput) (*client.Driver, error) {
	if err := h.ownDriver(in.ID); err != nil {
		return nil, err
	}
	fix, refusal := fixjson.Decode(in.ID, in.RawBody)
	if refusal != nil {
		return nil, refusal
	}
	driver, err := h.reportFix(ctx, fix)
	if err != nil {
		return nil, err
	}
	return new(h.showQueuedDriver(ctx, driver)), nil
}

// reportFix also claims a driver whom no region has heard of, and fails for one whom another serves.
func (h handler) reportFix(ctx context.Context, fix positions.Fix) (positions.Driver, error) {
	if h.rideOnly() != nil { // a refused fix must leave no trace
		if _, err := h.readDriver(ctx, fix.DriverID); err != nil {
			return positions.Driver{}, err
		}
	}
	driver, err := h.Tracker.Report(ctx, fix)
	if err != nil || !driver.Record.IsVisitor() {
		return driver, err
	}
	if err := h.Regions.CheckDriver(ctx, fix.DriverID, true); err != nil {
		return positions.Driver{}, err
	}
	return h.Tracker.Driver(ctx, fix.DriverID)
}

// readDriver stores and claims nothing. It fails for a driver whom another region serves, or if checkRiding does.
func (h handler) readDriver(ctx context.Context, id string) (positions.Driver, error) {
	driver, err := h.Tracker.Driver(ctx, id)
	if err == nil && driver.Record.IsVisitor() {
		err = h.Regions.CheckDriver(ctx, id, false)
	}
	if err == nil {
		err = h.checkRiding(ctx, driver.Record)
	}
	return driver, err
}

func (h handler) heartbeatWithHeader(ctx context.Context, in *heartbeatInput) (*heartbeatOutput, error) {
	driver, err := h.heartbeat(ctx, in)
	return &heartbeatOutput{h.forwarded(in.ID), driver}, err
}

// forwarded is the value of a heartbeat's client.ForwardedHeader, or "".
func (s *Services) forwarded(driverID string) string {
	if partitions := s.Router.Partitions(); s.Router.Leader(ring.Partition(driverID, partitions)) != s.Router.Self() {
		return strconv.Itoa(partitions)
	}
	return ""
}

func (h handler) heartbeats(ctx context.Context, in *batchInput) (*client.BatchResult, error) {
	var batch fixjson.Batch
	var refusal *problem.Problem
	if !h.server.Gate.Decode(ctx, func() { batch, refusal = fixjson.DecodeBatch(in.RawBody) }) {
		return nil, rest.ErrOverloaded
	}
	if refusal != nil {
		return nil, refusal
	}
	if len(batch.Fixes) == 0 {
		return &client.BatchResult{Rejected: batch.Rejected}, nil
	}
	drivers, failed := h.Tracker.ReportBatch(ctx, batch.Fixes)
	if len(failed) == len(batch.Fixes) {
		return nil, cmp.Or(h.Tracker.CheckClock(), error(errHomeUnreachable))
	}
	refused := refusedFixes(batch.Fixes, drivers, failed)
	var visitors []string
	for _, d := range drivers {
		if d.Record.IsVisitor() {
			visitors = append(visitors, d.ID)
		}
	}
	result := h.showBatch(ctx, slices.DeleteFunc(drivers, func(d positions.Driver) bool { return d.Refused || d.Record.IsVisitor() }))
	failures := []fixjson.Failure{{Fixes: failed, Cause: errHomeUnreachable}, {Fixes: refused, Cause: errTooManyDrivers}}
	if visitors != nil {
		failures = append(failures, h.relayVisitors(ctx, in.Scope, batch.Fixes, visitors, &result)...)
	}
	result.Rejected = batch.Rejections(failures...)
	result.Accepted = len(batch.Fixes) + len(batch.Rejected) - len(result.Rejected)
	return &result, nil
}

// refusedFixes gives the indexes of the fixes of refused drivers, besides those that have failed.
func refusedFixes(fixes []positions.Fix, drivers []positions.Driver, failed []int) (indexes []int) {
	refused := map[string]bool{}
	for _, d := range drivers {
		if d.Refused {
			refused[d.ID] = true
		}
	}
	for i := 0; len(refused) > 0 && i < len(fixes); i++ {
		if _, hasFailed := slices.BinarySearch(failed, i); refused[fixes[i].DriverID] && !hasFailed {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// showBatch lists those of a batch's drivers who are busy or paused, queued at an airport, or needed elsewhere.
func (h handler) showBatch(ctx context.Context, drivers []positions.Driver) (result client.BatchResult) {
	records := make([]*dispatch.Driver, len(drivers))
	for i, d := range drivers {
		records[i] = d.Record
		if d.MoveTo != nil {
			result.Moves = append(result.Moves, client.Move{DriverID: d.ID, Point: showPoint(*d.MoveTo)})
		}
	}
	for i, standing := range h.Airports.Standings(ctx, records...) {
		place := showStanding(standing)
		if place != nil {
			result.Queues = append(result.Queues, client.DriverQueuePlace{DriverID: drivers[i].ID, QueuePlace: *place})
		}
		if drivers[i].Paused || len(records[i].Holds) > 0 {
			shown := h.showDriver(drivers[i])
			shown.Queue = place
			result.Drivers = append(result.Drivers, shown)
		}
	}
	return result
}
