package main

import (
	"context"
	"fmt"
	"text/tabwriter"
)

const (
	manhattanKm = 7.7 // the side of a square of its area
	// These are how much more an update and a search may cost on twice the nodes.
	updateGrowth, searchGrowth = 1.4, 1.5
)

// shape is a cluster and its fleet.
type shape struct {
	name                   string
	nodes, drivers, cities int
	cityKm                 float64
}

type shapeCosts struct {
	bytes         float64
	update, query cost
}

// growth measures a tenth of the fleet, all of it and ten times it; a tenth in
// one crowded box; and all of it on twice the nodes. With onlyNodes, the fleet stays whole.
func growth(ctx context.Context, b *bench, onlyNodes bool) error {
	drivers, cities, km := b.load.Drivers, b.load.Cities, b.load.CityKm
	tenth := max(drivers/10, 1)
	base, wide := shape{"base", b.nodes, drivers, cities, km}, shape{"wide", 2 * b.nodes, drivers, cities, km}
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nNODES\tDRIVERS\tCITIES\tµs CPU PER UPDATE\tµs CPU PER NEARBY\tBYTES PER DRIVER, ALL COPIES")
	measured := map[shape]shapeCosts{}
	shapes := []shape{
		{"small", b.nodes, tenth, cities, km}, base, {"large", b.nodes, 10 * drivers, cities, km}, {"manhattan", b.nodes, tenth, 1, manhattanKm}, wide,
	}
	if onlyNodes {
		shapes = []shape{base, wide}
	}
	for _, s := range shapes {
		b.logf("growth: %d drivers in %d cities on %d nodes", s.drivers, s.cities, s.nodes)
		c, err := s.measure(ctx, *b)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		measured[s] = c
		fmt.Fprintf(table, "%d\t%d\t%d of %g km\t%s\t%s\t%.0f\n", s.nodes, s.drivers, s.cities, s.cityKm, number(c.update.serverUs()), number(c.query.serverUs()), c.bytes)
	}
	judge := func(work string, few, many cost, most float64) {
		ratio := many.serverUs() / few.serverUs()
		fmt.Fprintf(table, "%s on %d nodes costs %.2f times what it does on %d, against at most %g: %s\n", work, wide.nodes, ratio, base.nodes, most, verdict(ratio <= most))
	}
	judge("an update", measured[base].update, measured[wide].update, updateGrowth)
	judge("a search", measured[base].query, measured[wide].query, searchGrowth)
	return nil
}

func (s shape) measure(ctx context.Context, b bench) (c shapeCosts, err error) {
	b.nodes, b.load.Drivers, b.load.Cities, b.load.CityKm = s.nodes, s.drivers, s.cities, s.cityKm
	h, err := b.startHailring(ctx, s.name)
	if err != nil {
		return c, err
	}
	defer h.Stop()
	perCopy, err := memory(ctx, h, s.drivers)
	if err != nil {
		return c, err
	}
	c.bytes, h.name = perCopy.value*copies, s.name+"-nearby"
	if c.query, err = h.nearby(ctx, b.load.RadiusM); err != nil {
		return c, err
	}
	h.name = s.name + "-batch"
	c.update, err = h.updates(ctx, b.load.Batch)
	return c, err
}
