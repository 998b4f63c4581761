package people

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/state/partition"
)

// FreeVehicles ends the shifts of those who have had a vehicle, no trip and no heartbeat for
// vehicle_idle_s, at the homes that this node leads, until ctx ends. Silence counts only while
// this leader has listened, so a restart or a jump of the clock frees a vehicle late, and never early.
// A driver who has left for another region is that region's to judge.
func (s *Service) FreeVehicles(ctx context.Context) {
	var heard map[string]int64 // by driver, since positions expire
	for looked := time.Now(); async.Sleep(ctx, time.Second); {
		values := s.config.Settings()
		if time.Since(looked) < settings.Seconds(min(values.PositionTTLS, values.VehicleIdleS)/3) || s.require() != nil {
			continue
		}
		looked = time.Now()
		now, limitMs, still := s.now(), settings.Seconds(values.VehicleIdleS).Milliseconds(), make(map[string]int64, len(heard))
		idle := map[string]int{}
		s.eachLed(func(p int, m *partition.Machine) {
			for _, id := range m.DriversInVehicles() {
				at := heard[id]
				// A suspended driver's app may go on sending heartbeats, which are refused.
				if last, ok := s.config.Tracker.LastHeartbeat(id); ok && !s.Suspended(dispatch.ByDriver, id) {
					at = max(at, last.HeardMs)
				}
				if still[id] = min(at, now); s.config.Tracker.SilentMs(p, still[id]) >= limitMs && !s.config.Machines.Driver(p, id).IsVisitor() {
					idle[id] = p
				}
			}
		})
		heard = still
		// What is not done in time waits for the next look, which must come before positions expire.
		ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
		for id, p := range idle {
			if ctx.Err() == nil {
				s.vacate(ctx, p, id, limitMs)
			}
		}
		cancel()
	}
}

// vacate counts a shift's start and a trip's end as signs of life too.
func (s *Service) vacate(ctx context.Context, home int, driverID string, limitMs int64) {
	m, err := s.config.Machines.Machine(home)
	if err != nil {
		return
	}
	d, err := m.Driver(driverID)
	if now := s.now(); err != nil || d == nil || len(d.Holds) > 0 || now-d.ChangedAt < limitMs && !dispatch.Ahead(d.ChangedAt, now) {
		return
	}
	result, err := s.propose(ctx, home, dispatch.PeopleCommand{Vacate: &dispatch.Vacate{DriverID: driverID, ChangedAt: d.ChangedAt}})
	if err == nil && result.Refusal == nil {
		s.counts.vehiclesFreed.Add(1)
	}
}
