package dispatch_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

// north is a point on the one road, so many metres past the pickup.
func north(metres float64) geo.Point { return geo.Point{Lat: 40 + metres/111_195, Lng: 10} }

// The airport ends 500 m past the pickup, and the centre begins at 4,500 m.
func zonesAt(p geo.Point) []string {
	switch {
	case p.Lat > north(4500).Lat:
		return []string{"centre"}
	case p.Lat < north(500).Lat && p.Lat > north(-500).Lat:
		return []string{"airport"}
	}
	return nil
}

var plainTariff = fare.Tariff{Rates: fare.Rates{
	Currency: "EUR", Base: 300, PerKm: 200, PerMinute: 50, CancelFee: 500, CancelGraceS: 60, NoShowFee: 700, NoShowWaitS: 60,
}}

// priced is a script in which bob has booked the trip "t", of 5 km, on these terms.
func priced(t *testing.T, terms *fare.Terms, options map[string]string) *script {
	s := &script{world: newWorld(t), delayed: map[string]bool{}, copies: map[string]func(){}}
	book := s.book("t", "bob", options)
	book.Terms, book.Request.Pickup, book.Request.Dropoff = terms, north(0), north(5000)
	for i, metres := range strings.Fields(options["stops"]) {
		book.Request.Stops = append(book.Request.Stops, dispatch.Via{ID: i + 1, Point: north(float64(s.number(metres)))})
	}
	s.apply("bob", dispatch.Command{Book: book})
	s.settle()
	return s
}

// car plays a driver's phone, and the leader who judges by it.
type car struct {
	*script
	atM      float64
	fixes    []fare.Fix
	heardAt  int64
	accuracy float64
	alone    bool
	jumped   bool
}

// play books a trip of 5 km, quoted at 1,800, with its driver fromM past the pickup, and takes steps:
//
//	drive METRES DURATION     to there, with a fix every 4 s
//	dark METRES DURATION      the same with no fix
//	stay DURATION, move METRES (the pickup), vague, alone, jump, set-back, mark STOP, extra AMOUNT
//	ACTION WHO [ago=DURATION reason=]
func play(t *testing.T, tariff fare.Tariff, options map[string]string, fromM float64, steps string) *dispatch.Trip {
	terms := tariff.Terms(fare.Journey{PickupZones: zonesAt(north(0)), DropoffZones: zonesAt(north(5000)), DistanceM: 5000, DurationS: 600, Factor: fare.One})
	c := &car{script: priced(t, terms, options), atM: fromM}
	c.fix()
	for step := range strings.SplitSeq("wait 0s; match t ann; accept ann; "+steps, ";") {
		c.settle()
		c.step(strings.Fields(step))
	}
	return c.trip("t")
}

func (c *car) fix() {
	c.fixes, c.heardAt = append(c.fixes, fare.Fix{At: c.now, Point: north(c.atM), AccuracyM: c.accuracy}), c.now
}

func (c *car) step(words []string) {
	switch words[0] {
	case "wait", "match":
		c.run(words)
	case "mark":
		c.visit(c.number(words[1]), "")
	case "extra":
		c.apply("t", dispatch.Command{SetExtra: &dispatch.SetExtra{TripID: "t", DriverID: "ann", Name: "tolls", Amount: int64(c.number(words[1]))}})
	case "vague":
		c.accuracy = 3000
	case "move":
		c.patch(dispatch.Patch{Pickup: &dispatch.End{Point: north(float64(c.number(words[1])))}})
	case "alone":
		c.alone = true
	case "jump":
		c.now, c.jumped = c.now+1<<35, true
		c.fix()
	case "set-back":
		c.now -= 900_000
	case "stay":
		c.step([]string{"drive", fmt.Sprint(int(c.atM)), words[1]})
	case "drive", "dark":
		fromM, began, ms := c.atM, c.now, c.milliseconds(words[2])
		for c.now < began+ms {
			c.now = min(c.now+4000, began+ms)
			if c.atM = fromM + (float64(c.number(words[1]))-fromM)*float64(c.now-began)/float64(ms); words[0] == "drive" {
				c.fix()
			}
		}
	default:
		options := optionsIn(words)
		act := c.act(dispatch.Action(words[0]), "t", words[1], options)
		if options["ago"] != "" {
			act.At = c.now - c.milliseconds(options["ago"])
		}
		act.Bill, act.WaitedMs = act.Judge(c.trip("t"), c.evidence()), act.Waited(c.trip("t"), c.evidence())
		if refusal := c.boardIfAsked("t", dispatch.Command{Act: act}).Refusal; refusal != nil {
			c.t.Fatalf("%s: %s", words, refusal.Detail)
		}
	}
}

func (c *car) evidence() dispatch.Evidence {
	return dispatch.Evidence{
		Now: c.now, Approach: c.fixes, Trail: c.fixes, SilentMs: c.now - c.heardAt, Alone: c.alone, TopSpeedMps: 45, ClockJumped: c.jumped,
		Local: func(ms int64) time.Time { return time.UnixMilli(ms).UTC() }, Zones: zonesAt,
	}
}

func billed(t *dispatch.Trip) string {
	if t.Fare == nil {
		return cmp.Or(string(t.ReviewStatus()), "nothing")
	}
	return fmt.Sprint(t.Fare.Total, " ", t.Fare.Basis)
}

func TestMoneyFollowsWhatHappened(t *testing.T) {
	flat, fee := plainTariff, plainTariff
	flat.FlatFares = []fare.FlatFare{{From: "airport", To: "centre", Amount: 5200}}
	fee.ZoneFees = []fare.ZoneFee{{Zone: "centre", Dropoff: 250}}
	const noShow = "cancel ann reason=no_show"
	for name, tc := range map[string]struct {
		tariff      *fare.Tariff
		kind, in    string
		fromM       float64
		steps, want string
	}{
		"no-show at the pickup":             {steps: "arrive ann; stay 60s; " + noShow, want: "700 fee"},
		"a cancel after moving the pickup":  {fromM: 3000, steps: "drive 1000 4m; move 3000; cancel rider", want: "500 fee"},
		"no-show a second early":            {steps: "stay 5m; arrive ann; stay 59s; " + noShow, want: "nothing"},
		"no-show from 8.9 km":               {fromM: 8900, steps: "arrive ann; stay 5m; " + noShow, want: "nothing"},
		"no-show from 250 m":                {fromM: 250, steps: "arrive ann; stay 5m; " + noShow, want: "nothing"},
		"no-show, away during the wait":     {steps: "arrive ann; stay 20s; drive 300 20s; drive 0 20s; stay 20s; " + noShow, want: "nothing"},
		"no-show with one stray fix":        {steps: "arrive ann; stay 28s; drive 300 4s; drive 0 4s; stay 24s; " + noShow, want: "700 fee"},
		"no-show reported on the way back":  {steps: "arrive ann; stay 60s; drive 900 60s; " + noShow, want: "700 fee"},
		"no-show with only vague fixes":     {fromM: 900, steps: "vague; drive 0 60s; arrive ann; stay 5m; " + noShow, want: "nothing"},
		"no-show before pickup_at":          {in: "5m", steps: "arrive ann; stay 359s; " + noShow, want: "nothing"},
		"no-show after pickup_at":           {in: "5m", steps: "arrive ann; stay 360s; " + noShow, want: "700 fee"},
		"no-show, arrive reported late":     {steps: "stay 60s; arrive ann ago=60s; " + noShow, want: "700 fee"},
		"no-show, arrive falsely backdated": {fromM: 2000, steps: "drive 0 200s; arrive ann ago=200s; " + noShow, want: "nothing"},
		"failed hand-over at the door":      {kind: "delivery", steps: "start ann; drive 5000 10m; stay 60s; fail ann reason=no_show", want: "700 fee"},
		"failed hand-over from afar":        {kind: "delivery", steps: "start ann; stay 10m; fail ann reason=no_show", want: "nothing"},

		"cancel on a coming car":               {fromM: 2000, steps: "drive 1000 2m; cancel rider", want: "500 fee"},
		"cancel within the grace":              {fromM: 2000, steps: "drive 1500 59s; cancel rider", want: "nothing"},
		"cancel on a waiting car":              {fromM: 900, steps: "drive 0 2m; arrive ann; stay 10m; cancel rider", want: "500 fee"},
		"cancel on a car that drives away":     {fromM: 300, steps: "drive 1300 2m; cancel rider", want: "nothing"},
		"cancel on a car that drove past":      {fromM: -2000, steps: "drive 800 3m; cancel rider", want: "nothing"},
		"cancel on a parked car":               {fromM: 2000, steps: "stay 3m; cancel rider", want: "nothing"},
		"cancel on a silent car":               {fromM: 2000, steps: "dark 1000 2m; cancel rider", want: "nothing"},
		"cancel on a car that vanished nearby": {fromM: 150, steps: "dark 150 20m; cancel rider", want: "nothing"},
		"cancel on a car waiting in a garage":  {steps: "arrive ann; dark 0 4m; cancel rider", want: "500 fee"},
		"cancel on a late car":                 {fromM: 4000, steps: "drive 1000 6m; cancel rider", want: "nothing"},
		"cancel on a false arrival":            {fromM: 2000, steps: "drive 1000 2m; arrive ann; cancel rider", want: "nothing"},

		"a ride":                           {steps: "start ann; drive 5000 10m; complete ann", want: "1800 trail"},
		"a ride from a misplaced pin":      {fromM: 2000, steps: "start ann; drive 5000 6m; complete ann", want: "1200 trail"},
		"a ride with no signal":            {steps: "start ann; dark 5000 8m; complete ann", want: "1800 quote"},
		"a ride too quick for its quote":   {steps: "start ann; dark 0 60s; complete ann", want: "350 seen"},
		"a ride that is seen to stay put":  {steps: "start ann; stay 10m; complete ann", want: "800 seen"},
		"a ride of 51 ms from 9.5 km":      {fromM: 9500, steps: "start ann; dark 9500 51ms; complete ann", want: "pending"},
		"a long ride parked 9.5 km away":   {fromM: 9500, steps: "start ann; stay 20m; complete ann", want: "pending"},
		"a vague ride 19 km away":          {fromM: 19_000, steps: "vague; stay 20m; start ann; stay 3m; complete ann", want: "pending"},
		"a vague ride that could be true":  {steps: "vague; start ann; drive 5000 10m; complete ann", want: "1800 quote"},
		"a ride that jitters 9.5 km away":  {fromM: 9500, steps: "start ann; drive 9510 8s; complete ann", want: "pending"},
		"a pool trip of 51 ms from 9.5 km": {kind: "pool", fromM: 9500, steps: "start ann; dark 9500 51ms; complete ann", want: "pending"},
		"an operator ends the ride":        {steps: "start ann; dark 0 1s; complete operator", want: "1800 quote"},

		"complete reported late":        {steps: "start ann; drive 5000 10m; drive 6000 7m; complete ann ago=7m", want: "1800 trail"},
		"complete before the start":     {steps: "stay 1m; start ann; drive 5000 10m; complete ann ago=11m", want: "300 seen"},
		"complete in the future":        {steps: "start ann; drive 5000 10m; complete ann ago=-1h", want: "1800 trail"},
		"start reported late":           {steps: "drive 1000 2m; start ann ago=2m; drive 5000 8m; complete ann", want: "1800 trail"},
		"start backdated without fixes": {fromM: -1000, steps: "dark -1000 10s; dark 0 2m; stay 1s; start ann ago=2m; drive 5000 10m; complete ann", want: "1800 trail"},

		"start backdated over a wait far away": {fromM: -5000, steps: "stay 9m; start ann ago=9m; drive 0 10m; complete ann", want: "1800 trail"},

		"both actions late, with no signal": {steps: "dark 5000 9m; start ann ago=9m; complete ann ago=1m", want: "1800 quote"},
		"both late and too quick":           {steps: "dark 0 70s; start ann ago=1m; complete ann", want: "300 seen"},

		"a flat fare begun in a garage":  {tariff: &flat, steps: "dark 0 20s; dark 1000 2m; stay 1s; start ann ago=2m; drive 5000 8m; complete ann", want: "5200 trail"},
		"a flat fare":                    {tariff: &flat, steps: "start ann; drive 5000 10m; complete ann", want: "5200 trail"},
		"a flat fare left after 792 m":   {tariff: &flat, steps: "start ann; drive 792 2m; complete ann", want: "558 trail"},
		"the same, completed 45 s later": {tariff: &flat, steps: "start ann; drive 792 2m; dark 792 45s; complete ann", want: "596 trail"},
		"a flat fare with no signal":     {tariff: &flat, steps: "start ann; dark 5000 8m; complete ann", want: "5200 quote"},
		"a flat fare never driven":       {tariff: &flat, steps: "start ann; dark 0 1m; complete ann", want: "350 seen"},
		"a flat fare begun elsewhere":    {tariff: &flat, fromM: 1000, steps: "start ann; drive 5000 8m; complete ann", want: "1500 trail"},
		"a drop-off fee":                 {tariff: &fee, steps: "start ann; drive 5000 10m; complete ann", want: "2050 trail"},
		"a drop-off outside the zone":    {tariff: &fee, steps: "start ann; drive 4000 8m; complete ann", want: "1500 trail"},

		"a delivery alone":         {kind: "delivery", steps: "alone; start ann; drive -1000 2m; drive 5000 12m; complete ann", want: "2400 trail"},
		"a delivery with others":   {kind: "delivery", steps: "start ann; drive -1000 2m; drive 5000 12m; complete ann", want: "1800 direct"},
		"a pool trip seen in part": {kind: "pool", steps: "dark 0 40s; start ann; dark -1000 3m; drive -4000 6m; drive 2500 12m; complete ann", want: "1050 seen"},
		"a pool trip cut short":    {kind: "pool", steps: "start ann; drive 2500 9m; complete ann", want: "1050 direct"},
	} {
		trip := play(t, *cmp.Or(tc.tariff, &plainTariff), map[string]string{"kind": tc.kind, "in": tc.in}, tc.fromM, tc.steps)
		if got := billed(trip); got != tc.want || !trip.Status.Finished() || trip.Terms.Rules != nil {
			t.Errorf("%s: %s for %s, want %s: %+v", name, trip.Status, got, tc.want, trip.Fare)
		}
	}
}

func TestStayedAgreesWithLookingAtEachSecond(t *testing.T) {
	dice := rand.New(rand.NewPCG(12, 0))
	for range 2000 {
		var track fare.Track
		for at := int64(0); len(track) < 12; {
			at += 11 + dice.Int64N(70) // too far apart for a fix to count as a stray
			track = append(track, fare.Fix{At: at * 1000, Point: north(float64(dice.IntN(5) * 60))})
		}
		from, to, wait := dice.Int64N(200), 200+dice.Int64N(400), 1+dice.Int64N(150)
		var run, longest int64
		for s := from; s < to; s++ {
			last := slices.IndexFunc(append(track, fare.Fix{At: 1e9}), func(f fare.Fix) bool { return f.At > s*1000 }) - 1
			if run++; last < 0 || s*1000-track[last].At >= 60_000 || track[last].DistanceM(north(0)) > fare.AtM {
				run = 0
			}
			longest = max(longest, run)
		}
		if got := track.Stayed(north(0), wait*1000, from*1000, to*1000); got != (longest >= wait) {
			t.Fatalf("from %d to %d, the longest stay is %d s, but Stayed(%d s) is %t: %v", from, to, longest, wait, got, track)
		}
	}
}

func TestBillForAnEarlierStateIsJudgedAgain(t *testing.T) {
	s := priced(t, plainTariff.Terms(fare.Journey{Factor: fare.One}), nil)
	cancel := s.act(dispatch.Cancel, "t", "rider", nil)
	cancel.Bill = cancel.Judge(s.trip("t"), dispatch.Evidence{})
	for _, step := range []string{"match t ann", "accept t ann"} {
		s.run(strings.Fields(step))
		s.settle()
	}
	if refusal := s.apply("t", dispatch.Command{Act: cancel}).Refusal; refusal == nil || refusal.Code != dispatch.StaleBill {
		t.Fatalf("a stale bill gave %+v", refusal)
	}
	cancel.Bill = cancel.Judge(s.trip("t"), dispatch.Evidence{Now: s.now})
	if result := s.apply("t", dispatch.Command{Act: cancel}); result.Refusal != nil || result.Trip.Status != dispatch.Cancelled {
		t.Errorf("the same call, judged again, gave %+v", result)
	}
}

func TestWhoLosesATripBySilence(t *testing.T) {
	const silence = "; dark 0 3m"
	for _, tc := range []struct {
		in, steps string
		lastM     float64
		want      bool
	}{
		{steps: "stay 1s" + silence, lastM: 501, want: true},
		{steps: "stay 1s" + silence, lastM: 499},
		{steps: "arrive ann" + silence, lastM: 2000},
		{in: "4m", steps: "stay 1s" + silence, lastM: 2000},
	} {
		trip := play(t, plainTariff, map[string]string{"in": tc.in}, tc.lastM, tc.steps)
		last := []fare.Fix{{At: trip.CreatedAt, Point: north(tc.lastM)}}
		if got := trip.MayAbandon(last, trip.CreatedAt+(3*time.Minute).Milliseconds()); got != tc.want {
			t.Errorf("%+v: searches again: %t", tc, got)
		}
		if trip.MayAbandon(nil, trip.CreatedAt+time.Hour.Milliseconds()) {
			t.Errorf("%+v: searches again with no fix to go by", tc)
		}
	}
}

func TestTotalsAreRoundedToWhatACardCanPay(t *testing.T) {
	for base, want := range map[int64]int64{5124: 5120, 5125: 5130, 5120: 5120} {
		terms := &fare.Terms{Rates: fare.Rates{Currency: "KWD", Base: base, CancelFee: base}, Factor: fare.One, Step: 10}
		for _, f := range []*fare.Fare{terms.Quote(), terms.Cancellation(0), terms.Set(base)} {
			var sum int64
			for _, item := range f.Items {
				sum += item.Amount
			}
			if f.Total != want || sum != want {
				t.Errorf("%d fils became %+v, want %d", base, f, want)
			}
		}
	}
}

func TestNothingIsChargedAcrossAJumpOfTheClock(t *testing.T) {
	for steps, want := range map[string]string{
		"start ann; drive 5000 10m; jump; complete ann":             "pending",
		"start ann; drive 5000 10m; set-back; complete ann":         "pending",
		"arrive ann; stay 1s; jump; cancel ann reason=no_show":      "nothing",
		"arrive ann; stay 60s; set-back; cancel ann reason=no_show": "nothing",
	} {
		if got := billed(play(t, plainTariff, nil, 0, steps)); got != want {
			t.Errorf("%s: %s, want %s", steps, got, want)
		}
	}
}
