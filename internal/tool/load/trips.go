package load

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/hailring/hailring/client"
)

const (
	tripTimeout = 30 * time.Second
	pollWaitS   = 3 // well within requestTimeout
	// tripDegrees, about 5.5 km northward, keeps a car from seeming about to
	// finish, and so from being given its next trip early.
	tripDegrees = 0.05
	keyHeader   = "Idempotency-Key"
)

var nextAction = map[client.TripStatus]string{
	client.TripOffered: "accept", client.TripAccepted: "arrive", client.TripArrived: "start", client.TripInProgress: "complete",
}

// rider makes whole trips, and acts for whichever driver gets each: request,
// wait for the offer, accept, arrive, start and complete.
type rider struct {
	fleet      Fleet
	run        string // keeps riders and keys apart from those of earlier runs
	path, body []byte

	// The trip, as last seen.
	id, driver string
	version    int64
	status     client.TripStatus
}

func (r *rider) ride(c *connection, n int, _ time.Duration, into *Stats) error {
	if err := r.request(c, n, into); err != nil {
		return err
	}
	if err := r.follow(c, n, into); err != nil {
		// An open trip would hold its driver for good. The first error is the one to report.
		r.body = append(r.body[:0], `{"by":"operator"}`...)
		_ = r.act(c, n, "cancel", into)
		return fmt.Errorf("trip %s: %w", r.id, err)
	}
	into.Count++
	return nil
}

func (r *rider) request(c *connection, n int, into *Stats) error {
	at, _ := r.fleet.Rider(n)
	r.path = append(r.path[:0], "/v1/trips"...)
	r.body = fmt.Appendf(r.body[:0], `{"rider_id":"bench-%s-%d","pickup":{"lat":%.6f,"lng":%.6f},"dropoff":{"lat":%.6f,"lng":%.6f}}`,
		r.run, n, at.Lat, at.Lng, at.Lat+tripDegrees, at.Lng)
	post(&c.request, r.body)
	c.request.Header.Set(keyHeader, r.run)
	defer c.request.Header.Del(keyHeader)
	return r.send(c, n, into)
}

func (r *rider) follow(c *connection, n int, into *Stats) error {
	for deadline := time.Now().Add(tripTimeout); r.status != client.TripCompleted; {
		if r.status.Ended() {
			return fmt.Errorf("it ended %s", r.status)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("it is still %q after %v", r.status, tripTimeout)
		}
		if err := r.step(c, n, into); err != nil {
			return err
		}
	}
	return nil
}

func (r *rider) step(c *connection, n int, into *Stats) error {
	action, driverActs := nextAction[r.status]
	if !driverActs {
		return r.poll(c, n, pollWaitS, into)
	}
	r.body = append(gjson.AppendJSONString(append(r.body[:0], `{"driver_id":`...), r.driver), '}')
	err := r.act(c, n, action, into)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == fasthttp.StatusConflict {
		// The offer has lapsed, or the car has another rider to drop first.
		time.Sleep(pauseAfterError)
		return r.poll(c, n, 0, into)
	}
	return err
}

func (r *rider) poll(c *connection, n, waitS int, into *Stats) error {
	r.path = fmt.Appendf(r.path[:0], "/v1/trips/%s?after_version=%d&wait_s=%d", r.id, r.version, waitS)
	c.request.Header.SetMethod(fasthttp.MethodGet)
	c.request.ResetBody()
	c.request.Header.SetContentLength(0)
	return r.send(c, n, into)
}

func (r *rider) act(c *connection, n int, action string, into *Stats) error {
	r.path = fmt.Appendf(r.path[:0], "/v1/trips/%s/%s", r.id, action)
	post(&c.request, r.body)
	return r.send(c, n, into)
}

// send reads only the few fields that lead a reply, and skips the rest.
func (r *rider) send(c *connection, n int, into *Stats) error {
	body, err := c.send(n, r.path, into)
	if err != nil {
		return err
	}
	id := gjson.GetBytes(body, "id").Str
	if id == "" {
		return fmt.Errorf("the reply is not a trip: %.200q", body)
	}
	r.id, r.driver = id, gjson.GetBytes(body, "driver_id").Str
	r.version, r.status = gjson.GetBytes(body, "version").Int(), client.TripStatus(gjson.GetBytes(body, "status").Str)
	return nil
}
