package trail

import (
	"cmp"
	"context"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

const (
	// A history keeps a point for each historyStepMs or historyStepM, for at least historyMs.
	historyStepM  = 150
	historyStepMs = 8000
	historyMs     = 30 * 60_000
	// When room is short, a car that stays within standM keeps a point for each standStepMs.
	standM, standStepMs = 50, 50_000
	// maxHistory leaves room for late fixes besides.
	maxHistory = 512
	// setBackMs is more lag than a slow network explains.
	setBackMs = 60_000
)

// Approach is what a driver's home knows of a driver who has a trip.
type Approach struct {
	// Fixes are those since the driver took the oldest trip still held, thinned, in
	// order and on the cluster's clock. They cover at least the last 30 minutes of
	// that, and include the last known fix, however old. A parked phone that repeats
	// a fix is there at each arrival. Vague fixes keep their AccuracyM.
	Fixes []fare.Fix `cbor:"1,keyasint,omitempty"`
	// SilentMs is how long no heartbeat has arrived, counting only time in which
	// this home could have heard one.
	SilentMs int64 `cbor:"2,keyasint,omitempty"`
	// ClockOffsetMs is added to the phone's time to get the cluster's. It is 0 if unknown.
	ClockOffsetMs int64 `cbor:"3,keyasint,omitempty"`
}

// Approach asks the leader of a driver's home, which answers from memory: a new
// leader has only the last position. It needs dispatch.Version2.
func (s *Service) Approach(ctx context.Context, driverID string) (Approach, error) {
	return s.approach.Call(ctx, s.home(driverID), driverID)
}

func (s *Service) serveApproach(ctx context.Context, home int, driverID string) (Approach, error) {
	// A leader that is cut off hears nothing, and must not call that silence.
	if err := s.config.Host.Barrier(ctx, home); err != nil {
		return Approach{}, err
	}
	var a Approach
	points := s.history(s.config.Machines.Driver(home, driverID))
	if tracker := s.config.Tracker; tracker != nil {
		var heardMs int64
		for _, p := range points {
			heardMs = max(heardMs, p.heardAt())
		}
		// Another replica may have taken the last heartbeat.
		if last, ok := tracker.LastHeartbeat(driverID); ok {
			if a.ClockOffsetMs = last.OffsetMs; last.HeardMs > heardMs {
				points, heardMs = append(points, pointOf(last.Fix)), last.HeardMs
			}
		}
		a.SilentMs = tracker.SilentMs(home, heardMs)
	}

	all, offsetMs, known := date(points)
	// A thinned history is slower than the tracker to show that the clock has been set back.
	if known && (a.ClockOffsetMs == 0 || a.ClockOffsetMs-offsetMs < setBackMs) {
		a.ClockOffsetMs = offsetMs
	}
	for _, p := range all {
		if p.repeat {
			p.at = p.heardAt()
		}
		a.Fixes = append(a.Fixes, p.fix(p.at))
	}
	slices.SortStableFunc(a.Fixes, func(a, b fare.Fix) int { return cmp.Compare(a.At, b.At) })
	a.Fixes = slices.Compact(a.Fixes)
	return a, nil
}

// history is a thinned record of where a driver has been, in order of arrival.
// Its last point is the latest to arrive, which the next replaces unless it is worth keeping.
type history []point

func (h history) with(p point) history {
	if n := len(h); n >= 2 && !worthKeeping(h[n-2], h[n-1], p) {
		h = h[:n-1]
	}
	if len(h) == maxHistory {
		h = h.thinned(p.heardAt() - historyMs)
	}
	return append(h, p)
}

func worthKeeping(before, p, after point) bool {
	return p.heardAt()-before.heardAt() >= historyStepMs || max(p.At-before.At, before.At-p.At) >= historyStepMs ||
		p.fix(0).DistanceM(before.fix(0).Point) > historyStepM ||
		p.At > after.At && p.At > before.At || // the newest, and stored ones follow
		before.fix(0).Vague() && !p.fix(0).Vague()
}

// withSparseStands keeps, before a time, only enough of a standing car's points to show that it stood.
func (h history) withSparseStands(beforeMs int64) history {
	kept := h[:1]
	for i := 1; i < len(h)-1; i++ {
		last, next := kept[len(kept)-1], h[i+1]
		stands := max(h[i].fix(0).DistanceM(last.fix(0).Point), next.fix(0).DistanceM(last.fix(0).Point)) <= standM
		if !stands || next.heardAt() > beforeMs || next.heardAt()-last.heardAt() > standStepMs || max(next.At-last.At, last.At-next.At) > standStepMs || last.fix(0).Vague() {
			kept = append(kept, h[i])
		}
	}
	return append(kept, h[len(h)-1])
}

// thinned frees at least a quarter of the room: first within old stands, which may be paid waits,
// then what is too old, and then every other point.
func (h history) thinned(sinceMs int64) history {
	if h = h.withSparseStands(sinceMs); len(h) <= maxHistory*3/4 {
		return h
	}
	recent := slices.IndexFunc(h, func(p point) bool { return p.heardAt() > sinceMs })
	if recent < 0 {
		recent = len(h)
	}
	if h = slices.Delete(h, 0, max(recent-1, 0)); len(h) <= maxHistory*3/4 {
		return h
	}
	for i := range len(h) / 2 {
		h[i] = h[2*i]
	}
	return h[:len(h)/2]
}
