package catalog

import (
	"context"
	"fmt"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/rpc"
)

const pledgeRecord = "pledge"

var pledgeMethod = rpc.Method{Name: "catalog.pledge", Lane: rpc.Control}

// pledge is a node's answer when asked to be a founder: the only founding that it
// will ever accept, or else the cluster that it belongs to.
type pledge struct {
	Catalog *Catalog `cbor:"1,keyasint"`
	Member  bool     `cbor:"2,keyasint"`
}

// Found makes this node a member of a cluster: the one that first describes, or
// a rival that shares a founder with it.
//
// The founders pledge themselves on disk in order of id, and the last pledge
// founds the cluster. So of two foundings that share a node, only one can
// finish. Whoever meets a pledge to another founding finishes that one instead,
// which therefore never depends on the node that began it.
func (c *Cache) Found(ctx context.Context, first *Catalog) error {
	for _, n := range first.Founders {
		given, err := c.askPledge(ctx, n.ID, first)
		switch {
		case err != nil:
			return fmt.Errorf("founder %s at %s: %w", n.ID, n.RPC, err)
		case given.Member:
			return c.Adopt(given.Catalog)
		case given.Catalog.Cluster != first.Cluster:
			return c.Found(ctx, given.Catalog)
		}
	}
	return fmt.Errorf("no founder of cluster %s knows itself as the last", first.Cluster)
}

func (c *Cache) askPledge(ctx context.Context, node string, first *Catalog) (pledge, error) {
	if node == c.self {
		return c.pledge(first)
	}
	reply, err := c.transport.Call(ctx, node, pledgeMethod, wire.Marshal(first))
	if err != nil {
		return pledge{}, err
	}
	given, err := wire.Unmarshal[pledge](reply)
	if err != nil {
		return pledge{}, err
	}
	return given, given.Catalog.check()
}

func (c *Cache) servePledge(_ context.Context, _ string, request []byte) ([]byte, error) {
	first, err := decode(request)
	if err != nil {
		return nil, err
	}
	given, err := c.pledge(first)
	return wire.Marshal(given), err
}

func (c *Cache) pledge(first *Catalog) (pledge, error) {
	c.adopting.Lock()
	defer c.adopting.Unlock()
	if view := c.View(); view != nil {
		return pledge{Catalog: view.Catalog, Member: true}, nil
	}
	pledged, err := store.LoadLocal[Catalog](c.store, pledgeRecord)
	if err == nil && pledged == nil {
		pledged, err = first, store.SaveLocal(c.store, pledgeRecord, first)
	}
	if err != nil {
		return pledge{}, err
	}
	if pledged.Founders[len(pledged.Founders)-1].ID != c.self {
		return pledge{Catalog: pledged}, nil
	}
	return pledge{Catalog: pledged, Member: true}, c.adoptFirst(pledged)
}
