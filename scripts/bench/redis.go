package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/hailring/hailring/internal/tool/load"
	"github.com/hailring/hailring/scripts/internal/peers"
)

// redisFleet keeps the fleet as suits Redis best: one sorted set for each city,
// batches that stay within a city, and searches spread over all three servers.
// Unlike Hailring, it keeps no times or availability, and expires nothing.
type redisFleet struct {
	*peers.Redis
	load  load.Config
	fleet load.Fleet
	ids   []string
}

func (b *bench) startRedis(ctx context.Context) (*redisFleet, error) {
	servers, err := peers.StartRedis(ctx, b.redis, b.dir)
	if err != nil {
		return nil, err
	}
	r := &redisFleet{Redis: servers, load: b.load, fleet: b.load.Fleet(), ids: make([]string, b.load.Drivers)}
	for driver := range r.ids {
		r.ids[driver] = load.DriverID(driver)
	}
	return r, nil
}

func (r *redisFleet) populate(ctx context.Context) error {
	const batch = 1000
	conn, err := r.Dial(ctx, 0)
	if err != nil {
		return err
	}
	defer conn.Close()
	for n := range r.batchesInFleet(batch) {
		if _, err := r.add(conn, n, batch, 0); err != nil {
			return err
		}
	}
	return r.AwaitReplicas(ctx)
}

func (r *redisFleet) batchesInFleet(batch int) int {
	return (len(r.ids) + r.load.Cities*batch - 1) / (r.load.Cities * batch) * r.load.Cities
}

// add sends the n-th batch as one GEOADD, and says how many drivers it held.
func (r *redisFleet) add(conn redis.Conn, n, batch int, at time.Duration) (sent int, err error) {
	n %= r.batchesInFleet(batch)
	cities := r.load.Cities
	first := n/cities*cities*batch + n%cities
	args := append(make(redis.Args, 0, 1+3*batch), cityKey(r.fleet.City(first)))
	for driver := first; sent < batch && driver < len(r.ids); driver, sent = driver+cities, sent+1 {
		p := r.fleet.Position(driver, at)
		args = append(args, degrees(p.Lng), degrees(p.Lat), r.ids[driver])
	}
	if sent > 0 {
		_, err = conn.Do("GEOADD", args...)
	}
	return sent, err
}

func (r *redisFleet) updates(ctx context.Context, batch int) (cost, error) {
	if err := r.populate(ctx); err != nil {
		return cost{}, err
	}
	var updated atomic.Int64
	c, err := r.drive(ctx, 1, func(conn redis.Conn, n int) error {
		sent, err := r.add(conn, n, batch, load.FlatOutTime(n, r.batchesInFleet(batch)))
		updated.Add(int64(sent))
		return err
	})
	c.operations = float64(updated.Load())
	return c, err
}

func (r *redisFleet) nearby(ctx context.Context, radiusM float64) (cost, error) {
	var found atomic.Int64
	c, err := r.drive(ctx, copies, func(conn redis.Conn, n int) error {
		at, city := r.fleet.Rider(n)
		// With ANY, Redis would be faster but would not give the nearest.
		drivers, err := redis.Values(conn.Do("GEOSEARCH", cityKey(city), "FROMLONLAT", degrees(at.Lng), degrees(at.Lat),
			"BYRADIUS", radiusM, "m", "ASC", "COUNT", r.load.Limit, "WITHCOORD", "WITHDIST"))
		found.Add(int64(len(drivers)))
		return err
	})
	c.found = int(found.Load())
	return c, err
}

// drive spreads its connections over the first few servers.
func (r *redisFleet) drive(ctx context.Context, servers int, do func(conn redis.Conn, n int) error) (cost, error) {
	conns := make([]redis.Conn, r.load.Connections)
	for i := range conns {
		conn, err := r.Dial(ctx, i%servers)
		if err != nil {
			return cost{}, fmt.Errorf("connecting: %w", err)
		}
		defer conn.Close()
		conns[i] = conn
	}
	return meter(r.PIDs(), func() (cost, error) {
		c, err := flatOut(ctx, len(conns), r.load.Duration, func(client, n int) error { return do(conns[client], n) })
		if err != nil {
			return c, err
		}
		return c, r.AwaitReplicas(ctx)
	})
}

func cityKey(city int) string { return "drivers:" + strconv.Itoa(city) }

// degrees rounds as Hailring's requests do, so that Redis parses no more digits.
func degrees(value float64) float64 { return math.Round(value*1e6) / 1e6 }
