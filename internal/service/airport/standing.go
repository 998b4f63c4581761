package airport

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
)

const (
	// copyLifetime is how long a copy of a queue answers for it.
	copyLifetime = 750 * time.Millisecond
	// newcomerLifetime is how long it answers for a driver whom it lacks.
	newcomerLifetime = 25 * time.Millisecond
	// copyTimeout is the longest that a reply waits for a queue.
	copyTimeout = 500 * time.Millisecond
)

// Standing is where a driver is in a queue. The zero value means in none.
type Standing struct {
	AirportID string
	Position  int // from 1
	Length    int
}

// copies holds the queues that this node's replies have lately needed.
type copies struct {
	mu        sync.Mutex
	byAirport map[string]*queueCopy
	prunedAt  time.Time
}

// queueCopy is one reading of a queue, shared by all who need it meanwhile.
type queueCopy struct {
	askedAt time.Time
	done    chan struct{} // closed once the rest is set
	entries []dispatch.QueueEntry
	indexOf map[string]int // by driver; nil if the queue could not be read
}

// Standings gives each driver's standing. It is zero for a driver who is in no
// queue, which costs nothing, or whose queue cannot be read just now.
func (s *Service) Standings(ctx context.Context, drivers ...*dispatch.Driver) []Standing {
	var needed map[string]*queueCopy
	for _, d := range drivers {
		if airportID := d.Queued().AirportID; airportID != "" {
			if needed == nil {
				needed = map[string]*queueCopy{}
			}
			if c := needed[airportID]; c == nil || c.lacks(d) {
				needed[airportID] = s.copyFor(d)
			}
		}
	}
	standings := make([]Standing, len(drivers))
	for i, d := range drivers {
		if c := needed[d.Queued().AirportID]; c != nil {
			select {
			case <-c.done:
				standings[i] = c.standing(d)
			case <-ctx.Done():
			}
		}
	}
	return standings
}

// copyFor finds a copy that is new enough for the driver, or starts to read one.
func (s *Service) copyFor(d *dispatch.Driver) *queueCopy {
	all, airportID := &s.copies, d.QueuePlace.AirportID
	all.mu.Lock()
	defer all.mu.Unlock()
	if c := all.byAirport[airportID]; c != nil {
		if age := time.Since(c.askedAt); age < newcomerLifetime || age < copyLifetime && !c.lacks(d) {
			return c
		}
	}
	if all.byAirport == nil {
		all.byAirport = map[string]*queueCopy{}
	}
	if time.Since(all.prunedAt) > copyLifetime {
		maps.DeleteFunc(all.byAirport, func(_ string, c *queueCopy) bool { return time.Since(c.askedAt) > copyLifetime })
		all.prunedAt = time.Now()
	}
	c := &queueCopy{askedAt: time.Now(), done: make(chan struct{})}
	all.byAirport[airportID] = c
	go s.fill(c, airportID)
	return c
}

func (s *Service) fill(c *queueCopy, airportID string) {
	defer close(c.done)
	ctx, cancel := context.WithTimeout(context.Background(), copyTimeout)
	defer cancel()
	entries, err := s.fetch(ctx, airportID)
	if err != nil {
		s.config.Log.Debug("an airport's queue could not be read", "airport", airportID, "error", err)
		return
	}
	c.entries, c.indexOf = entries, make(map[string]int, len(entries))
	for i, e := range entries {
		c.indexOf[e.DriverID] = i
	}
}

// lacks reports whether the queue has been read, and had not heard of the driver's place.
func (c *queueCopy) lacks(d *dispatch.Driver) bool {
	select {
	case <-c.done:
		i, listed := c.indexOf[d.ID]
		return c.indexOf != nil && (!listed || c.entries[i] != entryOf(d))
	default:
		return false
	}
}

// standing believes the driver's own record, which may be newer than the copy.
func (c *queueCopy) standing(d *dispatch.Driver) Standing {
	if c.indexOf == nil {
		return Standing{}
	}
	ahead, _ := slices.BinarySearchFunc(c.entries, entryOf(d), dispatch.QueueEntry.Compare)
	length := len(c.entries)
	if i, listed := c.indexOf[d.ID]; !listed {
		length++
	} else if i < ahead {
		ahead--
	}
	return Standing{AirportID: d.QueuePlace.AirportID, Position: ahead + 1, Length: length}
}
