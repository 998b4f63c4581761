package roads

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/blob"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
)

const (
	// MaxMaps is how many a cluster may have. Every node holds all of them in memory.
	MaxMaps  = 16
	slotWait = 30 * time.Second
	// propagationWait is how long a change waits for nodes that are still building their routers.
	propagationWait = 3 * time.Minute
	zoneSamples     = 256
)

// Upload is an OpenStreetMap extract that replaces a map.
type Upload struct {
	Name string // has no slash
	File io.Reader
	// Zone names the IANA time zone of a map that has roads at these points.
	Zone func(points []geo.Point) string
	// Key, if not empty, makes a repeat of a recent upload change nothing.
	Key string
}

// Put replaces a map, and returns once every node that answers has it in force.
func (s *Set) Put(ctx context.Context, upload Upload) (*Map, error) {
	if err := s.config.Blobs.Writable(); err != nil {
		return nil, err
	}
	if names := listed(s.config.Cache.View().Catalog); len(names) >= MaxMaps && !slices.Contains(names, upload.Name) {
		return nil, fault.New(fault.Conflict, "too_many_maps", "the cluster has %d maps, which is the limit: delete one first", MaxMaps)
	}
	data, err := s.compile(ctx, upload)
	if err != nil {
		return nil, err
	}
	written, err := s.config.Blobs.Put(ctx, blob.Write{Name: blobPrefix + upload.Name, Data: data, Key: upload.Key})
	if err != nil {
		return nil, asMapError(err, upload.Name)
	}
	s.AwaitEverywhere(ctx)
	if m := s.Maps().named(upload.Name); m != nil && m.Blob.Version >= written.Version {
		return m, nil
	}
	return nil, fault.New(fault.Unavailable, "unavailable", "the map is stored, but not yet in force on this node: see hailring roads list")
}

// compile turns a file into a blob's content. A node reads one at a time, which bounds its memory.
func (s *Set) compile(ctx context.Context, upload Upload) ([]byte, error) {
	select {
	case s.upload <- struct{}{}:
		defer func() { <-s.upload }()
	case <-time.After(slotWait):
		return nil, fault.New(fault.Unavailable, "too_many_uploads", "this node is busy with another map: try again shortly")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	graph, err := osmfile.Read(upload.File)
	if err != nil {
		return nil, err
	}
	points := make([]geo.Point, zoneSamples)
	for i := range points {
		points[i] = graph.PointAt(road.Edge(i*graph.Edges()/zoneSamples), 0)
	}
	return wire.Marshal(stored{Zone: upload.Zone(points), Graph: graph.Encode(), Names: graph.EncodeNames()}), nil
}

// PutSpeeds replaces that version of a map's speeds, 0 being none, or fails with
// catalog.ErrBlobChanged. It returns once every node that answers has them in force.
func (s *Set) PutSpeeds(ctx context.Context, name string, data []byte, replaces uint64) error {
	_, err := s.config.Blobs.Put(ctx, blob.Write{Name: blobPrefix + name + speedsSuffix, Data: data, Replaces: &replaces})
	if err == nil {
		s.AwaitEverywhere(ctx)
	}
	return asMapError(err, name)
}

// Delete removes a map with its speeds, and returns once every node that answers has
// dropped it. A key that is not empty makes a repeat of a recent call change nothing.
func (s *Set) Delete(ctx context.Context, name, key string) error {
	err := s.config.Blobs.Delete(ctx, blobPrefix+name, key)
	if err == nil {
		s.AwaitEverywhere(ctx)
	}
	return asMapError(err, name)
}

func asMapError(err error, name string) error {
	if errors.Is(err, catalog.ErrNoSuchBlob) {
		return noSuchMap(name)
	}
	return err
}

// AwaitEverywhere waits for every node to have the maps in this node's catalog. It
// skips one that is down or silent, which catches up by itself.
func (s *Set) AwaitEverywhere(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, propagationWait)
	defer cancel()
	s.awaiting.Everywhere(ctx, s.config.Cache.View().Version)
}

func (s *Set) await(ctx context.Context, from string, version uint64) (done bool, err error) {
	if err := s.config.Cache.CatchUp(ctx, from, version); err != nil {
		return false, err
	}
	for now := s.state.Load(); now.followed < version; now = s.state.Load() {
		select {
		case <-now.superseded:
		case <-ctx.Done():
			return false, nil
		}
	}
	return true, nil
}
