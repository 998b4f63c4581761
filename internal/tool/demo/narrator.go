package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/replay"
)

const (
	lineGap     = 400 * time.Millisecond
	inviteEvery = 15 * time.Second // the invitation scrolls away
)

// narrator prints some of the city's events, and all of the user's own trips.
type narrator struct {
	out  io.Writer
	url  string
	ctx  context.Context
	city *city

	narratedAt, invitedAt time.Time
}

func (n *narrator) invite() {
	from, to := n.city.example[0], n.city.example[1]
	body := fmt.Sprintf(`{"rider_id":"me","pickup":{"lat":%.4f,"lng":%.4f},"dropoff":{"lat":%.4f,"lng":%.4f}}`, from.Lat, from.Lng, to.Lat, to.Lng)
	fmt.Fprintf(n.out, "\nWatch the city and book a ride at %[1]s\n\nOr hail one from another terminal:\n\n"+
		"  curl %[1]s/v1/trips -H 'Content-Type: application/json' -H \"Idempotency-Key: ride-$(date +%%s)\" -d '%[2]s'\n\n", n.url, body)
}

func (n *narrator) narrate(event replay.Event) {
	now, mine := time.Now(), event.Row == 0
	if n.ctx.Err() != nil || !mine && now.Sub(n.narratedAt) < lineGap {
		return
	}
	n.narratedAt = now
	if mine {
		fmt.Fprintf(n.out, "%s  >>> %s\n", now.Format(time.TimeOnly), n.describe(event, "your rider"))
		if event.Status == client.TripAccepted {
			fmt.Fprintf(n.out, "          >>> follow it: curl %s/v1/trips/%s\n", n.url, event.TripID)
		}
		return
	}
	fmt.Fprintf(n.out, "%s  %s\n", now.Format(time.TimeOnly), n.describe(event, fmt.Sprintf("rider %d", event.Row)))
	if now.Sub(n.invitedAt) > inviteEvery {
		n.invitedAt = now
		fmt.Fprintf(n.out, "\nSo far: %d requested, %d completed, mean wait %.0f s.", event.Progress.Requested, event.Progress.Completed, event.Progress.MeanWaitS)
		n.invite()
	}
}

func (n *narrator) describe(event replay.Event, rider string) string {
	from, to := n.city.placeName(event.Pickup), n.city.placeName(event.Dropoff)
	switch event.Status {
	case client.TripSearching:
		return fmt.Sprintf("%s wants to go from %s to %s", rider, from, to)
	case client.TripAccepted:
		return fmt.Sprintf("car %d is on its way to %s in %s", event.Car, rider, from)
	case client.TripInProgress:
		return fmt.Sprintf("car %d picks up %s", event.Car, rider)
	case client.TripCompleted:
		return fmt.Sprintf("car %d drops off %s in %s", event.Car, rider, to)
	}
	return fmt.Sprintf("the trip for %s is %s", rider, event.Status)
}
