package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/ring"
	"github.com/hailring/hailring/rpc"
)

const recordName = "catalog"

var (
	fetchMethod = rpc.Method{Name: "catalog.fetch", Lane: rpc.Control, Inline: true}
	pushMethod  = rpc.Method{Name: "catalog.push", Lane: rpc.Control}
)

// View is a catalog and the values derived from it. It is immutable.
type View struct {
	*Catalog
	Ring *ring.Ring
	// Members are the ids of the nodes that have not been removed.
	Members []string
	// Superseded is closed when a newer View exists.
	Superseded <-chan struct{}

	supersede chan struct{}
}

// Cache is one node's copy of the catalog. Any node serves it to any other.
type Cache struct {
	self      string
	store     *store.Store
	transport *rpc.Transport
	view      atomic.Pointer[View]
	joined    chan struct{}
	master    atomic.Pointer[replica.Reader] // nil without a replica of partition 0

	adopting sync.Mutex // held across disk writes, which offer must never wait for
	offering sync.Mutex
}

// OpenCache loads the node's copy, if it has one, and starts serving it.
func OpenCache(self string, s *store.Store, transport *rpc.Transport) (*Cache, error) {
	c := &Cache{self: self, store: s, transport: transport, joined: make(chan struct{})}
	stored, err := store.LoadLocal[Catalog](s, recordName)
	if err != nil {
		return nil, fmt.Errorf("read the roster: %w", err)
	}
	if stored != nil {
		c.join(stored)
	}
	transport.Handle(fetchMethod, c.serveFetch)
	transport.Handle(pledgeMethod, c.servePledge)
	transport.Handle(pushMethod, func(_ context.Context, _ string, request []byte) ([]byte, error) {
		return nil, c.adoptEncoded(request)
	})
	return c, nil
}

// Joined is closed once the node belongs to a cluster.
func (c *Cache) Joined() <-chan struct{} { return c.joined }

// View is the newest catalog seen, or nil until the node belongs to a cluster.
func (c *Cache) View() *View { return c.view.Load() }

// Version is the cluster's. A call from another node may bring it before the catalog does.
func (c *Cache) Version() dispatch.Version { return dispatch.Version(c.transport.Version()) }

// Settings are those in force, or the defaults outside a cluster.
func (c *Cache) Settings() settings.Values {
	if view := c.View(); view != nil {
		return view.Settings
	}
	return settings.Defaults()
}

// Adopt takes a catalog if it is newer. The first one makes this node a member
// of its cluster for good, and gives a founder its first replicas.
func (c *Cache) Adopt(catalog *Catalog) error {
	c.adopting.Lock()
	defer c.adopting.Unlock()
	if view := c.View(); view != nil {
		if view.Cluster != catalog.Cluster {
			return fmt.Errorf("it already belongs to cluster %s", view.Cluster)
		}
		c.offer(catalog)
		return nil
	}
	return c.adoptFirst(catalog)
}

// adoptFirst needs c.adopting.
func (c *Cache) adoptFirst(catalog *Catalog) error {
	first := Founding(catalog.Founders, catalog.Partitions, catalog.Dev, catalog.FoundedAt)
	founding := ring.New(first.placeable(), first.Partitions)
	placement := make([][]string, first.Partitions)
	for partition := range placement {
		placement[partition] = founding.Replicas(partition)
	}
	c.transport.RaiseVersion(uint8(catalog.ClusterVersion()))
	err := replica.Found(c.store, c.self, placement, func(partition int, w replica.Writer) {
		if partition == Partition {
			w.Set(catalogKey, wire.Marshal(first))
		}
	})
	if err == nil {
		err = store.SaveLocal(c.store, recordName, catalog)
	}
	if err == nil {
		c.join(catalog)
	}
	return err
}

func (c *Cache) join(catalog *Catalog) {
	c.transport.SetCluster(catalog.Cluster)
	c.offer(catalog)
	close(c.joined)
}

// offer puts a catalog in force if it is newer. It waits for the disk only when
// the cluster's version rises.
func (c *Cache) offer(catalog *Catalog) {
	c.offering.Lock()
	defer c.offering.Unlock()
	old := c.View()
	if old != nil && old.Version >= catalog.Version {
		return
	}
	c.transport.RaiseVersion(uint8(catalog.ClusterVersion()))
	view := &View{Catalog: catalog, supersede: make(chan struct{})}
	view.Superseded = view.supersede
	for _, n := range catalog.Nodes {
		if n.State != Removed {
			view.Members = append(view.Members, n.ID)
		}
	}
	if nodes := catalog.placeable(); old != nil && slices.Equal(nodes, old.placeable()) {
		view.Ring = old.Ring // others watch the pointer for a change of placement
	} else {
		view.Ring = ring.New(nodes, catalog.Partitions)
	}
	c.view.Store(view)
	if old != nil {
		close(old.supersede)
	}
}

// Persist writes each new version to disk, until ctx ends. Call it once joined.
func (c *Cache) Persist(ctx context.Context) error {
	for {
		view := c.View()
		if err := store.SaveLocal(c.store, recordName, view.Catalog); err != nil {
			return err
		}
		select {
		case <-view.Superseded:
		case <-ctx.Done():
			if c.View() == view {
				return nil
			}
		}
	}
}

// Fetch adopts another node's catalog, if that is newer.
func (c *Cache) Fetch(ctx context.Context, node string) error {
	var version uint64
	if view := c.View(); view != nil {
		version = view.Version
	}
	reply, err := c.transport.Call(ctx, node, fetchMethod, wire.Marshal(version))
	if err != nil || len(reply) == 0 {
		return err
	}
	return c.adoptEncoded(reply)
}

// CatchUp fetches the catalog from a node that has a version, unless this one has it too.
func (c *Cache) CatchUp(ctx context.Context, node string, version uint64) error {
	if c.View().Version >= version {
		return nil
	}
	return c.Fetch(ctx, node)
}

// Push has another node adopt a catalog.
func (c *Cache) Push(ctx context.Context, node string, catalog *Catalog) error {
	_, err := c.transport.Call(ctx, node, pushMethod, wire.Marshal(catalog))
	return err
}

func (c *Cache) serveFetch(_ context.Context, _ string, request []byte) ([]byte, error) {
	version, err := wire.Unmarshal[uint64](request)
	if view := c.View(); err == nil && view != nil && view.Version > version {
		return wire.Marshal(view.Catalog), nil
	}
	return nil, err
}

func (c *Cache) adoptEncoded(data []byte) error {
	catalog, err := decode(data)
	if err != nil {
		return err
	}
	return c.Adopt(catalog)
}

func decode(data []byte) (*Catalog, error) {
	catalog, err := wire.Unmarshal[Catalog](data)
	if err != nil {
		return nil, err
	}
	return &catalog, catalog.check()
}

// check refuses a catalog from another node that no cluster could be built on.
func (c *Catalog) check() error {
	if c == nil || len(c.Founders) == 0 {
		return errors.New("a cluster must have founders")
	}
	if c.ClusterVersion() > dispatch.Newest {
		return fmt.Errorf("the cluster is at version %d and this build can do only %d: upgrade this node", c.ClusterVersion(), dispatch.Newest)
	}
	if c.Partitions < 1 || c.Partitions > replica.MaxPartitions {
		return fmt.Errorf("a cluster cannot have %d partitions", c.Partitions)
	}
	return nil
}
