package fleet

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/client"
)

const (
	mapEvery = 3 * time.Second
	// street is a map far from the towns. Its one road is a little longer in each load.
	street = `<osm version="0.6"><node id="1" lat="1" lon="1"/><node id="2" lat="1" lon="%.4f"/>` +
		`<way id="1"><nd ref="1"/><nd ref="2"/><tag k="highway" v="residential"/></way></osm>`
)

// loadMaps replaces a map again and again, through any node. A cluster that takes a map can also take a taximeter.
func (a *actor) loadMaps(ctx context.Context, acknowledged *atomic.Uint64) {
	for i := 0; a.pause(ctx, mapEvery) && !a.fleet.quiescing.Load(); i++ {
		file := fmt.Appendf(nil, street, 1.01+float64(i)/1e4)
		ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
		api := a.randomNode().api
		loaded, err := api.LoadMap(ctx, "street", bytes.NewReader(file), int64(len(file)), client.MapOptions{})
		if err == nil {
			_, _ = api.PutTariff(ctx, client.DefaultTariff, a.repriced(meteredTariff())) // the next round makes up for a failure
			a.raisePrices(ctx, api)
		}
		if cancel(); err == nil {
			acknowledged.Store(loaded.Version)
		}
	}
}

// CheckMaps fails if a node has neither the last map that was acknowledged nor a later one.
func (f *Fleet) CheckMaps(ctx context.Context) error {
	for _, n := range *f.nodes.Load() {
		want := f.region(n.region).mapVersion.Load()
		if want == 0 {
			continue
		}
		list, err := n.api.Maps(ctx)
		if err != nil {
			return fmt.Errorf("listing the maps of %s: %w", n.url, err)
		}
		if len(list.Maps) == 0 || list.Maps[0].Version < want {
			return fmt.Errorf("version %d of the map was acknowledged, and %s has %+v", want, n.url, list.Maps)
		}
	}
	return nil
}
