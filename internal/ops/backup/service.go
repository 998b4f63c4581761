// Package backup copies a running cluster into one file, and loads such a file
// into a newly founded cluster of any size.
//
// A backup pauses every outbox, has each partition's leader freeze a view of its
// keys, and resumes the outboxes. The views are read afterwards. They are consistent
// because partitions share nothing but numbered messages, and the numbers
// are checked.
//
// A restore goes through Raft like any other write. It seals every partition,
// which closes its machine and stops its jobs, loads the records, and only then
// opens the partitions again. One that is interrupted leaves them sealed, and
// can be run again.
package backup

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/internal/cluster/blob"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/state/outbox"
)

const (
	// stepTimeout is how long one step may take, with its retries.
	stepTimeout = 20 * time.Second
	parallel    = 64
	// maxBackups and maxRestores are how many one node runs at a time.
	maxBackups  = 2
	maxRestores = 1
)

// Config is what a Service needs.
type Config struct {
	Host     *replica.Host
	Router   *forward.Router
	Network  replica.Network
	Machines *Machines
	Relay    *outbox.Relay
	Editor   *catalog.Editor
	Layers   *fences.Set
	Blobs    *blob.Store
	// AwaitBlobs returns once every node that answers has put the listed blobs to use.
	AwaitBlobs func(context.Context)
	// Scratch is a directory that holds a backup while it is checked and restored.
	Scratch string
	Log     *slog.Logger
}

// Service is one node's part in backups and restores.
type Service struct {
	config            Config
	views             *views
	backups, restores chan struct{} // slots

	capture *forward.Route[cutID, captured]
	inspect *forward.Route[struct{}, partitionStatus]
	tryOpen *forward.Route[struct{}, struct{}]
	propose *forward.Route[command, struct{}]
}

// New makes the service and registers its routes.
func New(config Config) *Service {
	s := &Service{
		config: config, views: &views{config: config, cuts: map[cutID]*heldCut{}},
		backups: make(chan struct{}, maxBackups), restores: make(chan struct{}, maxRestores),
	}
	config.Network.Handle(controlMethod, s.views.serveControl)
	config.Network.Handle(readMethod, s.views.serveRead)
	s.capture = forward.Register(config.Router, "backup.capture", s.views.serveCapture)
	s.inspect = forward.Register(config.Router, "restore.inspect", s.serveInspect)
	s.tryOpen = forward.Register(config.Router, "restore.try", s.serveTryOpen)
	s.propose = forward.Register(config.Router, "restore.propose", s.servePropose)
	return s
}

// Run waits until ctx ends, and closes the views, which must not outlast the store.
func (s *Service) Run(ctx context.Context) {
	<-ctx.Done()
	s.views.close()
}

// Restoring reports whether any replica on this node is sealed.
func (s *Service) Restoring() bool { return s.config.Machines.sealed.Load() > 0 }

// eachPartition gives every call its own deadline, and returns the first error.
func (s *Service) eachPartition(ctx context.Context, within time.Duration, call func(ctx context.Context, p int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallel)
	for p := range s.config.Router.Partitions() {
		calls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, within)
			defer cancel()
			return call(ctx, p)
		})
	}
	return calls.Wait()
}

func takeSlot(slots chan struct{}) bool {
	select {
	case slots <- struct{}{}:
		return true
	default:
		return false
	}
}
