package metrics

import (
	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/regions"
)

func (p page) regions(s regions.Stats) {
	for _, l := range s.Links {
		p.gauge("region_link_up", "Whether this node can reach another region.", oneIf(l.State == client.LinkUp), "region", l.Region)
		p.gauge("region_link_rtt_seconds", "The round trip of the last probe that another region answered.", l.RTTMs/1000, "region", l.Region)
		if l.LagS != nil {
			p.gauge("region_lag_seconds", "How long ago this region last had all of another's changes to people.", *l.LagS, "region", l.Region)
		}
	}
	p.gauge("region_catching_up", "Whether this node makes no offer until it has caught up with another region.", oneIf(s.CatchingUp))
	p.counter("region_requests_relayed_total", "Clients' requests sent on to another region.", s.Relayed)
	for cause, count := range map[string]uint64{"claimed": s.Claims, "crossed": s.Crossed, "lent": s.Lent, "reclaimed": s.Reclaimed} {
		p.counter("region_driver_moves_total", "Drivers whom this node claimed, handed over or reclaimed.", count, "cause", cause)
	}
}
