package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
)

func TestEachFaultInTheEventsAboutMoneyIsFound(t *testing.T) {
	for want, spoil := range map[string]func(*History){
		"":                     func(*History) {},
		"has no event":         func(h *History) { h.Events = h.Events[:2] },
		"two events":           func(h *History) { h.Events = append(h.Events, h.Events[2]) },
		"is number 1":          func(h *History) { slices.Reverse(h.Events[1:]) },
		"before the end":       func(h *History) { slices.Reverse(h.Events[:2]) },
		"not in the ledger":    func(h *History) { h.Events[1].Data.Transaction.Amount++ },
		"decision on the fare": func(h *History) { h.Trips = []client.Trip{{ID: "t", Review: &client.Review{Status: "waived"}}} },
	} {
		h := &History{Version2At: time.Unix(1, 0), Events: []client.Event{{Subject: "t", Data: client.Trip{Status: client.TripCompleted}}}}
		for n := 1; n <= 2; n++ {
			h.Ledger = append(h.Ledger, client.LedgerEntry{TripID: "t", Posting: n, Kind: client.EntryTip, Amount: -5, Time: time.Unix(2, 0)})
			h.Events = append(h.Events, client.Event{
				ID: fmt.Sprint("t.tip.added.", n), Type: "tip.added", Subject: "t", Data: client.Trip{Transaction: &client.Transaction{Amount: 5, Posting: n}},
			})
		}
		spoil(h)
		var got string
		checkTransactions(index(h), func(format string, args ...any) { got += fmt.Sprintf(format, args...) })
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
