package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/tool/load"
)

const (
	// phonesPerSender is enough that a phone's last fix has been read before its next is sent.
	phonesPerSender = 64
	// metricsAge is how old a node's counters may be.
	metricsAge = time.Second

	idleStreamBytes = 20_000
	offerSamples    = 200
	offerMs         = 50
)

// phone is a driver's stream.
type phone struct {
	*websocket.Conn
	driver int
}

// arrival is an offer, and when it reached its phone.
type arrival struct {
	driver client.Driver
	at     time.Time
}

// connect opens a stream for each of the first drivers, which lasts until its node stops.
func (h *hailring) connect(ctx context.Context, count int, nodeOf func(driver int) int, offers chan<- arrival) ([]phone, error) {
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + h.load.Token}}}
	phones := make([]phone, count)
	var dials errgroup.Group
	dials.SetLimit(h.load.Connections)
	for driver := range phones {
		dials.Go(func() error {
			url := h.load.URLs[nodeOf(driver)%h.nodes] + "/v1/drivers/" + load.DriverID(driver) + "/stream"
			conn, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // Dial does
			if err == nil {
				_, _, err = conn.Read(ctx)
			}
			if err != nil {
				return fmt.Errorf("stream %d of %d: %w", driver, count, err)
			}
			phones[driver] = phone{conn, driver}
			go phones[driver].listen(offers)
			return nil
		})
	}
	return phones, dials.Wait()
}

func (p phone) listen(offers chan<- arrival) {
	for {
		_, data, err := p.Read(context.Background())
		if err != nil {
			_ = p.CloseNow()
			return
		}
		if a := (arrival{at: time.Now()}); json.Unmarshal(data, &a.driver) == nil && a.driver.Offer != nil {
			select {
			case offers <- a:
			default:
			}
		}
	}
}

func (p phone) report(fleet load.Fleet, at time.Duration) error {
	return p.Write(context.Background(), websocket.MessageText, load.FixBody(fleet.Position(p.driver, at)))
}

// streamed has each sender go round its phones, with one write for each fix, and
// then wait for the last phone's to be acknowledged. It counts the fixes that were stored.
func streamed(ctx context.Context, system positions, drivers int) (figure, error) {
	h, ours := system.(*hailring)
	if !ours {
		return updates(1, cost.perSecond)(ctx, system, drivers)
	}
	if err := h.populateFor(ctx, settings.Defaults().PositionTTLS); err != nil {
		return figure{}, err
	}
	senders, fleet := h.load.Connections, h.load.Fleet()
	phones, err := h.connect(ctx, senders*phonesPerSender, func(driver int) int { return driver / phonesPerSender }, nil)
	if err != nil {
		return figure{}, err
	}
	before, err := h.stored(ctx)
	if err != nil {
		return figure{}, err
	}
	awaitProfiles := h.startProfiles(ctx, h.load.Duration)
	c, err := meter(h.pids(), func() (cost, error) {
		defer time.Sleep(settle)
		return flatOut(ctx, senders, h.load.Duration, func(sender, n int) error {
			own := phones[sender*phonesPerSender:][:phonesPerSender]
			for _, p := range own {
				if err := p.report(fleet, load.FlatOutTime(n, senders)); err != nil {
					return err
				}
			}
			return own[len(own)-1].Ping(ctx)
		})
	})
	if err != nil {
		return figure{}, err
	}
	after, err := h.stored(ctx)
	if err != nil {
		return figure{}, err
	}
	sent := c.operations * phonesPerSender
	c.operations = after - before
	return figure{c.perSecond(), fmt.Sprintf("%v; %.1f%% of those sent were stored", c, 100*c.operations/sent)}, awaitProfiles()
}

func (h *hailring) stored(ctx context.Context) (float64, error) {
	time.Sleep(metricsAge)
	return h.sumMetric(ctx, "hailring_position_updates_total")
}

func (h *hailring) heapAndStacks(ctx context.Context) (float64, error) {
	heap, err := h.LiveBytes(ctx)
	if err != nil {
		return 0, err
	}
	stacks, err := h.sumMetric(ctx, "go_memstats_stack_inuse_bytes")
	return heap + stacks, err
}

func (h *hailring) sumMetric(ctx context.Context, name string) (sum float64, _ error) {
	for _, node := range h.running() {
		text, err := h.get(ctx, node, "/metrics")
		if err != nil {
			return 0, err
		}
		match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(text)
		if match == nil {
			return 0, fmt.Errorf("the metrics of %s lack %s", node.HTTP, name)
		}
		value, _ := strconv.ParseFloat(string(match[1]), 64) // Prometheus wrote it
		sum += value
	}
	return sum, nil
}

// streams holds many streams on one node, each of which has sent a fix. It
// measures their memory, and then how soon an offer reaches its phone.
func streams(ctx context.Context, b *bench) error {
	h, err := b.startHailring(ctx, "streams")
	if err != nil {
		return err
	}
	defer h.Stop()
	h.load.Drivers = b.streams
	if err := h.populate(ctx); err != nil {
		return err
	}
	before, err := h.heapAndStacks(ctx)
	if err != nil {
		return err
	}
	offers, fleet := make(chan arrival, 1), h.load.Fleet()
	phones, err := h.connect(ctx, b.streams, func(int) int { return 0 }, offers)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(phones, 4*phonesPerSender) {
		for _, p := range some {
			_ = p.report(fleet, 0) // a failure shows as a missing offer
		}
		_ = some[len(some)-1].Ping(ctx)
	}
	after, err := h.heapAndStacks(ctx)
	if err != nil {
		return err
	}
	each := (after - before) / float64(b.streams)
	fmt.Fprintf(b.out, "\nan idle stream, of %d on one node: %.0f bytes of live heap and stack, against at most %d: %s\n",
		b.streams, each, idleStreamBytes, verdict(each <= idleStreamBytes))

	delays, err := h.offerDelays(ctx, phones[:min(len(phones), offerSamples)], offers)
	if err != nil {
		return err
	}
	p99 := delays[(len(delays)-1)*99/100]
	fmt.Fprintf(b.out, "from a match to the offer on the phone, in %d trips: median %.1f ms, p99 %.1f ms, against at most %d: %s\n",
		len(delays), delays[len(delays)/2], p99, offerMs, verdict(p99 <= offerMs))
	return nil
}

// offerDelays books a trip beside each phone. An offer's time runs from the
// matching round, so each delay includes the commits of the round and of the hold.
func (h *hailring) offerDelays(ctx context.Context, phones []phone, offers <-chan arrival) (sortedMs []float64, _ error) {
	fleet, lasts := h.load.Fleet(), settings.Seconds(settings.Defaults().OfferTimeoutS)
	for _, p := range phones {
		at := client.Coordinates(fleet.Position(p.driver, 0)).Point()
		if err := p.report(fleet, 0); err != nil {
			return nil, err
		}
		trip, err := h.api.RequestTrip(ctx, client.TripRequest{RiderID: load.DriverID(p.driver), Pickup: at, Dropoff: client.Point{Lat: at.Lat + 0.05, Lng: at.Lng}})
		if err != nil {
			return nil, err
		}
		var a arrival
		for timeout := time.After(lasts); a.driver.Offer == nil || a.driver.Offer.TripID != trip.ID; {
			select {
			case a = <-offers:
			case <-timeout:
				return nil, fmt.Errorf("no phone was offered trip %s", trip.ID)
			}
		}
		sortedMs = append(sortedMs, a.at.Sub(a.driver.Offer.ExpiresAt.Add(-lasts)).Seconds()*1000)
		if _, err := h.api.Cancel(ctx, trip.ID, client.Cancellation{By: client.ByRider}); err != nil {
			return nil, err
		}
	}
	slices.Sort(sortedMs)
	return sortedMs, nil
}
