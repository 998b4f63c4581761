package dispatch

// EventRated is the kind of event for a Rate.
const EventRated = "trip.rated"

// AlreadyRated refuses a second rating by the same side.
const AlreadyRated Code = "already_rated"

const msgRated MessageType = 100 // trip to the home of the person rated

// Ratings are what the two sides of a completed trip have given each other.
type Ratings struct {
	ByRider  Rating `cbor:"1,keyasint,omitzero"`
	ByDriver Rating `cbor:"2,keyasint,omitzero"`
}

// Rating has from 1 to 5 Stars, or is zero.
type Rating struct {
	Stars int   `cbor:"1,keyasint"`
	Token Token `cbor:"2,keyasint"`
}

// Rate gives a Rating, in the trip's partition.
type Rate struct {
	TripID string `cbor:"1,keyasint"`
	By     Party  `cbor:"2,keyasint"`
	Rating Rating `cbor:"3,keyasint"`
	// Cluster names the Tally, and Generation is the ErasedAt of the person rated.
	Cluster    string `cbor:"4,keyasint"`
	Generation int64  `cbor:"5,keyasint,omitempty"`
}

// rated is the body of a msgRated.
type rated struct {
	Person     Person `cbor:"1,keyasint"`
	Generation int64  `cbor:"2,keyasint,omitempty"`
	Tally      Tally  `cbor:"3,keyasint"`
}

// Rated is whom one side of the trip rates.
func (t *Trip) Rated(by Party) Person {
	if by == ByRider {
		return Person{ByDriver, t.DriverID}
	}
	return Person{ByRider, t.RiderID}
}

func (s *step) rate(c *Rate) Result {
	t := s.editTrip(c.TripID)
	if t == nil || t.Status != Completed {
		return Result{Refusal: refuse(WrongState, "only a completed trip can be rated")}
	}
	t.Ratings = copyOr(t.Ratings, Ratings{})
	given, number := &t.Ratings.ByRider, int64(1)
	if c.By == ByDriver {
		given, number = &t.Ratings.ByDriver, 2
	}
	switch {
	case *given == c.Rating:
		return Result{Trip: t}
	case given.Stars != 0:
		return Result{Refusal: refuse(AlreadyRated, "the %s has rated this trip already", c.By)}
	}
	*given = c.Rating
	s.PutTrip(t)
	s.Emit(Event{Trip: t.forEvent(), Kind: EventRated, Number: number})
	// A hail's unknown rider has no profile, and a trip from before an erasure must not bring one back.
	if person := t.Rated(c.By); person.ID != t.ID && t.CreatedAt > c.Generation && !s.erased(t, person) {
		s.send(Message{Type: msgRated, TripID: t.ID, Rated: &rated{person, c.Generation, Tally{c.Cluster, 1, int64(c.Rating.Stars)}}})
	}
	return Result{Trip: t}
}

func (s *step) tally(r *rated) {
	p, sum := s.profileAt(r.Person, r.Generation), r.Tally
	if p == nil {
		return
	}
	for _, t := range p.Ratings {
		if t.Cluster == sum.Cluster {
			sum.Count, sum.Stars = sum.Count+t.Count, sum.Stars+t.Stars
		}
	}
	s.putProfile(p.Merge(&Profile{Generation: p.Generation, Ratings: []Tally{sum}}))
}
