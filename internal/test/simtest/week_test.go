package simtest

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/payment/stripetest"
	"github.com/hailring/hailring/internal/test/chaos"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

const (
	day          = 24 * time.Hour
	weekDays     = 7
	weekDrivers  = 5
	tripsPerDay  = 4 // for each driver
	weekCurrency = "EUR"
)

// week plays a firm's week, and keeps its books beside Hailring's with arithmetic of its own.
type week struct {
	*client.Client
	t      *testing.T
	stripe *stripetest.Server
	today  int
	base   int64 // today's price, before 10% tax; the commission is 20% of it

	mu      sync.Mutex
	changes map[string]*[weekDays]int64 // by account
	did     map[string]int
}

func TestAWeeksStatementsMatchAnIndependentSum(t *testing.T) {
	if *inside == "" { // see TestSimulation
		t.Parallel()
		child := exec.CommandContext(t.Context(), testkit.Must(os.Executable())(t), "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m", "-inside=.", fmt.Sprint("-seed=", *firstSeed))
		child.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400")
		output, err := child.CombinedOutput()
		if t.Logf("%s", output); err != nil {
			t.Fatal(err)
		}
		return
	}
	synctest.Test(t, func(t *testing.T) {
		passed := false
		defer func() { // as in simulate, the bubble cannot end
			if cause := recover(); cause != nil || !passed {
				fmt.Println("failed:", cause)
				os.Exit(1)
			}
			os.Exit(0)
		}()
		playWeek(t, *firstSeed)
		passed = !t.Failed()
	})
}

func playWeek(t *testing.T, seed uint64) {
	sim, monday := New(seed, io.Discard), time.Now().UTC().Truncate(day)
	w := &week{t: t, stripe: stripetest.StartOn(testkit.Must(sim.Listen())(t)), changes: map[string]*[weekDays]int64{}, did: map[string]int{}}
	var nodes []chaos.Machine
	var urls []string
	for range 3 {
		node := testkit.Must(sim.NewNode(w.stripe.URL))(t)
		nodes, urls = append(nodes, node.(chaos.Machine)), append(urls, node.URL())
	}
	w.Client = testkit.Must(client.New(client.Config{URLs: urls, HTTPClient: &http.Client{Transport: &http.Transport{DialContext: sim.Dial}}}))(t)
	// dawn starts the nodes that are down, and lets them agree on the new day.
	dawn := func(today int) {
		for _, node := range nodes {
			if node.SetClock(time.Duration(today)*day + 9*time.Hour); !node.Running() {
				testkit.Must(0, node.Start())(t)
			}
		}
		time.Sleep(3 * time.Second)
	}
	dawn(0)
	testkit.Must(w.Init(t.Context(), client.InitRequest{Partitions: 4}))(t)
	testkit.Must(w.PatchSettings(t.Context(), client.SettingsPatch{MatchIntervalMs: new(100), OfferTimeoutS: new(60.0)}))(t)

	random := rand.New(rand.NewPCG(seed, 17))
	for w.today = range weekDays {
		w.base = 600 + random.Int64N(2000)
		testkit.Must(w.PutTariff(t.Context(), client.DefaultTariff, client.Tariff{
			Currency: weekCurrency, TimeZone: "UTC", Base: w.base, CommissionPercent: 20,
			Taxes: []client.Tax{{Name: "vat", Percent: 10}}, Extras: []client.Extra{{Name: "tolls", Max: 1000, TaxExempt: true}},
		}))(t)
		time.Sleep(2 * time.Second) // for every node to hear of it
		var working sync.WaitGroup
		completing := make(chan struct{}, weekDrivers*tripsPerDay)
		for driver := range weekDrivers {
			random := rand.New(rand.NewPCG(seed, random.Uint64()))
			working.Go(func() {
				for n := range tripsPerDay {
					w.trip(random, driver, n, completing)
				}
			})
		}
		if w.today%2 == 1 { // each node in turn, as fares are being posted
			for range weekDrivers {
				<-completing
			}
			nodes[w.today/2].Kill()
		}
		if working.Wait(); t.Failed() {
			return
		}
		w.settle(random)
		dawn(w.today + 1)
	}
	w.compare(monday)
}

// move is one line of the test's own books.
func (w *week) move(what string, amount int64, from, to string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for account, change := range map[string]int64{from: -amount, to: amount} {
		if w.changes[account] == nil {
			w.changes[account] = new([weekDays]int64)
		}
		w.changes[account][w.today] += change
	}
	w.did[what]++
}

func (w *week) balanceBefore(account string, today int) (sum int64) {
	if changes := w.changes[account]; changes != nil {
		for _, change := range changes[:today] {
			sum += change
		}
	}
	return sum
}

func (w *week) await(id string, met func(client.Payment) bool) (p client.Payment) {
	testkit.Await(w.t, "the payment of "+id, func() bool {
		time.Sleep(100 * time.Millisecond)
		p = testkit.Must(w.Trip(w.t.Context(), id))(w.t).Payment
		return p.Status != client.PaymentPending && met(p)
	})
	return p
}

// trip runs one ride, each in another place and so in any partition, and all that follows it.
func (w *week) trip(random *rand.Rand, driverNumber, n int, completing chan<- struct{}) {
	t, ctx := w.t, w.t.Context()
	act := client.DriverAction{DriverID: fmt.Sprintf("d%d", driverNumber)}
	at := client.Point{Lat: 10 + float64(driverNumber), Lng: float64(w.today) + float64(n)/10_000}
	request := client.TripRequest{RiderID: fmt.Sprintf("r%d-%d", driverNumber, n), Pickup: at, Dropoff: client.Point{Lat: at.Lat + 0.001, Lng: at.Lng}}
	driver, payer := "driver:"+act.DriverID, "rider:"+request.RiderID
	method, holder := []string{"cash", "cash", "card", "card", "declined", "account", "account"}[random.IntN(7)], driver
	switch method {
	case "card":
		request.Payment, holder = &client.Card{Customer: "cus_" + request.RiderID, PaymentMethod: "pm_ok"}, client.AccountStripe
	case "declined":
		request.Payment = &client.Card{Customer: "cus_" + request.RiderID, PaymentMethod: stripetest.Declined}
	case "account":
		request.Payment = client.OnCorporateAccount(fmt.Sprint("firm", random.IntN(2)))
		payer = "account:" + request.Payment.AccountID
	}
	id := testkit.Must(testnode.RequestAgain(ctx, w.Client, request))(t).ID
	testkit.Must(testnode.AwaitOffer(ctx, w.Client, id, act.DriverID, at))(t)
	testkit.Must(w.Accept(ctx, id, act))(t)
	testkit.Must(w.Heartbeat(ctx, act.DriverID, client.Fix{Lat: at.Lat, Lng: at.Lng}))(t)
	testkit.Must(w.Start(ctx, id, act))(t)
	var toll, tip int64
	if random.IntN(3) == 0 {
		toll = 1 + random.Int64N(1000)
		testkit.Must(w.SetExtra(ctx, id, "tolls", client.ExtraAmount{DriverID: act.DriverID, Amount: toll}))(t)
		w.move("toll", toll, payer, driver)
	}
	completing <- struct{}{}
	if testkit.Must(w.Complete(ctx, id, act))(t).Fare == nil { // the node that saw the car was killed
		testkit.Must(w.ReviewFare(ctx, id, client.FareDecision{Decision: client.ChargeFare, Reason: "it took place"}))(t)
	}
	tax, commission := (w.base+5)/10, (w.base*2+5)/10
	fare := w.base + tax + toll
	w.move("fare", w.base-commission, payer, driver)
	w.move("commission", commission, payer, client.AccountPlatform)
	w.move("tax", tax, payer, "government")
	if random.IntN(3) == 0 {
		tip = 50 + random.Int64N(500)
		testkit.Must(w.Tip(ctx, id, client.Tip{Amount: tip}))(t)
		w.move("tip", tip, payer, driver)
	}
	payment := w.await(id, func(client.Payment) bool { return true })
	if method == "declined" {
		testkit.Must(w.MarkPaid(ctx, id, client.OtherPayment{Via: client.ViaCash, Reason: "paid in the car"}))(t)
		w.await(id, func(p client.Payment) bool { return p.Status == client.PaymentPaidOtherwise })
	}
	if method != "account" {
		w.move(method, fare+tip, holder, payer)
	}
	if r := testkit.Must(w.Receipt(ctx, id))(t); r.Net != w.base+toll || r.Tax != tax || r.Taxes[0].TaxPercent != 10 || r.Total != fare+tip || r.Paid != r.Total {
		t.Errorf("a fare of %d with a tax of %d, a toll of %d and a tip of %d has the receipt %+v", w.base, tax, toll, tip, r)
	}

	amount := 1 + random.Int64N(fare)
	switch choice := random.IntN(5); {
	case choice < 2:
		testkit.Must(w.Refund(ctx, id, client.Refund{Amount: amount, Reason: "late", DriverShare: choice == 0}))(t)
		if w.move("refund", amount, client.AccountPlatform, payer); choice == 0 {
			w.move("driver's share", (2*amount*(w.base-commission)+fare)/(2*fare), driver, client.AccountPlatform)
		}
		if w.await(id, func(client.Payment) bool { return true }); method == "card" {
			w.move("repayment", amount, payer, client.AccountStripe)
		}
	case choice == 2 && method == "card":
		w.stripe.RefundInDashboard(payment.Transfers[0].Reference, amount)
		w.await(id, func(p client.Payment) bool { return p.Refunded > 0 })
		w.move("dashboard refund", amount, client.AccountPlatform, client.AccountStripe)
	case choice == 3 && method == "card":
		w.stripe.Dispute(payment.Transfers[0].Reference, stripetest.Lost)
		w.await(id, func(p client.Payment) bool { return p.Disputed > 0 })
		w.move("dispute", fare, client.AccountPlatform, client.AccountStripe)
	}
}

// settle clears some accounts' balances, and sends each settlement twice.
func (w *week) settle(random *rand.Rand) {
	accounts := []string{"account:firm0", "account:firm1"}
	for driver := range weekDrivers {
		accounts = append(accounts, fmt.Sprintf("driver:d%d", driver))
	}
	for _, account := range accounts {
		balance := w.balanceBefore(account, w.today+1)
		request := client.SettlementRequest{Kind: client.EntryCashHandedIn, Account: account, Amount: -balance, Currency: weekCurrency, IdempotencyKey: fmt.Sprint("day ", w.today)}
		switch corporate := strings.HasPrefix(account, "account:"); {
		case balance == 0 || random.IntN(2) == 0:
			continue
		case corporate:
			request.Kind = client.EntryInvoicePaid
		case balance > 0:
			request.Kind, request.Amount = client.EntryDriverPayout, balance
		}
		for range 2 {
			testkit.Must(w.Settle(w.t.Context(), request))(w.t)
		}
		w.move(string(request.Kind), balance, account, client.AccountExternal)
	}
}

// compare checks each day's statement of each driver, rider and customer, the week's as CSV, and the firm's own balances.
func (w *week) compare(monday time.Time) {
	t := w.t
	for account, changes := range w.changes {
		closing := w.balanceBefore(account, weekDays)
		if !strings.Contains(account, ":") {
			if got := testkit.Must(w.Balances(t.Context(), account))(t).Balances; len(got) != 1 || got[0].Amount != closing {
				t.Errorf("%s has %+v, want %d", account, got, closing)
			}
			continue
		}
		for today, change := range changes {
			from, opening := monday.Add(time.Duration(today)*day), w.balanceBefore(account, today)
			s := testkit.Must(w.Statement(t.Context(), client.StatementQuery{Account: account, From: from, To: from.Add(day)}))(t)
			got, running := append(s.Balances, client.StatementBalance{})[0], opening
			for _, line := range s.Lines {
				if running += line.Amount; line.Balance != running {
					t.Errorf("%s has the line %+v, and the balance is %d", account, line, running)
				}
			}
			if !s.Final || got.Opening != opening || got.Debits+got.Credits != change || got.Closing != opening+change || running != got.Closing {
				t.Errorf("on day %d, %s should go from %d by %d, and has %+v", today, account, opening, change, s)
			}
		}
		file := testkit.Must(w.StatementCSV(t.Context(), client.StatementQuery{Account: account, From: monday, To: monday.Add(weekDays * day)}))(t)
		rows := testkit.Must(csv.NewReader(bytes.NewReader(file)).ReadAll())(t)
		var sum int64
		for _, row := range rows[2 : len(rows)-1] {
			sum += testkit.Must(strconv.ParseInt(row[2], 10, 64))(t)
		}
		if sum != closing || rows[len(rows)-1][3] != fmt.Sprint(closing) {
			t.Errorf("the week of %s should come to %d:\n%s", account, closing, file)
		}
	}
	const kinds = 16 // every name that move is given
	if t.Logf("%d accounts; %v", len(w.changes), w.did); len(w.did) != kinds {
		t.Errorf("the week had only %d of the %d kinds of movement", len(w.did), kinds)
	}
}
