package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"

	"github.com/hailring/hailring/internal/tool/load"
	"github.com/hailring/hailring/scripts/internal/peers"
)

const (
	// writesPerTrip is what a trip's, a driver's and a rider's records would
	// need, at one compare-and-set for each change.
	writesPerTrip = 14
	recordBytes   = 256
)

// tripLoad is whole trips, flat out, for a fleet that reports as real ones do.
func (h *hailring) tripLoad() load.Config {
	config := h.load
	config.Drivers, config.Trips = h.tripDrivers, true
	config.Rate = float64(config.Drivers) / load.ReportEvery.Seconds()
	return config
}

func hailringTrips(ctx context.Context, b *bench, name string) (figure, error) {
	h, err := b.startHailring(ctx, name)
	if err != nil {
		return figure{}, err
	}
	defer h.Stop()
	config := h.tripLoad()
	if err := load.Populate(ctx, config); err != nil {
		return figure{}, err
	}
	c, err := h.measure(ctx, config, func(report *load.Report) *load.Stats { return report.Trips })
	return figure{c.perSecond(), c.String()}, err
}

// etcdTrips has each client rewrite its own key, straight at the leader. Nothing
// is read, matched or contended, so this is the most that etcd could give.
func etcdTrips(ctx context.Context, b *bench, _ string) (figure, error) {
	dir, err := os.MkdirTemp(b.dir, "etcd")
	if err != nil {
		return figure{}, err
	}
	etcd, err := peers.StartEtcd(ctx, b.etcd, dir)
	if err != nil {
		return figure{}, err
	}
	defer etcd.Stop()
	leader, err := etcd.Leader(ctx)
	if err != nil {
		return figure{}, err
	}
	record, versions := make([]byte, recordBytes), make([]uint64, b.load.TripClients)
	_, _ = rand.Read(record) // never fails
	c, err := meter(etcd.PIDs(), func() (cost, error) {
		return flatOut(ctx, len(versions), b.load.Duration, func(client, _ int) error {
			versions[client]++
			return etcd.CompareAndSet(ctx, leader, "trip/"+strconv.Itoa(client), versions[client]-1, record)
		})
	})
	writes := c.perSecond()
	c.operations /= writesPerTrip
	return figure{c.perSecond(), fmt.Sprintf("%.0f compare-and-sets a second, or at %d to a trip, %v", writes, writesPerTrip, c)}, err
}
