package roads

import (
	"cmp"
	"context"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/cluster/blob"
	"github.com/hailring/hailring/internal/cluster/catalog"
)

const (
	blobPrefix, speedsSuffix = "roads/", "/speeds"

	firstPause = 50 * time.Millisecond
	maxPause   = 10 * time.Second
	// loadPatience is how long a starting node waits for a map that it cannot get,
	// before it serves that area by the great circle.
	loadPatience = 15 * time.Second
)

// listed names the maps in a catalog.
func listed(c *catalog.Catalog) (names []string) {
	for _, b := range c.Blobs {
		if name, ok := strings.CutPrefix(b.Name, blobPrefix); ok && !strings.Contains(name, "/") {
			names = append(names, name)
		}
	}
	return names
}

// Run keeps the maps as the catalog lists them, until ctx ends.
func (s *Set) Run(ctx context.Context) {
	s.config.Editor.Refresh(ctx)
	markLoaded, began := sync.OnceFunc(func() { close(s.loaded) }), time.Now()
	failingSince := map[string]time.Time{}
	for pause := firstPause; ctx.Err() == nil; {
		view := s.config.Cache.View()
		s.follow(ctx, view.Catalog, failingSince)
		var retry <-chan time.Time
		if len(failingSince) > 0 {
			retry, pause = time.After(pause), min(2*pause, maxPause)
		}
		if len(failingSince) == 0 || time.Since(began) > loadPatience {
			markLoaded()
		}
		select {
		case <-view.Superseded:
			pause = firstPause
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// follow brings the node's maps into line with a catalog. One that it cannot get stays as it was.
func (s *Set) follow(ctx context.Context, c *catalog.Catalog, failingSince map[string]time.Time) {
	names, next := listed(c), *s.state.Load()
	next.maps = slices.DeleteFunc(slices.Clone(next.maps), func(m *Map) bool { return !slices.Contains(names, m.Name) })
	maps.DeleteFunc(failingSince, func(name string, _ time.Time) bool { return !slices.Contains(names, name) })
	for _, name := range names {
		old := next.maps.named(name)
		m, err := s.load(ctx, c, name, old)
		if m != old {
			next.maps = next.maps.with(m)
			s.swap(next)
			if m.Blob.Bytes > blob.PartBytes && (old == nil || old.Graph != m.Graph) {
				debug.FreeOSMemory() // the file and the old map may be most of the heap
			}
		}
		s.note(name, err, failingSince)
	}
	next.followed, next.behind = c.Version, len(failingSince)
	s.swap(next)
}

// note logs a failure once, when it has lasted longer than a node takes to find its peers.
func (s *Set) note(name string, err error, failingSince map[string]time.Time) {
	switch since, failing := failingSince[name]; {
	case err == nil:
		delete(failingSince, name)
	case !failing:
		failingSince[name] = time.Now()
	case !since.IsZero() && time.Since(since) > loadPatience/2:
		failingSince[name] = time.Time{}
		s.config.Log.Error("cannot load a map", "map", name, "error", err)
	}
}

// load gives the listed version of a map or, with an error, the best that it has, which may be nil.
func (s *Set) load(ctx context.Context, c *catalog.Catalog, name string, old *Map) (*Map, error) {
	content, _ := c.Blob(blobPrefix + name)
	learnt, _ := c.Blob(blobPrefix + name + speedsSuffix)
	base := old
	if old == nil || old.Blob != content {
		data, err := s.config.Blobs.Read(ctx, content)
		if err == nil {
			base, err = decode(name, data)
		}
		if err != nil {
			return old, err
		}
		base.Blob = content
	} else if old.Speeds == learnt {
		return old, nil
	}
	m, err := s.loadSpeeds(ctx, base, learnt)
	if err == nil || base == old {
		return cmp.Or(m, old), err
	}
	m, _ = s.loadSpeeds(ctx, base, catalog.Blob{}) // the default speeds are better than no map
	return m, err
}

func (s *Set) loadSpeeds(ctx context.Context, base *Map, learnt catalog.Blob) (m *Map, err error) {
	var data []byte
	if learnt.Version != 0 {
		if data, err = s.config.Blobs.Read(ctx, learnt); err != nil {
			return nil, err
		}
	}
	if m, err = base.withSpeeds(data); err != nil {
		return nil, err
	}
	m.Speeds = learnt
	return m, nil
}

// swap puts a state in force. One goroutine calls it.
func (s *Set) swap(next state) {
	next.superseded = make(chan struct{})
	close(s.state.Swap(&next).superseded)
}
