package pricing

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch/surge"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
)

const (
	countEvery = 2 * time.Second
	// staleAfter is how long a count outlives the means to repeat it. Prices then have no measured surge.
	staleAfter = 30 * time.Second
)

// Census counts across the cluster. It is not ok if a partition is missing.
type Census interface {
	WaitingRiders(ctx context.Context) (riders surge.Counts, ok bool)
	FreeCars(ctx context.Context, in []surge.Cell) (cars surge.Counts, ok bool)
}

// Gauge keeps the pressure of every cell in a node's memory. The catalog's leader measures
// it and the other nodes copy it, so all quote alike and a new leader goes on from its copy.
type Gauge struct {
	cache  *catalog.Cache
	router *forward.Router
	census Census
	fetch  *forward.Route[struct{}, agedField]
	last   atomic.Pointer[reading]
}

type reading struct {
	field surge.Field
	at    time.Time // on the monotonic clock
}

// agedField needs no two nodes to agree on the time.
type agedField struct {
	Field surge.Field   `cbor:"1,keyasint,omitempty"`
	Age   time.Duration `cbor:"2,keyasint"`
}

// NewGauge makes a Gauge and registers its route.
func NewGauge(cache *catalog.Cache, router *forward.Router, census Census) *Gauge {
	g := &Gauge{cache: cache, router: router, census: census}
	g.last.Store(&reading{at: time.Now()})
	g.fetch = forward.Register(router, "pricing.surge", func(context.Context, int, struct{}) (agedField, error) {
		last := g.last.Load()
		return agedField{Field: last.field, Age: time.Since(last.at)}, nil
	})
	return g
}

// Run keeps the gauge current until ctx ends. It calls nobody unless a tariff measures surge.
func (g *Gauge) Run(ctx context.Context) {
	for async.Sleep(ctx, countEvery) {
		switch {
		case !g.wanted():
			g.last.Store(&reading{at: time.Now()})
		case g.router.Leader(catalog.Partition) == g.router.Self():
			g.measure(ctx)
		default:
			g.copy(ctx)
		}
	}
}

func (g *Gauge) wanted() bool {
	return slices.ContainsFunc(g.cache.View().Tariffs, func(t catalog.CityTariff) bool { return t.Tariff.Surge != nil && t.Tariff.Surge.Sensitivity > 0 })
}

// measure drops a partial count, since cars that it missed would raise prices.
func (g *Gauge) measure(ctx context.Context) {
	waiting, ok := g.census.WaitingRiders(ctx)
	demand := surge.DemandOf(waiting)
	var free surge.Counts
	if ok && len(demand) > 0 {
		free, ok = g.census.FreeCars(ctx, demand.Reach())
	}
	if ok { // one count says little of a long gap before it
		elapsed := min(time.Since(g.last.Load().at), 2*countEvery)
		g.last.Store(&reading{field: g.field().After(elapsed.Milliseconds(), demand, free), at: time.Now()})
	}
}

func (g *Gauge) copy(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, countEvery)
	defer cancel()
	if got, err := g.fetch.Call(ctx, catalog.Partition, struct{}{}); err == nil {
		g.last.Store(&reading{field: got.Field, at: time.Now().Add(-got.Age)})
	}
}

func (g *Gauge) field() surge.Field {
	if last := g.last.Load(); time.Since(last.at) < staleAfter {
		return last.field
	}
	return nil
}

func (g *Gauge) stats() (cells int, age time.Duration) {
	if !g.wanted() {
		return 0, 0
	}
	return len(g.field()), time.Since(g.last.Load().at)
}
