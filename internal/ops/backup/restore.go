package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/blob"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

// maxLoading is how many pages are on their way into the log at once.
const maxLoading = 8

var errNotEmpty = fault.New(fault.Conflict, "cluster_not_empty",
	"this cluster already holds trips, drivers or vehicles, and nothing was changed: restore into a newly founded one")

// partitionStatus is a partition's state, and whether it has records of its own.
type partitionStatus struct {
	State state `cbor:"1,keyasint"`
	InUse bool  `cbor:"2,keyasint,omitempty"`
}

// Restore loads a backup into this cluster, which must be newly founded. Nothing
// changes until the whole file has been read and checked. A key that is not empty
// makes a repeat of a finished restore succeed.
func (s *Service) Restore(ctx context.Context, in io.Reader, key string) (Summary, error) {
	if !takeSlot(s.restores) {
		return Summary{}, fault.New(fault.Conflict, "restore_running", "this node is already restoring a backup")
	}
	defer func() { <-s.restores }()
	file, err := os.CreateTemp(s.config.Scratch, "restore-*")
	if err != nil {
		return Summary{}, noRoom(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()

	summary, err := Verify(io.TeeReader(in, file))
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return Summary{}, noRoom(failed.Err)
	}
	if err != nil {
		return Summary{}, err
	}
	if err := s.config.Machines.set.Require(summary.format, "this backup"); err != nil {
		return Summary{}, err
	}
	if have := s.config.Router.Partitions(); summary.Partitions != have {
		return Summary{}, fault.New(fault.Conflict, "partitions_differ",
			"the backup has %d partitions and this cluster has %d: found a new one with hailring init --partitions %[1]d", summary.Partitions, have)
	}
	done := receipt{Checksum: summary.checksum, Token: catalog.TokenFor(key, "restore")}
	if err := s.restore(ctx, io.NewSectionReader(file, 0, summary.Bytes), done); err != nil {
		return Summary{}, err
	}
	s.config.Log.Info("restored a backup", "from_cluster", summary.ClusterID, "taken_at", summary.TakenAt, "records", summary.Records)
	return summary, nil
}

func noRoom(err error) error {
	return fault.New(fault.Conflict, "no_room", "this node cannot keep the backup in its data directory while checking it: %v", err)
}

// restore seals and opens partition 0 before the others, which makes that one
// decide between rival attempts, and its opening the point of no return.
func (s *Service) restore(ctx context.Context, file io.Reader, done receipt) error {
	all, err := s.survey(ctx)
	if err != nil {
		return err
	}
	if first := all[0].State; first.Restored != nil {
		repeated := done.Token != 0 && *first.Restored == done
		unfinished := slices.ContainsFunc(all, func(p partitionStatus) bool { return p.State.Phase == loading })
		switch {
		case repeated, unfinished && first.Restored.Checksum == done.Checksum:
			return s.commitEverywhere(ctx, command{Attempt: first.Attempt, Open: first.Restored})
		case unfinished:
			return fault.New(fault.Conflict, "cluster_not_empty", "another backup has been loaded into this cluster: restore that one again to finish")
		}
		return fault.New(fault.Conflict, "cluster_not_empty", "a backup has already been restored into this cluster, and nothing was changed")
	}
	if err := s.refuseIfInUse(ctx, all); err != nil {
		return err
	}

	// The low half tells apart two attempts that began at once.
	var attempt uint64
	for _, p := range all {
		attempt = max(attempt, p.State.Attempt)
	}
	attempt = (attempt>>32+1)<<32 | uint64(rand.Uint32())
	if err := s.commitEverywhere(ctx, command{Attempt: attempt, Seal: true}); err != nil {
		return err
	}
	// A write may have come between the survey and the seal.
	if all, err = s.survey(ctx); err != nil {
		return err
	}
	if err := s.refuseIfInUse(ctx, all); err != nil {
		return err
	}
	if err := s.commitEverywhere(ctx, command{Attempt: attempt, Clear: true}); err != nil {
		return err
	}
	if err := s.load(ctx, file, attempt); err != nil {
		return err
	}
	return s.commitEverywhere(ctx, command{Attempt: attempt, Open: &done})
}

func (s *Service) survey(ctx context.Context) ([]partitionStatus, error) {
	all := make([]partitionStatus, s.config.Router.Partitions())
	return all, s.eachPartition(ctx, stepTimeout, func(ctx context.Context, p int) (err error) {
		all[p], err = s.inspect.Call(ctx, p, struct{}{})
		return err
	})
}

// refuseIfInUse also lifts the seals, whichever attempt set them.
func (s *Service) refuseIfInUse(ctx context.Context, all []partitionStatus) error {
	if !slices.ContainsFunc(all, func(p partitionStatus) bool { return p.InUse }) {
		return nil
	}
	if err := s.eachPartition(context.WithoutCancel(ctx), stepTimeout, func(ctx context.Context, p int) error {
		if all[p].State.Phase != sealed {
			return nil
		}
		return s.commit(ctx, p, command{Attempt: all[p].State.Attempt, Unseal: true})
	}); err != nil {
		return err
	}
	return errNotEmpty
}

func (s *Service) load(ctx context.Context, file io.Reader, attempt uint64) error {
	epochKey, epoch := partition.NewEpochRecord()
	loads, loadCtx := errgroup.WithContext(ctx)
	loads.SetLimit(maxLoading)
	summary, err := read(file, visitor{
		header: func(h *header) error {
			ctx, cancel := context.WithTimeout(ctx, stepTimeout)
			defer cancel()
			_, err := s.config.Editor.Change(ctx, catalog.Change{Adopt: &h.Policy})
			return err
		},
		layer: func(layer catalog.Layer, data []byte) error {
			return s.config.Layers.Restore(ctx, layer.Name, layer.Count, data)
		},
		blob: func(name string, data []byte) error {
			_, err := s.config.Blobs.Put(ctx, blob.Write{Name: name, Data: data})
			return err
		},
		page: func(p *page) error {
			// A late copy of this command must not bring back the backup's own epoch.
			p.Records = slices.DeleteFunc(p.Records, func(r record) bool { return bytes.Equal(r.Key, epochKey) })
			if len(p.Records) > 0 {
				loads.Go(func() error { return s.commit(loadCtx, p.Partition, command{Attempt: attempt, Load: p.Records}) })
			}
			return loadCtx.Err()
		},
	})
	if loadErr := loads.Wait(); loadErr != nil {
		return loadErr
	}
	if err != nil {
		return err
	}
	if summary.blobs > 0 {
		s.config.AwaitBlobs(ctx)
	}
	key, value := partition.RestoredRecord(time.Now().UnixMilli())
	stamps := []record{{Key: key, Value: value}}
	if s.config.Machines.set.Version() >= dispatch.Version2 {
		stamps = append(stamps, record{Key: epochKey, Value: epoch})
	} else {
		s.config.Log.Warn("restoring before every node is upgraded: new events may repeat the ids of those that followed the backup")
	}
	return s.eachPartition(ctx, stepTimeout, func(ctx context.Context, p int) error {
		if err := s.commit(ctx, p, command{Attempt: attempt, Load: stamps}); err != nil {
			return err
		}
		_, err := s.tryOpen.Call(ctx, p, struct{}{})
		return err
	})
}

func (s *Service) commitEverywhere(ctx context.Context, c command) error {
	if err := s.commit(ctx, 0, c); err != nil {
		return err
	}
	return s.eachPartition(ctx, stepTimeout, func(ctx context.Context, p int) error { return s.commit(ctx, p, c) })
}

func (s *Service) commit(ctx context.Context, p int, c command) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	_, err := s.propose.Call(ctx, p, c)
	return err
}

func (s *Service) servePropose(ctx context.Context, p int, c command) (struct{}, error) {
	_, err := s.config.Host.Propose(ctx, p, c.encode())
	return struct{}{}, err
}

func (s *Service) serveInspect(ctx context.Context, p int, _ struct{}) (partitionStatus, error) {
	if err := s.config.Host.Barrier(ctx, p); err != nil {
		return partitionStatus{}, err
	}
	// The records are read first: had a restore loaded them, the state would then say so.
	disk := s.config.Machines.disk(p)
	empty, err := partition.IsEmpty(disk)
	if err != nil {
		return partitionStatus{}, err
	}
	state, err := readState(disk)
	return partitionStatus{State: state, InUse: !empty && state.Phase != loading}, err
}

// serveTryOpen loads a throwaway machine, because records that a replica cannot
// load would stop its node at every start.
func (s *Service) serveTryOpen(ctx context.Context, p int, _ struct{}) (struct{}, error) {
	if err := s.config.Host.Barrier(ctx, p); err != nil {
		return struct{}{}, err
	}
	machine, err := partition.NewSet(s.config.Router.Partitions()).Open(p, s.config.Machines.disk(p))
	if _, moved := errors.AsType[*replica.NotLeaderError](err); moved {
		return struct{}{}, err
	}
	if err != nil {
		return struct{}{}, invalid("this build cannot use the backup's records: %v", err)
	}
	machine.Close()
	return struct{}{}, nil
}
