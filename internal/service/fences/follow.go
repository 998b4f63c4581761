package fences

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/cluster/catalog"
)

const (
	firstPause = 20 * time.Millisecond
	maxPause   = time.Second
)

// Run keeps the layers as the catalog lists them, until ctx ends or the disk fails.
func (s *Set) Run(ctx context.Context) error {
	s.config.Editor.Refresh(ctx)
	markLoaded := sync.OnceFunc(func() { close(s.loaded) })
	reported := map[string]uint64{} // the last version of each layer whose failure was logged
	for pause := firstPause; ctx.Err() == nil; {
		view, before := s.config.Cache.View(), s.state.Load()
		behind, err := s.follow(ctx, view.Catalog, reported)
		if err != nil {
			return err
		}
		// An older version is better than no answer, if the newest cannot be had.
		if !slices.ContainsFunc(behind, func(name string) bool { return s.state.Load().layer(name).Version == 0 }) {
			markLoaded()
		}
		if slices.ContainsFunc(s.List(), func(l Indexed) bool { return l.Chunks > 1 && l != before.layer(l.Name) }) {
			debug.FreeOSMemory() // a large file, its chunks and the old index may be most of the heap
		}
		var retry <-chan time.Time
		if len(behind) > 0 {
			retry, pause = time.After(pause), min(2*pause, maxPause)
		}
		select {
		case <-view.Superseded:
			pause = firstPause
		case <-retry:
		case <-ctx.Done():
		}
	}
	return nil
}

// follow brings the node's layers into line with a catalog, and names those that it could not get.
func (s *Set) follow(ctx context.Context, c *catalog.Catalog, reported map[string]uint64) (behind []string, err error) {
	if c.Version < s.disk.manifest.CatalogVersion {
		// The node stopped before it had saved the catalog that its layers came from.
		return s.missing(c), nil
	}
	for _, cached := range slices.Clone(s.disk.manifest.Layers) {
		if _, listed := c.Layer(cached.Name); !listed {
			if err := s.disk.remove(cached.Name, c.Version); err != nil {
				return nil, err
			}
			s.swap(cached.Name, nil)
		}
	}
	for _, layer := range c.Layers {
		if s.state.Load().layer(layer.Name).Layer == layer { // a conflict between replicas can give one version two contents
			continue
		}
		var indexed Indexed
		chunks, err := s.fetch(ctx, layer)
		if err == nil {
			indexed, err = index(layer, chunks)
		}
		if err != nil {
			if !errors.Is(err, errNoSource) && reported[layer.Name] != layer.Version {
				reported[layer.Name] = layer.Version
				s.config.Log.Error("cannot load a layer", "layer", layer.Name, "version", layer.Version, "error", err)
			}
			behind = append(behind, layer.Name)
			continue
		}
		if err := s.disk.replace(layer, chunks, c.Version); err != nil {
			return nil, err
		}
		s.swap(layer.Name, &indexed)
	}
	return behind, s.disk.deleteLoose()
}

// missing names the listed layers of which the node has no version.
func (s *Set) missing(c *catalog.Catalog) (names []string) {
	for _, layer := range c.Layers {
		if s.state.Load().layer(layer.Name).Version == 0 {
			names = append(names, layer.Name)
		}
	}
	return names
}
