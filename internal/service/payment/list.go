package payment

import (
	"context"
	"errors"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/state/partition"
)

// indexPause is how long an index waits for the cluster's version, or after a failure.
const indexPause = time.Second

// Query selects a page of the trips that have a pending or a failed transfer.
type Query struct {
	Status dispatch.TransferStatus `cbor:"1,keyasint"`
	Code   string                  `cbor:"2,keyasint,omitempty"` // empty for any
	Before string                  `cbor:"3,keyasint,omitempty"` // the previous page's Floor
	Limit  int                     `cbor:"4,keyasint"`           // at least 1
}

// List reads a page from every partition and merges them.
func (p *Payer) List(ctx context.Context, q Query) (partition.Page, error) {
	machines := p.config.Machines
	if _, ok := partition.ParseTripID(q.Before, machines.Partitions()); !ok && q.Before != "" {
		return partition.Page{}, fault.InvalidField("cursor must be one that an earlier page returned")
	}
	if err := machines.Require(dispatch.Version2, "listing payments"); err != nil {
		return partition.Page{}, err
	}
	pages, err := partition.AskAll(ctx, machines, p.list.Call, q)
	return partition.Merge(pages, q.Limit), err
}

func (p *Payer) serveList(ctx context.Context, id int, q Query) (partition.Page, error) {
	page, err := readAt(ctx, p.config, id, func(m *partition.Machine) (partition.Page, error) {
		return m.ListTransfers(q.Status, q.Code, q.Before, q.Limit)
	})
	if errors.Is(err, partition.ErrNotIndexed) {
		err = fault.New(fault.Unavailable, "upgrade_pending", "partition %d is still looking for the transfers that failed before the upgrade", id)
	}
	return page, err
}

// keepIndex finds the transfers that failed before Version2, once the cluster is at it.
func (p *Payer) keepIndex(ctx context.Context, id int, machine *partition.Machine) {
	for ctx.Err() == nil {
		if indexed, changed := machine.FailuresIndexed(); indexed {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		} else if p.config.Machines.Version() < dispatch.Version2 ||
			machine.IndexFailures(func(command []byte) error { return p.propose(ctx, id, command) }) != nil {
			async.Sleep(ctx, indexPause)
		}
	}
}
