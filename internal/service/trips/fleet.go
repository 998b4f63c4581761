package trips

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// importPartition commits every import, so that all homes get them in one order.
	importPartition = 0
	// maxImportBytes keeps an import within one Raft command.
	maxImportBytes = 4 << 20
)

// fleetRoutes delete, import and list.
type fleetRoutes struct {
	unregister *forward.Route[dispatch.Unregister, dispatch.Result]
	importAll  *forward.Route[dispatch.Import, dispatch.Result]
	imported   *forward.Route[struct{}, bool]
	vehicles   *forward.Route[runRequest, partition.Run[*dispatch.Registration]]
	drivers    *forward.Route[runRequest, partition.Run[*dispatch.Driver]]
	reporting  *forward.Route[reportingRequest, reportingReply]
}

type runRequest struct {
	After  string                  `cbor:"1,keyasint,omitempty"`
	Limit  int                     `cbor:"2,keyasint"`
	Filter partition.VehicleFilter `cbor:"3,keyasint,omitzero"`
}

func (s *Service) addFleetRoutes() {
	s.unregister = route(s, "trips.unregister", func(ctx context.Context, home leader, c dispatch.Unregister) (dispatch.Result, error) {
		return home.propose(ctx, dispatch.Command{Unregister: &c})
	})
	s.importAll = route(s, "trips.import", func(ctx context.Context, l leader, c dispatch.Import) (dispatch.Result, error) {
		return l.propose(ctx, dispatch.Command{Import: &c})
	})
	s.imported = route(s, "trips.imported", afterBarrier(func(_ context.Context, l leader, _ struct{}) (bool, error) {
		everywhere := make([]int, s.config.Machines.Partitions())
		for p := range everywhere {
			everywhere[p] = p
		}
		return l.AwaitDelivery(l.waitCtx, everywhere...), nil
	}))
	s.vehicles = route(s, "trips.vehicles", lookup(func(l leader, r runRequest) (partition.Run[*dispatch.Registration], error) {
		return l.Vehicles(r.Filter, r.After, r.Limit)
	}))
	s.drivers = route(s, "trips.drivers", lookup(func(l leader, r runRequest) (partition.Run[*dispatch.Driver], error) {
		return l.Drivers(r.After, r.Limit)
	}))
	s.reporting = route(s, "trips.reporting", s.serveReporting)
}

// DeleteVehicle removes a vehicle that no driver has. The key is the client's optional Idempotency-Key.
func (s *Service) DeleteVehicle(ctx context.Context, id, key string) error {
	if err := cmp.Or(checkID("vehicle id", id), checkKey(key), s.config.Machines.Require(dispatch.Version2, "deleting a vehicle")); err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		result, err := s.unregister.Call(ctx, s.home(id), dispatch.Unregister{VehicleID: id, Token: partition.TokenFor(key, "delete"), Call: randomToken()})
		switch {
		case err != nil || result.Refusal == nil:
			return err
		case result.Refusal.Code == dispatch.VehicleNotFound:
			return fault.New(fault.NotFound, string(result.Refusal.Code), "%s", result.Refusal.Detail)
		case tries == maxClaims || !s.handedOver(ctx, id):
			return refused(result.Refusal)
		}
	}
}

// ImportVehicles makes or replaces all of the vehicles, or none. With no error the import
// is durable; it is pending if some vehicle's home had not heard of it when ctx ended.
func (s *Service) ImportVehicles(ctx context.Context, vehicles []dispatch.Vehicle, key string) (pending bool, err error) {
	if err := cmp.Or(checkKey(key), s.config.Machines.Require(dispatch.Version2, "importing vehicles")); err != nil {
		return false, err
	}
	c, seen := dispatch.Import{Vehicles: make([]dispatch.Vehicle, len(vehicles))}, map[string]int{}
	for i, v := range vehicles {
		if err := CheckVehicle(v); err != nil {
			return false, fault.InvalidField("vehicles[%d]: %v", i, err)
		}
		if first, repeated := seen[v.ID]; repeated {
			return false, fault.InvalidField("vehicles[%d] has the id of vehicles[%d], %q", i, first, v.ID)
		}
		c.Vehicles[i], seen[v.ID] = withSortedTags(v), i
	}
	encoded := wire.Marshal(c.Vehicles)
	if len(encoded) > maxImportBytes {
		return false, fault.InvalidField("the vehicles must come to at most %d MiB together", maxImportBytes>>20)
	}
	c.Token = partition.TokenFor(key, fmt.Sprint("import ", xxhash.Sum64(encoded)))
	if _, err := s.importAll.Call(ctx, importPartition, c); err != nil {
		return false, err
	}
	for delivered := false; !delivered; {
		if delivered, err = s.imported.Call(ctx, importPartition, struct{}{}); err != nil || !delivered && ctx.Err() != nil {
			return true, nil //nolint:nilerr // the import is committed, whatever kept its end from being seen
		}
	}
	return false, nil
}

// Vehicles lists the matching vehicles whose ids come after the given one.
func (s *Service) Vehicles(ctx context.Context, filter partition.VehicleFilter, after string, limit int) (none partition.Run[*dispatch.Registration], _ error) {
	if err := cmp.Or(checkText("search", filter.Search, MaxIDBytes), s.config.Machines.Require(dispatch.Version2, "listing vehicles")); err != nil {
		return none, err
	}
	runs, err := partition.AskAll(ctx, s.config.Machines, s.vehicles.Call, runRequest{After: after, Limit: s.share(limit), Filter: filter})
	return partition.MergeRuns(runs, limit, func(r *dispatch.Registration) string { return r.ID }), err
}

// share is how much of a page to ask one partition for. Ids are spread evenly, so it is nearly always enough.
func (s *Service) share(limit int) int { return min(limit, 16+2*limit/s.config.Machines.Partitions()) }
