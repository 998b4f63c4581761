package clustertest

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestACorporateAccountIsInvoiced(t *testing.T) {
	f, ctx := startFirm(t), t.Context()
	id := f.rideWith(t, client.OnCorporateAccount("acme"))
	refund := testkit.Must(f.Refund(ctx, id, client.Refund{Amount: 250, Reason: "=1+1", DriverShare: true}))(t)
	if p := refund.Payment; len(refund.Entries) != 3 || p.AccountID != "acme" || p.Owed != 0 {
		t.Errorf("got %+v", refund)
	}
	f.price(t, "EUR", 700)
	f.rideWith(t, client.OnCorporateAccount("acme"))

	invoice := client.SettlementRequest{Kind: client.EntryInvoicePaid, Account: "account:acme", Amount: 750, Currency: "usd", Reference: "INV-1", IdempotencyKey: "k"}
	first, again := testkit.Must(f.Settle(ctx, invoice))(t), testkit.Must(f.Settle(ctx, invoice))(t)
	if first != again || first.Actor != "operator" || first.Currency != "USD" {
		t.Errorf("got %+v, and then %+v", first, again)
	}
	settle := func(change func(*client.SettlementRequest)) string {
		changed := invoice
		change(&changed)
		return codeOf(f.Settle(ctx, changed))
	}
	book := func(payment client.Card) string {
		return codeOf(f.RequestTrip(ctx, client.TripRequest{RiderID: "eve", Pickup: client.Point{Lat: 1, Lng: 1}, Dropoff: client.Point{Lat: 1.01, Lng: 1}, Payment: &payment}))
	}
	for i, c := range [][2]string{
		{settle(func(r *client.SettlementRequest) { r.Amount++ }), "idempotency_key_reused"},
		{settle(func(r *client.SettlementRequest) { r.Account = "driver:acme" }), "invalid_field"},
		{settle(func(r *client.SettlementRequest) { r.Account = "account:" }), "invalid_field"},
		{settle(func(r *client.SettlementRequest) { r.Amount = -750 }), "invalid_field"},
		{settle(func(r *client.SettlementRequest) { r.Amount = 1 << 62 }), "invalid_field"},
		{settle(func(r *client.SettlementRequest) { r.Currency = "ABC" }), "invalid_field"},
		{book(client.Card{AccountID: "acme"}), "invalid_field"},
		{book(*client.OnCorporateAccount("a/b")), "invalid_field"},
		{codeOf(f.RecordReceipt(ctx, id, client.Settlement{Amount: 1})), "wrong_state"},
		{codeOf(f.RecordPayout(ctx, id, client.Settlement{Amount: 1})), "wrong_state"},
		{codeOf(f.Statement(ctx, client.StatementQuery{Account: "platform"})), "invalid_field"},
	} {
		if c[0] != c[1] {
			t.Errorf("refusal %d is %s, want %s", i, c[0], c[1])
		}
	}
	if body := curl(t, "POST", f.url+"/v1/settlements", `{"kind":"invoice_paid","account":"account:acme","amount":1,"currency":"USD"}`); !strings.Contains(body, "Idempotency-Key is required") {
		t.Errorf("with no key: %s", body)
	}

	query := client.StatementQuery{Account: "account:acme"}
	statement := testkit.Must(f.Statement(ctx, query))(t)
	if want := []client.StatementBalance{{Currency: "EUR", Debits: -700, Closing: -700}, {Currency: "USD", Debits: -1000, Credits: 1000}}; statement.Final ||
		!slices.Equal(statement.Balances, want) || statement.Lines[3].SettlementID != first.ID || f.balance(t, "rider:bob") != 0 {
		t.Errorf("got %+v", statement)
	}
	var rows []string
	for _, row := range testkit.Must(csv.NewReader(strings.NewReader(string(testkit.Must(f.StatementCSV(ctx, query))(t)))).ReadAll())(t) {
		rows = append(rows, strings.Join(slices.Concat(row[1:5], row[7:11]), ","))
	}
	if want := []string{
		"kind,amount,balance,currency,rider_id,reference,reason,actor", "opening_balance,,0,EUR,,,,", "opening_balance,,0,USD,,,,",
		"fare,-1000,-1000,USD,bob,,,", "refund,250,-750,USD,bob,,'=1+1,operator", "fare,-700,-700,EUR,bob,,,", "invoice_paid,750,0,USD,,INV-1,,operator",
		"closing_balance,,-700,EUR,,,,", "closing_balance,,0,USD,,,,",
	}; !slices.Equal(rows, want) {
		t.Errorf("the file has %q", rows)
	}

	if whole := f.entries(t, client.LedgerFilter{PageSize: 1}); len(whole) != 3+3+3+2 {
		t.Errorf("the ledger has %d entries", len(whole))
	}
	want := fmt.Sprintf(`"data":{"settlement":{"id":%q,"kind":"invoice_paid"`, first.ID)
	if feed := curl(t, "GET", f.url+"/v1/events", ""); strings.Count(feed, want) != 1 {
		t.Errorf("the feed lacks %s", want)
	}
}
