// Package fences keeps the cluster's fences ready for look-up on every node.
//
// The catalog says which version of each layer is in force, and partition 0
// holds its content. Each node fetches that, keeps it on disk, indexes it off
// to the side, and then swaps one pointer.
package fences

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/rpc"
)

// The layers that have a meaning to dispatch. Any other is just zones.
const (
	Cities   = "cities"
	Airports = "airports"
)

// Config holds a Set's dependencies.
type Config struct {
	Store     *store.Store
	Transport *rpc.Transport
	Router    *forward.Router
	Cache     *catalog.Cache
	Editor    *catalog.Editor
	Log       *slog.Logger
}

// Set is one node's layers. It is safe for concurrent use.
type Set struct {
	config  Config
	disk    *disk
	state   atomic.Pointer[state]
	loaded  chan struct{}
	uploads chan struct{} // a slot for each file being read or written

	awaiting *forward.Await[awaited]
}

// Indexed is a version of a layer that is ready for look-up.
type Indexed struct {
	catalog.Layer
	Index *fence.Layer
}

// state is the layers in force on this node. It never changes.
type state struct {
	layers     []Indexed // in order of name
	superseded chan struct{}
}

// Open indexes the layers that the node has on disk, so that nothing on a
// restarted node sees them missing, and serves them to other nodes.
func Open(config Config) (*Set, error) {
	disk, err := openDisk(config.Store)
	if err != nil {
		return nil, err
	}
	s := &Set{config: config, disk: disk, loaded: make(chan struct{}), uploads: make(chan struct{}, maxNodeUploads)}
	s.state.Store(&state{superseded: make(chan struct{})})
	for _, layer := range disk.manifest.Layers {
		indexed, err := s.indexCached(layer)
		if err != nil {
			config.Log.Warn("a cached layer is unusable, and will be fetched again", "layer", layer.Name, "error", err)
			continue
		}
		s.swap(layer.Name, &indexed)
	}
	config.Transport.Handle(chunkMethod, s.serveChunk)
	s.awaiting = forward.RegisterAwait(config.Router, "layers.await", s.await)
	return s, nil
}

// Layer is the version in force, or nil if there is none. It takes no lock, and
// is a new pointer after each switch.
func (s *Set) Layer(name string) *fence.Layer { return s.state.Load().layer(name).Index }

// Get describes the version in force.
func (s *Set) Get(name string) (Indexed, error) {
	if layer := s.state.Load().layer(name); layer.Version != 0 {
		return layer, nil
	}
	return Indexed{}, catalog.NoSuchLayer(name)
}

// List gives the layers in force, in order of name. Do not change the slice.
func (s *Set) List() []Indexed { return s.state.Load().layers }

// AwaitLoaded returns once the node has every layer that the cluster had when
// the node started. Until then, a point may wrongly seem to lie in no fence.
func (s *Set) AwaitLoaded(ctx context.Context) error {
	select {
	case <-s.loaded:
		return nil
	case <-ctx.Done():
		return fault.New(fault.Unavailable, "warming_up", "this node is still fetching the fences")
	}
}

// Location is what holds a point.
type Location struct {
	City  *fence.Fence // nil outside every city
	Shard string
	Zones []Zone // by layer, and then smallest first
}

// Zone is a fence in any layer but Cities.
type Zone struct {
	Layer string
	*fence.Fence
}

// Locate finds a point in one version of each layer.
func (s *Set) Locate(p geo.Point) (at Location) {
	now := s.state.Load()
	at.City, at.Shard = now.place(p)
	spot := fence.SpotAt(p)
	var found []*fence.Fence
	for _, layer := range now.layers {
		if layer.Name != Cities {
			found = layer.Index.AppendAll(found[:0], spot)
			for _, f := range found {
				at.Zones = append(at.Zones, Zone{Layer: layer.Name, Fence: f})
			}
		}
	}
	return at
}

// CityAndShard gives the id of a pickup's city, or "", and the shard that stores its trips.
func (s *Set) CityAndShard(pickup geo.Point) (cityID, shard string) {
	city, shard := s.state.Load().place(pickup)
	if city == nil {
		return "", shard
	}
	return city.ID, shard
}

func (st *state) place(p geo.Point) (city *fence.Fence, shard string) {
	if city = st.layer(Cities).Index.Smallest(p); city != nil {
		return city, city.ID
	}
	return nil, p.Geohash()[:geo.ShardChars]
}

// layer has version 0 if there is none of that name.
func (st *state) layer(name string) Indexed {
	for i := range st.layers {
		if st.layers[i].Name == name {
			return st.layers[i]
		}
	}
	return Indexed{}
}

// swap puts a layer in force, or removes it if next is nil. One goroutine calls it.
func (s *Set) swap(name string, next *Indexed) {
	old := s.state.Load()
	layers := slices.DeleteFunc(slices.Clone(old.layers), func(l Indexed) bool { return l.Name == name })
	if next != nil {
		layers = append(layers, *next)
		slices.SortFunc(layers, func(a, b Indexed) int { return strings.Compare(a.Name, b.Name) })
	}
	s.state.Store(&state{layers: layers, superseded: make(chan struct{})})
	close(old.superseded)
}
