package events

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// gatherTimeout and refillTimeout together are less than a request may take.
	gatherTimeout = 3 * time.Second
	refillTimeout = time.Second
	parallel      = 64
	maxRunBytes   = 256 << 10
	maxPageBytes  = 4 << 20
	minRun        = 8
)

type readRequest struct {
	After mark `cbor:"1,keyasint"`
	Most  int  `cbor:"2,keyasint"`
}

// run is consecutive events of one partition, as they are stored.
type run struct {
	Events [][]byte `cbor:"1,keyasint,omitempty"`
	More   bool     `cbor:"2,keyasint,omitempty"`
}

func serveRead(m *partition.Machine, request readRequest) (run, error) {
	feed, after := m.Feed(), request.After
	if after.Seq < feed.Floor {
		return run{}, errExpired
	}
	if after.Seq > feed.Head {
		return run{}, errForeign
	}
	known, err := m.EventFingerprint(after.Seq)
	if err != nil {
		return run{}, err
	}
	if known != after.Fingerprint {
		return run{}, errForeign
	}
	events, err := m.Events(after.Seq, request.Most, maxRunBytes)
	return run{Events: events, More: after.Seq+uint64(len(events)) < feed.Head}, err
}

// eachPartition lets every call finish. An error that a retry would not cure
// is returned in preference to one that it might.
func (s *Service) eachPartition(ctx context.Context, call func(ctx context.Context, p int) error) (worst error) {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	errs := make([]error, s.config.Machines.Partitions())
	var calls errgroup.Group
	calls.SetLimit(parallel)
	for p := range errs {
		calls.Go(func() error { errs[p] = call(ctx, p); return nil })
	}
	_ = calls.Wait() // the errors are in errs
	for _, err := range errs {
		if err != nil && (worst == nil || unavailable(worst)) {
			worst = err
		}
	}
	return worst
}

func unavailable(err error) bool {
	f, ok := errors.AsType[*fault.Error](err)
	return ok && f.Kind == fault.Unavailable
}

// source is what has been fetched from one partition and is not yet on the page.
type source struct {
	run
	first partition.Event // Events[0], decoded
	asked int
}

func (s *Service) fill(ctx context.Context, from *source, p int, after mark, most int) (err error) {
	from.asked = most
	if from.run, err = s.read.Call(ctx, p, readRequest{After: after, Most: most}); err != nil {
		return err
	}
	return from.decodeFirst()
}

func (from *source) decodeFirst() (err error) {
	if len(from.Events) > 0 {
		from.first, err = wire.Unmarshal[partition.Event](from.Events[0])
	}
	return err
}

// readPage merges the partitions by time, so that a busy one starves no other,
// and moves the cursor past what it returns. A partition that does not answer
// holds up only its own events, but is never reported as caught up.
func (s *Service) readPage(ctx context.Context, at cursor, limit int) ([]partition.Event, error) {
	sources := make([]source, len(at))
	share := min(limit, max(minRun, limit/len(at)))
	missing := s.eachPartition(ctx, func(ctx context.Context, p int) error {
		return s.fill(ctx, &sources[p], p, at[p], share)
	})
	if missing != nil && (!unavailable(missing) || earliest(sources) < 0) {
		return nil, missing
	}

	ctx, cancel := context.WithTimeout(ctx, refillTimeout)
	defer cancel()
	var events []partition.Event
	for p, size := earliest(sources), 0; p >= 0; p = earliest(sources) {
		from := &sources[p]
		events, size = append(events, from.first), size+len(from.Events[0])
		at[p] = mark{Seq: at[p].Seq + 1, Fingerprint: from.first.Fingerprint}
		if len(events) == limit || size >= maxPageBytes {
			break
		}
		if from.Events = from.Events[1:]; len(from.Events) > 0 {
			if err := from.decodeFirst(); err != nil {
				return nil, err
			}
		} else if from.More && s.fill(ctx, from, p, at[p], min(limit-len(events), 4*from.asked)) != nil {
			break // the page is good as it is, and the next will meet the error
		}
	}
	return events, nil
}

// earliest is the source whose next event is the oldest, or -1 if none has one.
func earliest(sources []source) int {
	best := -1
	for p := range sources {
		if len(sources[p].Events) > 0 && (best < 0 || sources[p].first.At < sources[best].first.At) {
			best = p
		}
	}
	return best
}
