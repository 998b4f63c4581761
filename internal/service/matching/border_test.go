package matching

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/regions"
)

// neighbour is a Border whose cars never show up.
type neighbour struct {
	delay       time.Duration
	lentM       float64
	decidesTill time.Time
}

func (neighbour) Federated() bool                     { return true }
func (neighbour) CheckCurrent() error                 { return nil }
func (neighbour) Lenders(geo.Point, float64) []string { return []string{"east"} }

func (n neighbour) Borrow(ctx context.Context, _ []string, _ regions.Want) float64 {
	async.Sleep(ctx, n.delay)
	return n.lentM
}

func (n neighbour) Fetch(context.Context, *dispatch.Trip, string) (bool, error) {
	return time.Now().Before(n.decidesTill), errors.New("the driver is not free")
}

func TestHowLongATripWithALocalCarWaitsForANeighbour(t *testing.T) {
	const round = 100 * time.Millisecond
	none := math.Inf(1)
	for name, c := range map[string]struct {
		neighbour
		named         string
		decides, want time.Duration
	}{
		"it has no car":                   {neighbour: neighbour{lentM: none}, want: round},
		"it hangs":                        {neighbour: neighbour{delay: time.Hour}, want: regions.BorderWait},
		"other trips take its cars":       {neighbour: neighbour{delay: time.Second}, want: regions.BorderWait},
		"the named driver is busy":        {neighbour: neighbour{lentM: none}, named: "ann", want: 2 * round},
		"the named driver takes an offer": {neighbour: neighbour{lentM: none}, named: "ann", decides: 5 * askAgainAfter, want: 5*askAgainAfter + 2*round},
		"the named driver never decides":  {neighbour: neighbour{lentM: none}, named: "ann", decides: time.Hour, want: namedWait + 2*round},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, values, trip := time.Now(), settings.Defaults(), searching("t", start)
			c.decidesTill, values.MatchIntervalMs = began.Add(c.decides), int(round.Milliseconds())
			trip.Pickup, trip.NamedDriverID, trip.History = geo.Point{Lat: 0.02}, c.named, []dispatch.Change{{At: start}}
			m := Matcher{config: Config{Border: c.neighbour, Settings: settings.Defaults}}
			p, b := newPlanner(1), m.newBorrower(t.Context())
			var got string
			for ; got == "" && time.Since(began) <= c.want; time.Sleep(round) { // on the bubble's clock
				now := start + time.Since(began).Milliseconds()
				planned, _ := p.plan(situation{
					now: now, confirmed: now, trips: []*dispatch.Trip{trip}, settings: values, search: lineUp("local"), neighbours: b.forRound(),
					drivers: func([]string) []positions.Driver { return []positions.Driver{{ID: "ann", Record: dispatch.Visitor}} },
				})
				got = strings.Join(pairs(planned), " ")
				synctest.Wait()
			}
			if waited := time.Since(began) - round; got != "t:local" || waited != c.want {
				t.Errorf("%s: paired %q after %s, want the local car after %s", name, got, waited, c.want)
			}
		})
	}
}
