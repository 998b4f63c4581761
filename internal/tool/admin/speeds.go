package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

// boundsMarginDeg lets in a trip that ends just outside a map's outermost road.
const boundsMarginDeg = 0.01

// Lesson is a trip history, and the maps to teach it to.
type Lesson struct {
	Path    string
	Reading tripfile.Options
	// DropoffTime names a column, as in a tripfile.History.
	DropoffTime string
	// Map, if empty, means every map that has some of the trips.
	Map      string
	Progress io.Writer
}

// Taught is what became of a history.
type Taught struct {
	Rows  int             `json:"rows"`
	Skips []tripfile.Skip `json:"skipped_by_reason"`
	Maps  []TaughtMap     `json:"maps"`
}

// TaughtMap is what one map made of a history's usable rows.
type TaughtMap struct {
	Name string `json:"name"`
	client.Learnt
}

// Learn teaches a history to the cluster's maps. It fails if no trip could be learnt from.
func Learn(ctx context.Context, api *client.Client, l Lesson) (Taught, error) {
	maps, err := l.maps(ctx, api)
	if err != nil {
		return Taught{}, err
	}
	var taught Taught
	var file *tripfile.File
	for _, m := range maps {
		if file == nil || l.Reading.History.Zone.String() != m.TimeZone {
			l.Reading.History = &tripfile.History{DropoffTime: l.DropoffTime}
			if l.Reading.History.Zone, err = time.LoadLocation(m.TimeZone); err != nil {
				return taught, err
			}
			if file, err = tripfile.Load(l.Path, l.Reading); err != nil {
				return taught, err
			}
			taught.Rows, taught.Skips = file.Rows, append([]tripfile.Skip{}, file.Skips...)
		}
		learnt, err := l.teach(ctx, api, m, file)
		if err != nil {
			return taught, fmt.Errorf("map %s: %w; run the same command again, and it goes on from there", plain(m.Name), err)
		}
		taught.Maps = append(taught.Maps, TaughtMap{m.Name, learnt})
	}
	if !slices.ContainsFunc(taught.Maps, func(m TaughtMap) bool { return m.Trips > 0 }) {
		return taught, fmt.Errorf("no trip of %s could be learnt from:\n%s", plain(l.Path), strings.TrimSpace(taught.String()))
	}
	return taught, nil
}

func (l Lesson) maps(ctx context.Context, api *client.Client) ([]client.StreetMap, error) {
	list, err := api.Maps(ctx)
	maps := slices.DeleteFunc(list.Maps, func(m client.StreetMap) bool { return l.Map != "" && m.Name != l.Map })
	switch {
	case err != nil || len(maps) > 0:
		return maps, err
	case l.Map != "":
		return nil, fmt.Errorf("there is no map %q: see hailring roads list", l.Map)
	}
	return nil, errors.New("the cluster has no map to learn speeds on: load one with hailring roads load")
}

// teach deals the trips out over its requests, so that the last, which counts the most, is like the rest.
func (l Lesson) teach(ctx context.Context, api *client.Client, m client.StreetMap, file *tripfile.File) (total client.Learnt, err error) {
	rides := slices.DeleteFunc(slices.Clone(file.Rides), func(r tripfile.Ride) bool { return !inBounds(m, r.Pickup) || !inBounds(m, r.Dropoff) })
	if total.OffMap = len(file.Rides) - len(rides); len(rides) == 0 {
		return total, nil
	}
	fmt.Fprintf(l.Progress, "Teaching %s %d trips (times from %q and %q, in %s unless they name a zone)\n",
		plain(m.Name), len(rides), file.Columns.Time, file.DropoffTime, plain(m.TimeZone))
	parts, squares := (len(rides)+client.MaxPastTrips-1)/client.MaxPastTrips, 0.0
	total.Repeated = true
	for part := range parts {
		var history client.History
		for i := part; i < len(rides); i += parts {
			r := rides[i]
			history.Trips = append(history.Trips, client.PastTrip{
				Pickup: client.Coordinates(r.Pickup).Point(), Dropoff: client.Coordinates(r.Dropoff).Point(), PickedUpAt: r.PickedUp.UTC(), DroppedOffAt: r.DroppedOff.UTC(),
			})
		}
		learnt, err := api.LearnSpeeds(ctx, m.Name, history)
		if err != nil {
			return total, err
		}
		total.Trips, total.OffMap, total.Implausible = total.Trips+learnt.Trips, total.OffMap+learnt.OffMap, total.Implausible+learnt.Implausible
		total.Repeated = total.Repeated && learnt.Repeated
		squares += float64(learnt.Trips) * learnt.RMSLEBefore * learnt.RMSLEBefore
		if parts > 1 {
			fmt.Fprintf(l.Progress, "part %d of %d is in force\n", part+1, parts)
		}
	}
	total.RMSLEBefore = math.Sqrt(squares / float64(max(total.Trips, 1)))
	return total, nil
}

func inBounds(m client.StreetMap, p geo.Point) bool {
	return p.Lat >= m.SouthWest.Lat-boundsMarginDeg && p.Lat <= m.NorthEast.Lat+boundsMarginDeg &&
		p.Lng >= m.SouthWest.Lng-boundsMarginDeg && p.Lng <= m.NorthEast.Lng+boundsMarginDeg
}

func (t Taught) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "read %d rows\n", t.Rows)
	for _, skip := range t.Skips {
		fmt.Fprintf(&text, "skipped %s\n", skip)
	}
	for _, m := range t.Maps {
		fmt.Fprintf(&text, "map %s: %d trips learnt, %d off the map, %d too short, fast or slow\n", plain(m.Name), m.Trips, m.OffMap, m.Implausible)
		switch {
		case m.Repeated:
			text.WriteString("  it had learnt these trips already, so nothing changed\n")
		case m.Trips > 0:
			fmt.Fprintf(&text, "  the new speeds are in force; before it learnt each trip, its RMSLE was %.2f\n", m.RMSLEBefore)
		}
	}
	return text.String()
}
