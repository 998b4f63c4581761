package placement

import (
	"context"
	"fmt"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/rpc"
)

var compareMethod = rpc.Method{Name: "placement.compare", Lane: rpc.Control}

// A node compares one partition at a time. It then rests for scrubRest, or for
// scrubRestFactor times as long as that took.
const (
	scrubRest       = time.Minute
	scrubRestFactor = 20
)

// Scrub compares the replicas of each partition that this node leads, in turn, until
// ctx ends. Reading every key also finds damage in tables that nothing else reads.
func (p *Placer) Scrub(ctx context.Context) {
	partitions := p.Cache.View().Partitions
	// A node that is restarted often must not always begin with the same partition.
	partition := int(time.Now().Unix()) % partitions
	for rest := scrubRest; async.Sleep(ctx, rest); {
		for range partitions {
			partition = (partition + 1) % partitions
			if p.host.Leads(partition) && p.Cache.Version() >= dispatch.Version2 {
				began := time.Now()
				_, _ = p.compare(ctx, partition) // its next turn tries again
				rest = max(scrubRest, scrubRestFactor*time.Since(began))
				break
			}
		}
	}
}

func (p *Placer) compare(ctx context.Context, partition int) (replica.Comparison, error) {
	c, err := p.host.Compare(ctx, partition)
	if err != nil {
		return c, err
	}
	undecided := len(c.Differing) > 0 && !c.Fenced
	if was := p.undecided[partition].Swap(undecided); undecided && !was {
		p.Log.Error("a partition's replicas differ, and no majority agrees", "partition", partition, "nodes", append(c.Agreeing, c.Differing...))
	}
	return c, nil
}

func (p *Placer) serveCompare(ctx context.Context, _ string, request []byte) ([]byte, error) {
	partition, err := wire.Unmarshal[int](request)
	if err != nil || partition < 0 || partition >= len(p.undecided) {
		return nil, fmt.Errorf("there is no partition %d", partition)
	}
	c, err := p.compare(ctx, partition)
	return wire.Marshal(c), err
}

// CheckReplicas compares every partition's replicas now. The cluster must be at version 2.
func (p *Placer) CheckReplicas(ctx context.Context) client.ReplicaCheck {
	check := client.ReplicaCheck{Complete: true, Same: true}
	for partition, g := range p.survey(ctx, p.Cache.View()) {
		// A partition that cannot be compared is reported with no agreeing replica.
		c, _ := callNode[replica.Comparison](ctx, p, g.Leader, compareMethod, p.serveCompare, wire.Marshal(partition))
		check.Partitions = append(check.Partitions, client.PartitionCheck{
			ID: partition, Agreeing: append([]string{}, c.Agreeing...), Differing: append([]string{}, c.Differing...),
		})
		check.Complete = check.Complete && len(c.Agreeing) > 0 && len(c.Agreeing)+len(c.Differing) == len(g.Members)
		check.Same = check.Same && len(c.Differing) == 0
	}
	return check
}
