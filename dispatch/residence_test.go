package dispatch_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/hailring/hailring/dispatch"
)

func (s *store) Region() string        { return s.region }
func (s *store) SetRegion(name string) { s.region = name }

// federation is one driver's home in each of three regions, and the calls on their way between them.
type federation struct {
	*testing.T
	now     int64
	homes   []*store
	pending []func()
}

func newFederation(t *testing.T) *federation {
	f := &federation{T: t, now: 1_000_000}
	for _, name := range []string{"a", "b", "c"} {
		f.homes = append(f.homes, &store{region: name, drivers: map[string]*dispatch.Driver{}, receipts: map[[2]string]*dispatch.Receipt{}})
	}
	return f
}

func (f *federation) apply(home *store, c dispatch.Command) dispatch.Result {
	c.At, c.Version = f.now, dispatch.Version3
	result, _, err := dispatch.Apply(home, c)
	if err != nil {
		f.Fatal(err)
	}
	return result
}

func (f *federation) move(home *store, m dispatch.Move) {
	m.DriverID = "ann"
	f.apply(home, dispatch.Command{Moves: &dispatch.Moves{Region: home.region, List: []dispatch.Move{m}}})
}

func (f *federation) merge(home *store, r *dispatch.Residence) {
	if r != nil {
		f.move(home, dispatch.Move{Kind: dispatch.MoveMerge, Residence: r})
	}
}

func residenceAt(home *store) *dispatch.Residence {
	if d := home.Driver("ann"); d != nil {
		return d.Residence
	}
	return nil
}

func holdsAt(home *store) []dispatch.Hold {
	if d := home.Driver("ann"); d != nil {
		return d.Holds
	}
	return nil
}

// claim runs the protocol of package regions, with every call and reply delayed at random. With cut, it asks nobody.
func (f *federation) claim(home *store, cut bool) {
	f.move(home, dispatch.Move{Kind: dispatch.MoveClaim})
	claim, waiting := residenceAt(home), len(f.homes)
	for _, other := range f.homes {
		f.pending = append(f.pending, func() {
			var reply *dispatch.Residence
			if !cut {
				f.merge(other, claim)
				reply = residenceAt(other)
			}
			f.pending = append(f.pending, func() {
				f.merge(home, reply)
				if waiting--; waiting == 0 && claim.ClaimedBy(home.region) {
					f.move(home, dispatch.Move{Kind: dispatch.MoveSettle})
				}
			})
		})
	}
}

// The numbers of a Hold and a Release, which are stored and so never change.
const holdMessage, releaseMessage dispatch.MessageType = 2, 6

func (f *federation) hold(home *store) {
	trip := strconv.FormatInt(f.now, 10)
	f.apply(home, dispatch.Command{Message: &dispatch.Message{
		Type: holdMessage, TripID: trip, DriverID: "ann", Hold: &dispatch.Hold{TripID: trip, Stage: dispatch.Offered, Kind: dispatch.Ride, Seats: 1},
	}})
}

func (f *federation) release(home *store) {
	for _, h := range holdsAt(home) {
		f.apply(home, dispatch.Command{Message: &dispatch.Message{Type: releaseMessage, TripID: h.TripID, Attempt: h.Attempt, DriverID: "ann"}})
	}
}

func (f *federation) randomStep(random *rand.Rand, faults bool) {
	f.now += random.Int64N(2)
	home, other := f.homes[random.IntN(3)], f.homes[random.IntN(3)]
	switch choice := random.IntN(16); {
	case choice == 0:
		f.claim(home, faults)
	case choice == 1 && home != other:
		f.move(home, dispatch.Move{Kind: dispatch.MoveCede, Region: other.region})
	case choice == 2 && home != other && faults:
		f.move(home, dispatch.Move{Kind: dispatch.MoveReclaim, Region: other.region})
	case choice == 3:
		f.hold(home)
	case choice == 4:
		f.release(home)
	case choice == 5:
		f.apply(home, dispatch.Command{Shift: &dispatch.Shift{DriverID: "ann", Offline: random.IntN(3) == 0, Token: dispatch.Token(random.Uint64() | 1)}})
	case choice < 8:
		stale := residenceAt(other)
		f.pending = append(f.pending, func() { f.merge(home, stale) })
	default:
		f.deliver(random)
	}
}

func (f *federation) deliver(random *rand.Rand) {
	if len(f.pending) > 0 {
		i := random.IntN(len(f.pending))
		call := f.pending[i]
		f.pending = slices.Delete(f.pending, i, i+1)
		call()
	}
}

func (f *federation) heal(random *rand.Rand) {
	for len(f.pending) > 0 {
		f.deliver(random)
	}
	for range 4 {
		for _, home := range f.homes {
			for _, other := range f.homes {
				f.merge(home, residenceAt(other))
			}
		}
	}
}

// promising names the regions that have promised the driver, or could.
func (f *federation) promising() (regions []string) {
	for _, home := range f.homes {
		if len(holdsAt(home)) > 0 || residenceAt(home).Admits(home.region) {
			regions = append(regions, home.region)
		}
	}
	return regions
}

func TestOneRegionAtATimeMayPromiseADriver(t *testing.T) {
	promisers := map[string]bool{}
	for seed := range uint64(300) {
		f, random := newFederation(t), rand.New(rand.NewPCG(seed, 1))
		for step := range 300 {
			f.randomStep(random, false)
			if regions := f.promising(); len(regions) > 1 {
				t.Fatalf("seed %d, step %d: regions %v may all promise the driver", seed, step, regions)
			}
		}
		for _, home := range f.homes {
			promisers[home.region] = promisers[home.region] || len(holdsAt(home)) > 0
		}
	}
	if !promisers["a"] || !promisers["b"] || !promisers["c"] {
		t.Errorf("not every region ever held the driver: %v", promisers)
	}
}

func TestClaimsAcrossACutAndReclaimsSettleOnHealing(t *testing.T) {
	contested := 0
	for seed := range uint64(300) {
		f, random := newFederation(t), rand.New(rand.NewPCG(seed, 2))
		f.claim(f.homes[0], true)
		for range 100 {
			f.randomStep(random, true)
		}
		f.heal(random)
		r := residenceAt(f.homes[0])
		for _, home := range f.homes {
			if len(holdsAt(home)) > 0 && home.region != r.Region {
				if contested++; r.Admits(r.Region) {
					t.Fatalf("seed %d: %s may promise a driver who has a trip in %s", seed, r.Region, home.region)
				}
			}
			f.release(home)
		}
		f.heal(random)
		for _, home := range f.homes {
			if !reflect.DeepEqual(residenceAt(home), residenceAt(f.homes[0])) {
				t.Fatalf("seed %d: %s has %+v, and a has %+v", seed, home.region, residenceAt(home), residenceAt(f.homes[0]))
			}
		}
		if regions := f.promising(); len(regions) != 1 {
			t.Fatalf("seed %d: regions %v may promise the driver, whose residence is %+v", seed, regions, residenceAt(f.homes[0]))
		}
	}
	if contested == 0 {
		t.Error("no region ever lost a driver during a trip")
	}
}

func TestAHailsKeyFollowsItsDriver(t *testing.T) {
	f := newFederation(t)
	a, b := f.homes[0], f.homes[1]
	hail := func(home *store, tripID string) dispatch.Result {
		return f.apply(home, dispatch.Command{Hail: &dispatch.Hail{
			DriverID: "ann", Book: dispatch.Book{TripID: tripID, Key: "key", Call: dispatch.Token(len(tripID)), Request: dispatch.Request{Kind: dispatch.Ride, Seats: 1}},
		}})
	}
	if refusal := hail(a, "1").Refusal; refusal == nil || refusal.Code != dispatch.DriverElsewhere {
		t.Fatalf("the hail of an unclaimed driver gave %+v", refusal)
	}
	f.move(a, dispatch.Move{Kind: dispatch.MoveNative})
	if refusal := hail(a, "22").Refusal; refusal != nil {
		t.Fatal(refusal)
	}
	f.release(a)
	f.move(a, dispatch.Move{Kind: dispatch.MoveCede, Region: "b"})
	f.merge(b, residenceAt(a))
	if refusal := hail(b, "333").Refusal; refusal == nil || refusal.Code != dispatch.DuplicateRequest {
		t.Errorf("its retry in the next region gave %+v", refusal)
	}
}

// The region that a driver has lost would drop a new shift, and no other region would take their hail.
func TestADriverWhoFinishesAbroadIsRefusedAsBusy(t *testing.T) {
	f := newFederation(t)
	lost, owner := f.homes[0], f.homes[1]
	f.move(lost, dispatch.Move{Kind: dispatch.MoveNative})
	f.merge(owner, residenceAt(lost))
	f.hold(lost)
	f.move(owner, dispatch.Move{Kind: dispatch.MoveReclaim, Region: lost.region})
	f.merge(lost, residenceAt(owner))

	for name, c := range map[string]dispatch.Command{
		"a shift": {Shift: &dispatch.Shift{DriverID: "ann", Offline: true, Token: 1}},
		"a hail":  {Hail: &dispatch.Hail{DriverID: "ann", Book: dispatch.Book{TripID: "hail", Key: "hail"}}},
	} {
		if refusal := f.apply(lost, c).Refusal; refusal == nil || refusal.Code != dispatch.DriverBusy {
			t.Errorf("%s gave %v", name, refusal)
		}
	}
}
