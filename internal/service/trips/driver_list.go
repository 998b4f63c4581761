package trips

import (
	"context"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
)

// reportingRequest asks a node for the drivers with a position, in those of the homes that it leads.
type reportingRequest struct {
	Homes []bool `cbor:"1,keyasint"` // by partition
	After string `cbor:"2,keyasint,omitempty"`
	Limit int    `cbor:"3,keyasint"`
}

type reportingReply struct {
	Homes []bool                `cbor:"1,keyasint"` // those that it answers for
	IDs   partition.Run[string] `cbor:"2,keyasint"`
}

// Drivers lists this region's drivers whose ids come after the given one. Only their ID and Record
// are set, and the latter is nil for one who has only sent heartbeats.
func (s *Service) Drivers(ctx context.Context, after string, limit int) (none partition.Run[positions.Driver], _ error) {
	if err := s.config.Machines.Require(dispatch.Version2, "listing drivers"); err != nil {
		return none, err
	}
	stored, err := partition.AskAll(ctx, s.config.Machines, s.drivers.Call, runRequest{After: after, Limit: s.share(limit)})
	if err != nil {
		return none, err
	}
	var runs []partition.Run[positions.Driver]
	for _, records := range stored {
		run := partition.Run[positions.Driver]{Last: records.Last}
		for _, d := range records.Items {
			run.Items = append(run.Items, positions.Driver{ID: d.ID, Record: d})
		}
		runs = append(runs, run)
	}

	// A node reads all of its positions to answer, so it is asked once and not for each partition.
	request := reportingRequest{Homes: slices.Repeat([]bool{true}, len(stored)), After: after, Limit: limit}
	for home := range request.Homes {
		if !request.Homes[home] {
			continue
		}
		reply, err := s.reporting.Call(ctx, home, request)
		if err != nil {
			return none, err
		}
		for p, answered := range reply.Homes {
			request.Homes[p] = request.Homes[p] && !answered
		}
		run := partition.Run[positions.Driver]{Last: reply.IDs.Last}
		for _, id := range reply.IDs.Items {
			run.Items = append(run.Items, positions.Driver{ID: id})
		}
		runs = append(runs, run)
	}
	all := partition.MergeRuns(runs, limit, func(d positions.Driver) string { return d.ID })
	all.Items = slices.DeleteFunc(all.Items, func(d positions.Driver) bool {
		return d.Record != nil && d.Record.Residence != nil && d.Record.Residence.Region != s.config.Region() && len(d.Record.Holds) == 0
	})
	return all, nil
}

func (s *Service) serveReporting(_ context.Context, l leader, r reportingRequest) (reportingReply, error) {
	reply := reportingReply{Homes: make([]bool, len(r.Homes))}
	for p, wanted := range r.Homes {
		reply.Homes[p] = wanted && (p == l.id || l.host.Leads(p))
	}
	ids := &reply.IDs
	trim := func() {
		*ids = partition.MergeRuns([]partition.Run[string]{*ids}, r.Limit, func(id string) string { return id })
	}
	s.config.EachDriver(reply.Homes, func(_ int, id string, _ geo.Point) {
		if id > r.After && (ids.Last == "" || id < ids.Last) {
			if ids.Items = append(ids.Items, id); len(ids.Items) > 2*r.Limit {
				trim()
			}
		}
	})
	trim()
	return reply, nil
}
