package api

import (
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/spreadsheet"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
)

const csvType = "text/csv"

type statementInput struct {
	Account  string `query:"account" required:"true" doc:"driver:ID, account:ID or rider:ID."`
	From     string `query:"from" doc:"The earliest time, or a date in time_zone. The default is 30 days before to."`
	To       string `query:"to" doc:"The first time or date that is left out. The default is tomorrow."`
	TimeZone string `query:"time_zone" default:"UTC" doc:"An IANA name, such as Europe/Lisbon."`
	Format   string `query:"format" default:"json" enum:"json,csv"`
}

func (s *server) addStatementRoute() {
	addRaw(s, rest.Route{Pattern: "GET /v1/statements", ID: "getStatement", Allow: rest.Parties, Tag: "Money", Timeout: reportTimeout,
		Class: rest.Always(admission.Query), Summary: "Read an account's opening balance, entries and closing balance for a period"}, handler.getStatement)
	content := rest.JSONContent[client.Statement](s.Server)
	content[csvType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	s.OpenAPI().Paths["/v1/statements"].Get.Responses["200"].Content = content
}

func (h handler) getStatement(ctx context.Context, in *statementInput) (*huma.StreamResponse, error) {
	account, err := h.ownAccount(in.Account)
	if err != nil {
		return nil, err
	}
	from, to, err := reportPeriod(in.From, in.To, in.TimeZone)
	if err != nil {
		return nil, err
	}
	statement, err := h.Trips.Statement(ctx, account, from.UnixMilli(), to.UnixMilli())
	if err != nil {
		return nil, err
	}
	shown := client.Statement{Account: string(account), From: from, To: to, Final: statement.Final}
	for _, total := range statement.Totals {
		shown.Balances = append(shown.Balances, client.StatementBalance(total))
	}
	for _, line := range statement.Lines {
		shown.Lines = append(shown.Lines, client.StatementLine{LedgerEntry: h.showOwnEntry(line.Entry), Balance: line.Balance})
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		defer statement.Release()
		if in.Format == "csv" {
			ctx.SetHeader("Content-Type", csvType+"; charset=utf-8")
			ctx.SetHeader("Content-Disposition", `attachment; filename="statement.csv"`)
			writeStatement(ctx.BodyWriter(), shown)
		} else {
			ctx.SetHeader("Content-Type", rest.JSONType)
			_ = rest.EncodeJSON(ctx.BodyWriter(), shown) // plain text and numbers always encode
		}
	}}, nil
}

// writeStatement leaves the amount of a balance's row empty, so that the column sums to the period's change.
func writeStatement(out io.Writer, s client.Statement) {
	w := csv.NewWriter(out)
	defer w.Flush()
	row := func(at time.Time, kind, amount string, balance int64, e client.LedgerEntry) {
		cells := []string{at.UTC().Format(spreadsheet.TimeFormat), kind, amount, strconv.FormatInt(balance, 10), e.Currency}
		for _, text := range []string{s.Account, e.TripID, e.RiderID, e.Reference, e.Reason, e.Actor, e.ID} {
			cells = append(cells, spreadsheet.Text(text))
		}
		_ = w.Write(cells) // a client that has gone is no fault of the node's
	}
	_ = w.Write([]string{spreadsheet.ByteOrderMark + "time", "kind", "amount", "balance", "currency", "account", "trip_id", "rider_id", "reference", "reason", "actor", "id"})
	for _, b := range s.Balances {
		row(s.From, "opening_balance", "", b.Opening, client.LedgerEntry{Currency: b.Currency})
	}
	for _, line := range s.Lines {
		row(line.Time, string(line.Kind), strconv.FormatInt(line.Amount, 10), line.Balance, line.LedgerEntry)
	}
	for _, b := range s.Balances {
		row(s.To, "closing_balance", "", b.Closing, client.LedgerEntry{Currency: b.Currency})
	}
}
