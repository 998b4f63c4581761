package payment

import (
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestMovementsAreWhatWasSentInTheLedgersUnits(t *testing.T) {
	fake := stripetest.Start()
	defer fake.Close()
	s := testkit.Must(NewStripe(stripetest.Key, fake.URL, nil))(t)
	send := func(tripID, currency, method string, index int, cause fare.Cause, charge string) dispatch.Movement {
		x := dispatch.Transfer{Cause: cause, Amount: 300_000, Card: &dispatch.Card{Customer: "cus", PaymentMethod: method}, Charge: charge, Attempt: 1, Since: time.Now().UnixMilli()}
		outcome := testkit.Must(s.advance(t.Context(), attempt{Transfer: x, tripID: tripID, currency: currency, index: index}))(t)
		return dispatch.Movement{TripID: tripID, Transfer: index, Attempt: 1, Cause: cause, Amount: x.Amount, Currency: currency, Charge: charge, Outcome: outcome}
	}
	want := []dispatch.Movement{send("a", "ISK", "pm", 0, fare.ForFare, "")}
	want = append(want, send("a", "ISK", "pm", 1, fare.ForRefund, want[0].Reference), send("a", "ISK", "pm", 2, fare.ForTip, ""), send("b", "MGA", stripetest.Slow, 0, fare.ForFare, ""))
	send("c", "USD", stripetest.Declined, 0, fare.ForFare, "")
	send("other", "USD", "pm", 0, fare.ForFare, "")

	wanted := func(id string) bool { return id != "other" }
	if got := testkit.Must(s.Movements(t.Context(), time.Now().Add(-time.Hour), wanted))(t); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := testkit.Must(s.Movements(t.Context(), time.Now().Add(time.Hour), wanted))(t); got != nil {
		t.Errorf("from a later time: %+v", got)
	}
}
