package partition_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/internal/test/remains"
	"github.com/hailring/hailring/internal/test/testkit"
)

var (
	hashKeys = dispatch.Keyring{{Cluster: "here", Secret: [16]byte{1}}, {Cluster: "there", Secret: [16]byte{2}}}
	rita     = dispatch.Person{Role: dispatch.ByRider, ID: "rita"}
	anna     = dispatch.Person{Role: dispatch.ByDriver, ID: "anna"}
)

// town is one partition, which keeps its log so that a test can apply that again in other batches.
type town struct {
	*partitiontest.Node
	t     *testing.T
	log   [][]byte
	now   int64
	trips int
}

func newTown(t *testing.T) *town { return &town{Node: partitiontest.New(t, 1, nil), t: t, now: 1000} }

func (w *town) commit(command []byte) []byte {
	w.log = append(w.log, command)
	return w.Commit(0, command)
}

// try gives the code of the command's refusal, if any.
func (w *town) try(c dispatch.Command) dispatch.Code {
	w.now++
	c.At, c.Version = w.now, dispatch.Newest
	if result := partitiontest.Decode[dispatch.Result](w.t, w.commit(partition.Command(c))); result.Refusal != nil {
		return result.Refusal.Code
	}
	return ""
}

func (w *town) do(c dispatch.Command) {
	w.t.Helper()
	if code := w.try(c); code != "" {
		w.t.Fatalf("%+v is refused: %s", c, code)
	}
}

// home is a position that only this rider has.
func home(rider string) geo.Point {
	return geo.Point{Lat: 41.1234567 + float64(len(rider))/1000, Lng: -8}
}

func (w *town) booking(rider string, card *dispatch.Card) dispatch.Command {
	w.trips++
	id := partition.TripID{TimeMs: w.now}.String()
	return dispatch.Command{Book: &dispatch.Book{TripID: id, Key: fmt.Sprint("key-", w.trips), MaxOpenRides: 9, Terms: &fare.Terms{Rates: fare.Rates{Currency: "EUR"}}, Request: dispatch.Request{
		RiderID: rider, Kind: dispatch.Ride, Seats: 1, Pickup: home(rider), Card: card,
		Details: dispatch.Details{Note: "a note by " + rider, Contact: dispatch.Contact{Name: rider}}, Metadata: []dispatch.Pair{{Key: "for", Value: rider}},
	}}}
}

func (w *town) book(rider string, card *dispatch.Card) string {
	c := w.booking(rider, card)
	w.do(c)
	return c.Book.TripID
}

func (w *town) trip(id string) *dispatch.Trip { return testkit.Must(w.Machines[0].Trip(id))(w.t) }

func (w *town) offer(id, driver string) {
	w.do(dispatch.Command{Round: &dispatch.Round{OfferTimeoutMs: 1000, Pairings: []dispatch.Pairing{
		{TripID: id, DriverID: driver, Attempt: w.trip(id).NextAttempt(), Candidates: []dispatch.Candidate{{DriverID: driver}, {DriverID: anna.ID}}},
	}}})
}

func (w *town) act(id, driver string, action dispatch.Action, reason string) {
	w.t.Helper()
	a := &dispatch.Act{TripID: id, Action: action, By: dispatch.ByDriver, DriverID: driver, Reason: reason}
	if action == dispatch.Complete {
		a.Bill = &dispatch.Bill{TripVersion: w.trip(id).Version, Fare: &fare.Fare{Currency: "EUR", Total: 1000, Commission: 200}, Review: reason == "review"}
	}
	w.do(dispatch.Command{Act: a})
}

func (w *town) start(rider, driver string, card *dispatch.Card) string {
	id := w.book(rider, card)
	w.offer(id, driver)
	w.act(id, driver, dispatch.Accept, "")
	w.act(id, driver, dispatch.Start, "")
	w.commit(partition.TrailCommand([]partition.Stretch{{TripID: id, DriverID: driver, Points: []partition.TrailPoint{{At: w.now, LatE7: 411234567}}}}))
	return id
}

func (w *town) ride(rider, driver string, card *dispatch.Card) string {
	id := w.start(rider, driver, card)
	w.act(id, driver, dispatch.Complete, "")
	return id
}

func (w *town) amendment(id string, cause fare.Cause, party dispatch.Party) dispatch.Command {
	t := w.trip(id)
	return dispatch.Command{Amend: &dispatch.Amend{
		TripID: id, Key: fmt.Sprint(w.now), Cause: cause, Amount: 100, Party: party, Reason: t.RiderID + " and " + t.DriverID, Actor: "rider:" + t.RiderID,
	}}
}

func (w *town) settle(id string, status dispatch.TransferStatus) {
	transfers := w.trip(id).Payment.Transfers
	w.do(dispatch.Command{Settle: &dispatch.Settle{TripID: id, Transfer: len(transfers) - 1, Attempt: transfers[len(transfers)-1].Attempt, Outcome: dispatch.Outcome{Status: status, Reference: "pi_1"}}})
}

func (w *town) payout(driver, key string, amount int64) dispatch.Command {
	return dispatch.Command{Settlement: &dispatch.Settlement{
		ID: partition.TripID{TimeMs: w.now, Random: 1}.String(), Key: key, Cause: fare.ForDriverPayout, Account: fare.DriverAccount(driver), Amount: amount, Currency: "EUR", Reference: "iban of " + driver,
	}}
}

// frozen names people under another region's key.
func frozen(generation int64, people ...dispatch.Person) dispatch.Freeze {
	f := dispatch.Freeze{Keys: hashKeys, Sweep: uint64(generation)}
	for alias, p := range people {
		i, _ := f.Index(hashKeys[1].Hash(p))
		f.People = slices.Insert(f.People, i, dispatch.Frozen{Hash: hashKeys[1].Hash(p), Alias: uint64(alias), Generation: generation})
	}
	return f
}

func (w *town) freeze(f dispatch.Freeze) {
	was := w.Machines[0].Freeze().Version
	f.Version = was + 1
	w.commit(partition.FreezeCommand(was, f))
}

func (w *town) expire(cutoff int64) {
	for step := (partition.Expiry{Next: "0"}); step.Next != ""; {
		if step = testkit.Must(w.Machines[0].ExpireTrips(step.Next, cutoff, w.now))(w.t); step.Command != nil {
			w.commit(step.Command)
		}
	}
}

// holds lists the keys of the records that have any of the texts.
func (w *town) holds(texts ...string) (keys []string) {
	for key, value := range w.Disks[0].Values {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(key+string(value), text) }) {
			keys = append(keys, fmt.Sprintf("%q", key))
		}
	}
	return keys
}

// books reads every entry and summary twice over, with the names replaced.
func (w *town) books(names *strings.Replacer) string {
	m, sum, lines := w.Machines[0], int64(0), []string{}
	accounts := map[fare.Account]bool{}
	for _, e := range testkit.Must(m.Entries(partition.LedgerQuery{Limit: 1e6}))(w.t) {
		sum, accounts[e.Account], lines = sum+e.Amount, true, append(lines, names.Replace(fmt.Sprintln(e.Position, e.Account, e.Amount)))
	}
	for account := range accounts {
		lines = append(lines, names.Replace(fmt.Sprintln(testkit.Must(m.Balances(account))(w.t))))
	}
	testkit.Must(m.Summaries(partition.Period{}, "", func(s *partition.Summary) { lines = append(lines, names.Replace(fmt.Sprintln(*s))) }))(w.t)
	if slices.Sort(lines); sum != 0 {
		w.t.Errorf("the ledger sums to %d", sum)
	}
	return strings.Join(lines, "")
}

// checkReplay applies the log as other replicas might.
func (w *town) checkReplay() {
	random := rand.New(rand.NewPCG(1, 2))
	for _, most := range []int{len(w.log), 40, 4} {
		other := partitiontest.New(w.t, 1, nil)
		for left := w.log; len(left) > 0; {
			size := min(len(left), most-random.IntN(most/2+1)*min(1, len(w.log)-most))
			if other.Commit(0, left[:size]...); random.IntN(20) == 0 {
				other.Reopen(0)
			}
			left = left[size:]
		}
		if !maps.EqualFunc(compared(w.Disks[0]), compared(other.Disks[0]), bytes.Equal) {
			w.t.Errorf("in batches of up to %d commands, the state differs", most)
		}
	}
}

func TestASweepLeavesNoTraceAndTheSameBooks(t *testing.T) {
	w, card := newTown(t), &dispatch.Card{Customer: "cus_rita", PaymentMethod: "pm_rita"}
	// The postings, summaries and events of these stay. Each note is in a posting that names only the other party.
	expired := []string{w.ride("rita", "bob", nil), w.ride("sam", "anna", nil), w.book("rita", nil)}
	w.do(w.amendment(expired[0], fare.ForAdjustment, dispatch.ByDriver))
	w.do(w.amendment(expired[1], fare.ForAdjustment, dispatch.ByRider))
	w.do(dispatch.Command{Act: &dispatch.Act{TripID: expired[2], Action: dispatch.Cancel, By: dispatch.ByRider}})
	if w.expire(w.now); slices.ContainsFunc(expired, func(id string) bool { return w.trip(id) != nil }) {
		t.Fatal("a trip has not expired")
	}
	w.do(dispatch.Command{Register: &dispatch.Register{Vehicle: dispatch.Vehicle{ID: "van", Seats: 4}, Token: 1}})
	w.try(dispatch.Command{Shift: &dispatch.Shift{DriverID: "anna", VehicleID: "van", Token: 1}})
	paid := w.ride("rita", "bob", card)
	w.settle(paid, dispatch.TransferSucceeded)
	w.do(w.amendment(paid, fare.ForAdjustment, dispatch.ByDriver))
	theirs := []string{paid}
	for i := range 150 { // more than a step takes
		theirs = append(theirs, w.ride([]string{"rita", "sam"}[i%2], []string{"bob", "anna"}[i%2], nil))
	}
	w.do(w.amendment(theirs[1], fare.ForTip, ""))
	others := w.book("sam", nil) // it stays open, and names Anna only as one who has declined
	w.offer(others, "anna")
	w.act(others, "anna", dispatch.Decline, "anna is tired")
	considered := w.ride("sam", "bob", nil)
	hail := w.booking("", nil).Book
	hail.Request.Details, hail.Request.Metadata = dispatch.Details{}, nil
	w.do(dispatch.Command{Hail: &dispatch.Hail{DriverID: "anna", Book: *hail}})
	w.act(hail.TripID, "anna", dispatch.Complete, "")
	w.do(w.payout("anna", "week-1", 5))
	w.do(dispatch.Command{Sightings: []dispatch.Sighting{{DriverID: "anna", AirportID: "opo", AtUs: 1}}})
	for _, p := range []dispatch.Person{rita, anna} {
		w.do(dispatch.Command{People: &dispatch.PeopleCommand{Edit: &dispatch.EditProfile{Person: p, Token: 1, Name: &p.ID}}})
	}
	secrets := append(remains.Degrees(home("rita").Lat), "rita", "anna")
	books, sams := w.books(strings.NewReplacer("rita", "erased-0000000000000000", "anna", "erased-0000000000000001")), w.trip(theirs[2])

	w.freeze(frozen(w.now, rita, anna))
	var steps [][]byte
	for {
		command := testkit.Must(w.Machines[0].SweepCommand())(t)
		if command == nil {
			break
		}
		steps = append(steps, command)
		w.commit(command)
		w.commit(command)
		w.Reopen(0)
	}
	if keys := w.holds(secrets...); keys != nil || len(steps) < 10 {
		t.Errorf("after %d steps, these records are left: %v", len(steps), keys)
	}
	if now := w.books(strings.NewReplacer()); now != books {
		t.Errorf("the books were\n%s\nand are\n%s", books, now)
	}
	if got := w.trip(theirs[2]); got.Details != sams.Details || got.Pickup != sams.Pickup || got.Fare.Total != 1000 || got.Vehicle != nil {
		t.Errorf("the other party's trip is %+v", got)
	}
	for id, points := range map[string]int{theirs[1]: 0, theirs[2]: 0, considered: 1} {
		if trail := testkit.Must(w.Machines[0].Trail(id))(t); len(trail) != points {
			t.Errorf("trip %s has the trail %v", id, trail)
		}
	}
	listed := testkit.Must(w.Machines[0].Scrubbed(nil))(t).Trips
	if ritas, annas := listed[hashKeys[1].Hash(rita)], listed[hashKeys[1].Hash(anna)]; len(ritas) != 78 || !slices.Contains(annas, expired[1]) || !slices.Contains(annas, others) || !slices.Contains(annas, considered) {
		t.Errorf("the trips that changed are %v", listed)
	}
	if page := testkit.Must(w.Machines[0].List(partition.Filter{RiderID: "erased-0000000000000000"}, "", 500))(t); len(page.Trips) != 76 {
		t.Errorf("the pseudonym has %d trips", len(page.Trips))
	}

	w.freeze(dispatch.Freeze{})
	for name, c := range map[string]dispatch.Command{"a tip": w.amendment(theirs[2], fare.ForTip, ""), "a refund": w.amendment(paid, fare.ForRefund, "")} {
		if got := w.try(c); got != dispatch.PersonErased {
			t.Errorf("%s gives %q", name, got)
		}
	}
	w.do(w.amendment(theirs[2], fare.ForRefund, "")) // Sam is still there to be paid
	again := w.ride("rita", "anna", nil)
	if code := w.try(w.payout("anna", "week-1", 5)); code != dispatch.PersonErased || w.holds("week-1") != nil {
		t.Errorf("the retry of a payout gives %q, and its key is in %v", code, w.holds("week-1"))
	}
	w.do(w.payout("anna", "week-2", 7))
	w.do(w.payout("bob", "week-1", 7))
	for _, late := range steps {
		w.commit(late)
	}
	if got := w.trip(again); got.RiderID != "rita" || testkit.Must(w.Machines[0].Driver("anna"))(t) == nil || w.holds("key-"+fmt.Sprint(w.trips)) == nil {
		t.Errorf("those who have signed up again have the trip %+v", got)
	}
	w.checkReplay()
}

func TestNothingNewBeginsForSomebodyWhoIsFrozen(t *testing.T) {
	w := newTown(t)
	ritas, annas, waiting := w.ride("rita", "bob", nil), w.ride("sam", "anna", nil), w.book("sam", nil)
	w.freeze(frozen(0, rita, anna))
	named := w.booking("sam", nil)
	named.Book.Request.NamedDriverID = "anna"
	for name, c := range map[string]dispatch.Command{
		"booking": w.booking("rita", nil), "named driver": named,
		"hail":         {Hail: &dispatch.Hail{DriverID: "anna", Book: *w.booking("sam", nil).Book}},
		"hailed rider": {Hail: &dispatch.Hail{DriverID: "bob", Book: *w.booking("rita", nil).Book}},
		"assign":       {Assign: &dispatch.Assign{TripID: waiting, Pairing: dispatch.Pairing{DriverID: "anna"}, Token: 1, Call: 1}},
		"shift":        {Shift: &dispatch.Shift{DriverID: "anna", Token: 1}},
		"tip by":       w.amendment(ritas, fare.ForTip, ""), "tip for": w.amendment(annas, fare.ForTip, ""),
		"refund": w.amendment(ritas, fare.ForRefund, ""), "adjustment": w.amendment(annas, fare.ForAdjustment, dispatch.ByDriver),
		"payout undone": w.payout("anna", "undo", -5),
	} {
		if code := w.try(c); code != dispatch.BeingErased {
			t.Errorf("%s gives %q", name, code)
		}
	}
	w.offer(waiting, "anna")
	if w.offer(waiting, "bob"); w.trip(waiting).DriverID != "bob" || len(w.trip(waiting).Candidates) != 1 {
		t.Errorf("the trip is %+v", w.trip(waiting))
	}
}

func TestWhatHoldsUpAnErasure(t *testing.T) {
	w, both := newTown(t), frozen(0, rita, anna)
	for _, p := range []dispatch.Person{rita, anna} { // each region has taken a DELETE
		i, _ := both.Index(hashKeys[0].Hash(p))
		both.People = slices.Insert(both.People, i, dispatch.Frozen{Hash: hashKeys[0].Hash(p)})
	}
	want := func(when string, ofRita, ofAnna dispatch.Code) {
		t.Helper()
		found := testkit.Must(w.Machines[0].Inquire(partition.Inquiry{Of: both}))(t)
		for p, want := range map[dispatch.Person]dispatch.Code{rita: ofRita, anna: ofAnna} {
			for _, key := range hashKeys {
				got := cmp.Or(found.Obstacle(key.Hash(p)), &dispatch.Refusal{})
				if got.Code != want || strings.Contains(got.Detail, p.ID) {
					t.Errorf("%s, %s has %+v under the key of %s, want %q", when, p, got, key.Cluster, want)
				}
			}
		}
	}
	id := w.start("rita", "anna", &dispatch.Card{Customer: "cus_1"})
	want("on the ride", dispatch.TripOpen, dispatch.TripOpen)
	w.act(id, "anna", dispatch.Complete, "review")
	want("with the fare held", dispatch.PaymentOpen, dispatch.PaymentOpen)
	w.do(dispatch.Command{Decide: &dispatch.Decide{TripID: id, Token: 7, Amount: 1000}})
	want("with the charge pending", dispatch.PaymentOpen, dispatch.PaymentOpen)
	w.settle(id, dispatch.TransferFailed)
	want("with the card declined", dispatch.PaymentOpen, dispatch.MoneyOwed)
	w.do(dispatch.Command{Amend: &dispatch.Amend{TripID: id, Key: "retry", Cause: fare.ForPayment}})
	w.settle(id, dispatch.TransferSucceeded)
	w.do(w.payout("anna", "all", 1000))
	want("with all paid", "", "")
	w.do(w.amendment(id, fare.ForAdjustment, dispatch.ByRider))
	want("with a credit", dispatch.MoneyOwed, "")
	credit := w.payout("", "credit", 100)
	credit.Settlement.Cause, credit.Settlement.Account = fare.ForRiderPayout, rita.Account()
	w.do(credit)
	want("with the credit paid out", "", "")
	w.do(w.amendment(w.ride("rita", "anna", nil), fare.ForRefund, ""))
	want("with a refund due in cash, and a driver who owes the commission", dispatch.PaymentOpen, "")
}

func TestTripsExpireUnlessTheirMoneyIsOpen(t *testing.T) {
	w := newTown(t)
	var old []string
	for range 300 { // more than a step takes
		old = append(old, w.ride("rita", "anna", nil))
	}
	pending, refunded, long := w.ride("sam", "bob", &dispatch.Card{Customer: "cus_1"}), w.ride("sam", "bob", nil), w.start("sam", "cy", nil)
	cutoff := w.now
	w.act(long, "cy", dispatch.Complete, "")
	step := testkit.Must(w.Machines[0].ExpireTrips(refunded, cutoff, w.now))(t)
	w.do(w.amendment(refunded, fare.ForRefund, "")) // it overtakes the command
	books := w.books(strings.NewReplacer())
	w.commit(step.Command)
	w.expire(cutoff)

	left := testkit.Must(w.Machines[0].List(partition.Filter{}, "", 500))(t).Trips
	if len(left) != 3 || left[0].ID != long || left[1].ID != refunded || left[2].ID != pending || w.books(strings.NewReplacer()) != books {
		t.Errorf("%d trips are left, or the books have changed", len(left))
	}
	for _, key := range w.holds(old[0]) {
		if strings.ContainsAny(key[1:2], "tig") {
			t.Errorf("the trip, an index or the trail still has %s", key)
		}
	}
	if code := w.try(dispatch.Command{Amend: &dispatch.Amend{TripID: old[299], Cause: fare.ForTip, Amount: 1}}); code != dispatch.TripNotFound {
		t.Errorf("a tip gives %q", code)
	}

	unposted := w.start("sam", "cy", nil)
	w.commit(partition.Command(dispatch.Command{Version: dispatch.Version1, Act: &dispatch.Act{
		TripID: unposted, Action: dispatch.Complete, By: dispatch.ByDriver, DriverID: "cy", Bill: &dispatch.Bill{TripVersion: w.trip(unposted).Version, Fare: &fare.Fare{Total: 5}},
	}}))
	if w.expire(w.now); w.trip(unposted) == nil {
		t.Error("a trip has expired whose cash the ledger lacks")
	}

	// A trip that a wrong clock has dated ahead expires as if it had ended when the clock was set back.
	right := w.now
	w.now += 30 * 24 * 3600_000
	ahead := w.ride("rita", "anna", nil)
	w.now = right
	w.do(dispatch.Command{SetBack: &dispatch.SetBack{}})
	if w.expire(right); w.trip(ahead) == nil {
		t.Error("it has expired early")
	}
	if w.expire(w.now); w.trip(ahead) != nil {
		t.Error("it waits for its wrong date")
	}
	w.checkReplay()
}
