package regions

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

// lagTimeout keeps a partition 0 with no leader from holding up a status.
const lagTimeout = 500 * time.Millisecond

type counts struct{ claims, crossed, lent, reclaimed, relayed atomic.Uint64 }

// Stats is one node's counters, and its view of the links.
type Stats struct {
	Links []client.RegionLink
	// CatchingUp says that this node promises no driver: see CheckCurrent.
	CatchingUp                                bool
	Claims, Crossed, Lent, Reclaimed, Relayed uint64
}

// Stats reads the counters.
func (s *Service) Stats(ctx context.Context) Stats {
	c := &s.counts
	return Stats{s.Links(ctx), s.CheckCurrent() != nil, c.claims.Load(), c.crossed.Load(), c.lent.Load(), c.reclaimed.Load(), c.relayed.Load()}
}

// CountRelay notes that a client's request went to another region.
func (s *Service) CountRelay() { s.counts.relayed.Add(1) }

// Links describes the link to each other region.
func (s *Service) Links(ctx context.Context) (links []client.RegionLink) {
	f := s.federation()
	if len(f.links) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	lagsMs, _ := s.lags.Call(ctx, catalog.Partition, struct{}{}) // without them, no lag is shown
	for _, l := range f.links {
		seen := l.survey()
		shown := client.RegionLink{Region: l.region, State: client.LinkDown, RTTMs: float64(seen.rtt.Microseconds()) / 1000, Problem: seen.problem}
		if seen.up {
			shown.State = client.LinkUp
			if seen.greeting.Atlas != f.atlas.digest {
				shown.Problem = "it has other regions or areas than this one, so no driver is handed over: PUT every region at both"
			}
		}
		if ms, ok := lagsMs[l.region]; ok {
			shown.LagS = new(float64(ms) / 1000)
		}
		links = append(links, shown)
	}
	return links
}

// List describes every region.
func (s *Service) List(ctx context.Context) (client.RegionList, error) {
	view, links := s.config.Cache.View(), s.Links(ctx)
	list := client.RegionList{Region: client.Optional(view.OwnRegion)}
	for _, r := range view.Regions {
		var geoJSON bytes.Buffer
		area, err := fencefile.Decode(r.Area)
		if err == nil {
			err = fencefile.Write(&geoJSON, area)
		}
		if err != nil {
			return list, err
		}
		shown := client.Region{Name: r.Name, RegionRequest: client.RegionRequest{URLs: r.URLs, Area: geoJSON.Bytes()}}
		for _, l := range links {
			if l.Region == r.Name {
				shown.Link = &l
			}
		}
		list.Regions = append(list.Regions, shown)
	}
	return list, nil
}
