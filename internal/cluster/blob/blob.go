// Package blob keeps large, named content on every node, and out of the Raft log.
//
// A writer first has the nodes copy the content, and only then lists its checksum
// in the catalog, so what is listed is never on one disk alone. A node that missed
// the copy, or whose copy is damaged, fetches it from any other when it reads it.
package blob

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/cluster/store"
)

const (
	// MaxBytes bounds one blob.
	MaxBytes = 512 << 20
	// PartBytes is how much of one travels at a time.
	PartBytes = 512 << 10
	// minCopies outlasts the loss of any one node.
	minCopies = 2

	copyTimeout   = 2 * time.Minute
	commitTimeout = 20 * time.Second
	// keepUnlisted outlasts a Put, whose copies are unlisted until it ends.
	keepUnlisted = 5 * time.Minute
	sweepEvery   = time.Minute
)

// Config holds a Store's dependencies.
type Config struct {
	Store   *store.Store
	Network replica.Network
	Router  *forward.Router
	Cache   *catalog.Cache
	Editor  *catalog.Editor
	// Require refuses a feature until the cluster has reached its version.
	Require func(version dispatch.Version, feature string) error
	Log     *slog.Logger
}

// Store is one node's blobs. It is safe for concurrent use.
type Store struct {
	config  Config
	disk    *disk
	copying *forward.Await[catalog.Blob]
	copies  singleflight.Group
}

// New serves the node's blobs to the others.
func New(config Config) *Store {
	s := &Store{config: config, disk: newDisk(config.Store)}
	config.Network.Handle(partMethod, s.servePart)
	s.copying = forward.RegisterAwait(config.Router, "blobs.copy", s.serveCopy)
	return s
}

// Write is content for a name.
type Write struct {
	Name string
	Data []byte
	// Key, if not empty, makes a repeat of a recent write change nothing.
	Key string
	// Replaces is as in catalog.BlobChange.
	Replaces *uint64
}

// Writable refuses until every node can read blobs.
func (s *Store) Writable() error { return s.config.Require(dispatch.Version2, "a map") }

// Put copies content to every node that answers, and then lists it. It gives what
// is listed under the name, which after a repeat may be a later write.
func (s *Store) Put(ctx context.Context, w Write) (catalog.Blob, error) {
	if err := s.Writable(); err != nil {
		return catalog.Blob{}, err
	}
	if len(w.Data) > MaxBytes {
		return catalog.Blob{}, fault.New(fault.TooLarge, "too_large", "it would take %d MiB on each node, and the limit is %d", len(w.Data)>>20, MaxBytes>>20)
	}
	blob := catalog.Blob{Name: w.Name, Bytes: len(w.Data), Checksum: sha256.Sum256(w.Data)}
	if err := s.spread(ctx, blob, w.Data); err != nil {
		return catalog.Blob{}, err
	}
	token := catalog.TokenFor(w.Key, fmt.Sprintf("put %x %s", blob.Checksum, w.Name))
	changed, err := s.change(ctx, catalog.Change{Token: token, PutBlob: &catalog.BlobChange{Blob: blob, Replaces: w.Replaces}})
	if err != nil {
		return catalog.Blob{}, err
	}
	if listed, found := changed.Blob(w.Name); found {
		return listed, nil
	}
	return catalog.Blob{}, catalog.ErrNoSuchBlob
}

func (s *Store) spread(ctx context.Context, blob catalog.Blob, data []byte) error {
	if err := s.disk.write(blob, data); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	if s.copying.Everywhere(ctx, blob) < min(minCopies, len(s.config.Router.Nodes())) {
		return fault.New(fault.Unavailable, "unavailable", "no other node took a copy, and nothing was changed: see hailring status")
	}
	return nil
}

// Delete unlists a blob and its parts. The key is as in a Write.
func (s *Store) Delete(ctx context.Context, name, key string) error {
	if s.config.Cache.Version() < dispatch.Version2 { // an older node could not apply it
		return catalog.ErrNoSuchBlob
	}
	_, err := s.change(ctx, catalog.Change{Token: catalog.TokenFor(key, "unlist "+name), DeleteBlob: name})
	return err
}

// change gives a refusal of the catalog as the very error, which it no longer is after a call.
func (s *Store) change(ctx context.Context, change catalog.Change) (*catalog.Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	changed, err := s.config.Editor.Change(ctx, change)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		for _, known := range []*fault.Error{catalog.ErrBlobChanged, catalog.ErrNoSuchBlob} {
			if refusal.Code == known.Code {
				return nil, known
			}
		}
	}
	return changed, err
}

// Sweep frees the content that is no longer listed, until ctx ends.
func (s *Store) Sweep(ctx context.Context) {
	for async.Sleep(ctx, sweepEvery) {
		if len(s.disk.unused(s.config.Cache.View().Blobs, time.Now())) == 0 {
			continue
		}
		// A node that is cut off may hold one of only two copies, and not know that it is listed.
		if s.config.Editor.Refresh(ctx) {
			s.disk.sweep(s.config.Cache.View().Blobs, time.Now())
		}
	}
}
