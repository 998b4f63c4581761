package dispatch_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

// A command with no Bill is what a Version1 log holds, and must give what it always gave.
func TestWhatEachEndingCostsWithNoBill(t *testing.T) {
	terms := &fare.Terms{
		Rates:     fare.Rates{Currency: "EUR", Base: 300, PerKm: 100, CancelFee: 500, CancelGraceS: 120, NoShowFee: 700, NoShowWaitS: 300},
		DistanceM: 2000, Factor: fare.One,
	}
	const accepted, started = "match t ann; accept t ann; ", "match t ann; accept t ann; start t ann; "
	for _, tc := range []struct {
		kind, steps string
		reading     *fare.Reading
		factor      fare.Ratio
		want        string
	}{
		{steps: started + "complete t ann", reading: &fare.Reading{DistanceM: 3000}, want: "600 trail"},
		{steps: started + "complete t ann", reading: &fare.Reading{DistanceM: 3000}, factor: 2 * fare.One, want: "1200 trail"},
		{steps: started + "complete t ann", want: "500 quote too_few_points"},
		{steps: started + "complete t ann", reading: &fare.Reading{DistanceM: 9, Flaw: fare.TooShort}, want: "500 quote trail_incomplete"},
		{steps: started + "complete t ann", factor: 2 * fare.One, want: "1000 quote too_few_points"},
		{kind: "pool", steps: started + "complete t ann", reading: &fare.Reading{DistanceM: 3000}, want: "500 direct"},
		{kind: "delivery", steps: started + "complete t ann", reading: &fare.Reading{DistanceM: 3000}, want: "500 direct"},
		{steps: "wait 200s; cancel t rider"},
		{steps: "wait 301s"},
		{steps: "match t ann; cancel t rider"},
		{steps: accepted + "wait 119s; cancel t rider"},
		{steps: accepted + "wait 120s; cancel t rider", want: "500 fee"},
		{steps: accepted + "wait 120s; arrive t ann; cancel t rider", want: "500 fee"},
		{steps: accepted + "wait 120s; cancel t ann; match t bea; accept t bea; cancel t rider"},
		{steps: accepted + "wait 120s; cancel t operator"},
		{steps: started + "wait 400s; cancel t operator reason=no_show"},
		{steps: accepted + "wait 400s; arrive t ann; wait 299s; cancel t ann reason=no_show"},
		{steps: accepted + "arrive t ann; wait 300s; cancel t ann reason=no_show", want: "700 fee"},
		{kind: "delivery", steps: started + "wait 300s; fail t ann reason=no_show", want: "700 fee"},
		{kind: "delivery", steps: started + "wait 300s; fail t ann reason=spilt"},
	} {
		s := priced(t, terms, map[string]string{"kind": tc.kind})
		for step := range strings.SplitSeq(tc.steps, ";") {
			words := strings.Fields(step)
			if action := dispatch.Action(words[0]); action == dispatch.Start || action == dispatch.Complete {
				act := s.act(action, "t", words[2], nil)
				act.Reading, act.Factor = tc.reading, tc.factor
				s.boardIfAsked("t", dispatch.Command{Act: act})
			} else {
				s.run(words)
			}
			s.settle()
		}
		trip, got := s.trip("t"), ""
		if f := trip.Fare; f != nil {
			got = strings.TrimSpace(fmt.Sprint(f.Total, " ", f.Basis, " ", f.Fallback))
		}
		if !trip.Status.Finished() || got != tc.want {
			t.Errorf("%s %s: %s for %q, want %q", cmp.Or(tc.kind, "ride"), tc.steps, trip.Status, got, tc.want)
		}
	}
}
