// Package fleet plays riders who compete for too few drivers, and records every
// call that they make.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/dialer"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/audit"
)

const (
	defaultDrivers  = 12
	ridersPerDriver = 2

	// callTimeout is shorter than the server's own, so that abandoned calls are
	// still in flight when their retries arrive.
	callTimeout = 2 * time.Second
)

// towns lie where four shards meet, so that several partitions want each driver.
var towns = []client.Point{{Lat: 40.78125, Lng: -73.828125}, {Lat: 48.1640625, Lng: 11.6015625}}

// Settings make offers and searches run out within a short run, and cars so fast
// and riders so patient that most trips could share or chain.
func Settings() client.SettingsPatch {
	return client.SettingsPatch{
		OfferTimeoutS: new(1.5), SearchTimeoutS: new(6.0), MatchIntervalMs: new(100),
		SpeedKmh: new(120.0), PoolMaxDetour: new(3.0),
	}
}

// Tariff gives a fare to every completed trip, and a fee to many a cancelled one.
// The least of them is above what Stripe will charge.
func Tariff() client.Tariff {
	return client.Tariff{
		Currency: "USD", TimeZone: "America/New_York", Base: 250, PerKm: 155, PerMinute: 35, BookingFee: 75,
		CancelFee: 500, CommissionPercent: 22.5, PoolDiscountPercent: 30,
	}
}

// Config describes a fleet.
type Config struct {
	Seed uint64
	URLs []string // the nodes'
	// Drivers is 12 if zero. There are twice as many riders.
	Drivers int
	// Dial is the real network if nil.
	Dial dialer.Func
	// Token is an operator's, if the nodes have a Secret.
	Token  string
	Secret *auth.Secret
	// RegionOf gives, for each URL, one of Regions. It is nil for a lone cluster.
	RegionOf map[string]string
}

// Fleet is a running set of drivers and riders.
type Fleet struct {
	config    Config
	drivers   int // those of the towns
	regions   []*region
	ctx       context.Context // ends with Stop
	began     time.Time
	http      *http.Client
	nodes     atomic.Pointer[[]node]
	quiescing atomic.Bool
	stop      context.CancelFunc
	riding    atomic.Int32 // riders who are still active
	running   sync.WaitGroup
	roster    []string // the drivers who work until the end
	actors    uint64   // how many have been started
	// shiftsMayBeLost is set by ExpectLostShifts.
	shiftsMayBeLost atomic.Bool
	// stripe is nil until KeepBooks.
	stripe atomic.Pointer[stripetest.Server]

	mu    sync.Mutex
	calls []audit.Call
}

type node struct {
	url, region string
	api         *client.Client
}

// Start sets the fleet going. Call Stop to end it.
func Start(ctx context.Context, config Config) (*Fleet, error) {
	drivers := cmp.Or(config.Drivers, defaultDrivers)
	riders := ridersPerDriver * drivers
	f := &Fleet{config: config, drivers: drivers, began: time.Now(), http: &http.Client{Transport: &http.Transport{DialContext: config.Dial, MaxIdleConnsPerHost: 2 * (drivers + riders)}}}
	if err := f.SetNodes(config.URLs); err != nil {
		return nil, err
	}
	f.ctx, f.stop = context.WithCancel(ctx)
	f.regions = newRegions(config.RegionOf != nil)
	for i := range drivers {
		// A driver begins in one region, so that a slow start is not taken for a cut link.
		f.spawnDriver(actor{id: actorID("driver", i), town: towns[i%len(towns)], region: f.regions[i/len(towns)%len(f.regions)].name, nodeIndex: i, streams: i%3 == 0})
	}
	for i := range riders {
		f.spawnRider(actor{id: actorID("rider", i), town: towns[i%len(towns)], nodeIndex: i}, (*actor).ride)
	}
	for _, r := range f.regions {
		f.spawn(actor{region: r.name}, func(a *actor, ctx context.Context) { a.readFeed(ctx, &r.feed) })
		f.spawn(actor{region: r.name}, func(a *actor, ctx context.Context) { a.loadMaps(ctx, &r.mapVersion) })
	}
	return f, nil
}

// spawn is for the goroutine that started the fleet.
func (f *Fleet) spawn(a actor, play func(*actor, context.Context)) {
	f.actors++
	a.fleet, a.rand = f, rand.New(rand.NewPCG(f.config.Seed, f.actors))
	f.running.Go(func() { play(&a, f.ctx) })
}

func (f *Fleet) spawnDriver(a actor) {
	f.roster = append(f.roster, a.id)
	f.spawn(a, (*actor).drive)
}

// spawnRider starts somebody for whom RidersDone waits.
func (f *Fleet) spawnRider(a actor, play func(*actor, context.Context)) {
	f.riding.Add(1)
	f.spawn(a, func(a *actor, ctx context.Context) {
		defer f.riding.Add(-1)
		play(a, ctx)
	})
}

func actorID(name string, i int) string { return fmt.Sprintf("%s%d", name, i+1) }

// SetNodes says which nodes to call from now on, whether they are up or not.
func (f *Fleet) SetNodes(urls []string) error {
	nodes := make([]node, len(urls))
	for i, url := range urls {
		api, err := f.connect(url, f.config.Token, callTimeout)
		if err != nil {
			return err
		}
		nodes[i] = node{url: url, region: f.config.RegionOf[url], api: api}
	}
	f.nodes.Store(&nodes)
	return nil
}

func (f *Fleet) connect(url, token string, timeout time.Duration) (*client.Client, error) {
	return client.New(client.Config{URLs: []string{url}, Token: token, SingleAttempt: true, AttemptTimeout: timeout, HTTPClient: f.http})
}

// Now is the time on the history's clock.
func (f *Fleet) Now() time.Duration { return time.Since(f.began) }

// Began is when that clock was at zero.
func (f *Fleet) Began() time.Time { return f.began }

// Quiesce ends new requests and breaks. Drivers go on serving the trips that are
// open, and nobody cancels one to help it end.
func (f *Fleet) Quiesce() { f.quiescing.Store(true) }

// RidersDone reports whether, since Quiesce, every rider has seen its last trip end.
func (f *Fleet) RidersDone() bool { return f.riding.Load() == 0 }

// Stop ends the fleet and returns its calls.
func (f *Fleet) Stop() []audit.Call {
	f.stop()
	f.running.Wait()
	f.http.CloseIdleConnections()
	return f.calls
}

func (f *Fleet) record(c audit.Call) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, c)
}
