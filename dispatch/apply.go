package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// ErrUnknownCommand means that a command or message comes from a newer Hailring.
var ErrUnknownCommand = errors.New("unknown command")

// Store is one partition's state. A getter returns nil for a record that does
// not exist, and sees every earlier put.
type Store interface {
	PeopleStore
	// Region is the name under which the partition promises drivers, or "" if it promises any.
	Region() string
	SetRegion(name string)
	Trip(id string) *Trip
	PutTrip(t *Trip)
	Driver(id string) *Driver
	PutDriver(d *Driver)
	Rider(id string) *Rider
	PutRider(r *Rider)
	Receipt(riderID, key string) *Receipt
	PutReceipt(riderID, key string, r *Receipt)
	DeleteReceipt(riderID, key string)
	Registration(vehicleID string) *Registration
	PutRegistration(r *Registration)
	// Enqueue puts a driver in an airport's queue, in place of any earlier entry there.
	Enqueue(airportID string, e QueueEntry)
	Dequeue(airportID, driverID string)
	Settlement(account fare.Account, key string) *Settlement
	PutSettlement(x *Settlement)
	// Post adds to the ledger.
	Post(p fare.Posting)
	// Emit adds an event to the feed. PutTrip must itself emit the trip's Changes.
	Emit(e Event)
	// Freeze is never nil.
	Freeze() *Freeze
	// Clock is the time of the latest command.
	Clock() int64
	SetClock(now int64)
}

// Command is one step for a partition. Exactly one field besides At and Version is set.
// Applying a command again, however late, changes nothing, except for a
// Message or a Repair, which the caller must apply once.
type Command struct {
	// At is the proposer's clock. Only a SetBack makes a partition's time run
	// backwards, so otherwise an earlier one counts as the last.
	At      int64    `cbor:"1,keyasint"`
	Book    *Book    `cbor:"2,keyasint,omitempty"`
	Act     *Act     `cbor:"3,keyasint,omitempty"`
	Shift   *Shift   `cbor:"4,keyasint,omitempty"`
	Round   *Round   `cbor:"5,keyasint,omitempty"`
	Message *Message `cbor:"6,keyasint,omitempty"`
	// Sightings are for drivers whose home this partition is.
	Sightings []Sighting `cbor:"7,keyasint,omitempty"`
	Board     *Board     `cbor:"20,keyasint,omitempty"`
	Register  *Register  `cbor:"30,keyasint,omitempty"`
	Amend     *Amend     `cbor:"60,keyasint,omitempty"`
	Settle    *Settle    `cbor:"61,keyasint,omitempty"`
	Decide    *Decide    `cbor:"42,keyasint,omitempty"`
	Abandon   *Abandon   `cbor:"43,keyasint,omitempty"`
	SetBack   *SetBack   `cbor:"44,keyasint,omitempty"`
	Assign    *Assign    `cbor:"130,keyasint,omitempty"`
	Hail      *Hail      `cbor:"131,keyasint,omitempty"`
	// Import and Unregister are of Version2.
	Import     *Import     `cbor:"150,keyasint,omitempty"`
	Unregister *Unregister `cbor:"151,keyasint,omitempty"`
	Edit       *Edit       `cbor:"110,keyasint,omitempty"`
	Visit      *Visit      `cbor:"111,keyasint,omitempty"`
	// Settlement, Report and Tick are of Version2. A Tick only moves the partition's time on.
	Settlement *Settlement    `cbor:"190,keyasint,omitempty"`
	Report     *Report        `cbor:"191,keyasint,omitempty"`
	Tick       bool           `cbor:"192,keyasint,omitempty"`
	SetExtra   *SetExtra      `cbor:"170,keyasint,omitempty"`
	People     *PeopleCommand `cbor:"220,keyasint,omitempty"`
	Moves      *Moves         `cbor:"260,keyasint,omitempty"`
	// Repair is only for a partition that a recovery has sealed.
	Repair *Repair `cbor:"80,keyasint,omitempty"`
	// Version is the cluster's, as the proposer knew it. It picks the rules, so a
	// command from an old log gives its old result.
	Version Version `cbor:"100,keyasint,omitempty"`
}

// Result is the answer to a command.
type Result struct {
	Refusal *Refusal `cbor:"1,keyasint,omitempty"`
	// TripID is the trip that a Book made, now or earlier.
	TripID string `cbor:"2,keyasint,omitempty"`
	// Trip is the trip after an Act, or as a Book has just made it.
	Trip *Trip `cbor:"3,keyasint,omitempty"`
	// Driver is the driver after a Shift, or as a refused Board found it.
	Driver *Driver `cbor:"4,keyasint,omitempty"`
	// Registration is the vehicle after a Register.
	Registration *Registration `cbor:"30,keyasint,omitempty"`
	// Posting is the number of the posting that an Amend wrote, now or earlier.
	Posting int `cbor:"60,keyasint,omitempty"`
	// Settlement is the one that the command's key has made, now or earlier.
	Settlement *Settlement `cbor:"190,keyasint,omitempty"`
	// Profile is the profile after an EditProfile.
	Profile *Profile `cbor:"220,keyasint,omitempty"`
}

// Refusal says why a command had no effect.
type Refusal struct {
	Code   Code   `cbor:"1,keyasint"`
	Detail string `cbor:"2,keyasint"`
}

// Code names a kind of refusal.
type Code string

// The codes.
const (
	TripNotFound     Code = "trip_not_found"
	WrongState       Code = "wrong_state"
	WrongDriver      Code = "wrong_driver"
	OfferExpired     Code = "offer_expired"
	KeyReused        Code = "idempotency_key_reused"
	TooManyOpenRides Code = "too_many_open_rides"
	OutOfOrder       Code = "out_of_order"
	NoTariff         Code = "no_tariff"
	// StaleBill is not final: judge the action again.
	StaleBill Code = "stale_bill"
	// NotBoarded is not final: apply the command again after a Board.
	NotBoarded Code = "not_boarded"
	// OfferPending is not final: apply the command again once the attempt is answered.
	OfferPending Code = "offer_pending"
)

func refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Check gives ErrUnknownCommand for a command that is malformed, whatever the state.
func (c Command) Check() error {
	switch m := c.Message; {
	case c.Version > Newest:
		return fmt.Errorf("%w: version %d", ErrUnknownCommand, c.Version)
	case c.Act != nil && c.Act.Action.Rule(c.Act.By) == nil, c.Amend != nil && c.Amend.Since() == 0, c.Moves != nil && !c.Moves.wellFormed():
		return ErrUnknownCommand
	case m != nil && (m.Type == MsgCreate && m.Trip == nil || m.carriesHold() && m.Hold == nil || m.Type == msgRegister && m.Register == nil || m.Type == msgRated && m.Rated == nil):
		return fmt.Errorf("%w: message type %d without its body", ErrUnknownCommand, m.Type)
	}
	return nil
}

// Apply runs a command against the store. The messages must be committed with
// the store's changes. The only error is ErrUnknownCommand.
func Apply(store Store, c Command) (Result, []Message, error) {
	if err := c.Check(); err != nil {
		return Result{}, nil, err
	}
	s := &step{Store: store, now: max(c.At, store.Clock()), version: c.Version}
	store.SetClock(s.now)

	var result Result
	switch {
	case c.Book != nil:
		result = s.book(c.Book)
	case c.Act != nil:
		result = s.act(c.Act)
	case c.Assign != nil:
		result = s.assign(c.Assign)
	case c.Hail != nil:
		result = s.hail(c.Hail)
	case c.Edit != nil:
		result = s.edit(c.Edit)
	case c.Visit != nil:
		result = s.visit(c.Visit)
	case c.SetExtra != nil:
		result = s.setExtra(c.SetExtra)
	case c.Shift != nil:
		result = s.shift(c.Shift)
	case c.Board != nil:
		result = s.board(c.Board)
	case c.Register != nil:
		result = s.register(c.Register)
	case c.Import != nil:
		s.importVehicles(c.Import)
	case c.Unregister != nil:
		result = s.unregister(c.Unregister)
	case c.Amend != nil:
		result = s.amend(c.Amend)
	case c.Settle != nil:
		s.settle(c.Settle)
		if c.Settle.Report != nil {
			result = s.report(c.Settle.Report)
		}
	case c.Settlement != nil:
		result = s.recordSettlement(*c.Settlement)
	case c.Report != nil:
		result = s.report(c.Report)
	case c.Moves != nil:
		s.move(c.Moves)
	case c.Tick:
	case c.Decide != nil:
		result = s.decide(c.Decide)
	case c.Abandon != nil:
		s.abandon(c.Abandon)
	case c.SetBack != nil:
		s.setBack(c.SetBack, c.At)
	case c.Round != nil:
		s.round(c.Round)
	case len(c.Sightings) > 0:
		s.sight(c.Sightings)
	case c.Message != nil:
		if err := s.receive(c.Message); err != nil {
			return Result{}, nil, err
		}
	case c.People != nil:
		var err error
		if result, err = s.people(c.People); err != nil {
			return Result{}, nil, err
		}
	case c.Repair != nil:
		if err := s.repair(c.Repair); err != nil {
			return Result{}, nil, err
		}
	default:
		return Result{}, nil, ErrUnknownCommand
	}
	return result, s.outbox, nil
}

// step is one command in progress.
type step struct {
	Store
	now     int64
	version Version
	outbox  []Message
	// actor is who asked for the postings that follow.
	actor string
}

func (s *step) send(m Message) { s.outbox = append(s.outbox, m) }

// maxTokens is how many requests a record remembers. A stray copy lives for a
// few seconds, far fewer requests than this on one record.
const maxTokens = 32

func remember(tokens []Token, token Token) []Token {
	if token == 0 || slices.Contains(tokens, token) {
		return tokens
	}
	return keepNewest(tokens, token, maxTokens)
}

// copyOr returns a copy of a stored record, or of blank if there is none.
func copyOr[T any](stored *T, blank T) *T { return new(*cmp.Or(stored, &blank)) }

// Stored records share their slices with their copies, so these helpers never
// write to the slice that they are given.

func with[T any](items []T, item T) []T { return slices.Concat(items, []T{item}) }

func keepNewest[T any](items []T, item T, most int) []T {
	return with(items[max(0, len(items)-most+1):], item)
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}
