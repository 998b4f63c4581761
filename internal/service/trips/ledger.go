package trips

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
)

// LedgerQuery selects a page of entries. An empty field matches any.
type LedgerQuery struct {
	TripID  string
	Account string
	// FromMs and ToMs bound an account's statement. ToMs is excluded, and may also bound the whole ledger.
	FromMs, ToMs int64
	Cursor       string // from the previous page
	Limit        int    // at least 1
}

// LedgerPage is a run of entries. Its Cursor is empty if there are no more.
type LedgerPage struct {
	Entries []partition.Entry
	Cursor  string
}

// Ledger reads a trip's entries or an account's, oldest first, or else all of them, trip by trip.
func (s *Service) Ledger(ctx context.Context, q LedgerQuery) (LedgerPage, error) {
	query, err := s.ledgerQuery(q)
	if err != nil {
		return LedgerPage{}, err
	}
	var entries []partition.Entry
	switch {
	case q.TripID != "":
		entries, err = s.tripEntries(ctx, query)
	case q.Account != "":
		entries, err = s.statement(ctx, query, q.ToMs)
	default:
		entries, err = s.allEntries(ctx, query)
	}
	var page LedgerPage
	if len(entries) > q.Limit {
		entries, page.Cursor = entries[:q.Limit], base64.RawURLEncoding.EncodeToString(wire.Marshal(entries[q.Limit-1].Position))
	}
	page.Entries = slices.DeleteFunc(entries, func(e partition.Entry) bool { return q.ToMs != 0 && e.At >= q.ToMs })
	return page, err
}

// ledgerQuery asks for one entry more than a page, to learn whether another page follows.
func (s *Service) ledgerQuery(q LedgerQuery) (query partition.LedgerQuery, err error) {
	query = partition.LedgerQuery{TripID: q.TripID, After: partition.Position{At: max(q.FromMs, 0)}, Limit: q.Limit + 1, To: q.ToMs}
	switch {
	case q.FromMs != 0 && q.Account == "", (q.FromMs != 0 || q.ToMs != 0) && q.TripID != "":
		return query, fault.InvalidField("from is for a statement: give account. Neither from nor to goes with trip_id")
	case q.ToMs != 0 && q.ToMs < q.FromMs:
		return query, fault.InvalidField("to must not be before from")
	}
	if q.Account != "" {
		if query.Account, err = ParseAccount(q.Account); err != nil {
			return query, err
		}
	}
	if q.Cursor == "" {
		return query, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(q.Cursor)
	if err == nil {
		query.After, err = wire.Unmarshal[partition.Position](data)
	}
	if err == nil {
		_, err = s.parse(query.After.TripID)
	}
	if err != nil || query.After.At < 0 || cmp.Or(q.TripID, query.After.TripID) != query.After.TripID {
		return query, fault.InvalidField("cursor must be one that an earlier page of the same query returned")
	}
	return query, nil
}

// ParseAccount reads an account's name. Letter case matters only in a person's id.
func ParseAccount(name string) (fare.Account, error) {
	kind, id, personal := strings.Cut(name, ":")
	switch kind = strings.ToLower(kind); {
	case personal && (kind == "rider" || kind == "driver" || kind == "account"):
		return fare.Account(kind + ":" + id), checkID("the id in account", id)
	case !personal && slices.Contains([]fare.Account{fare.Platform, fare.Stripe, fare.External, fare.Government}, fare.Account(kind)):
		return fare.Account(kind), nil
	}
	return "", fault.InvalidField("account must be rider:ID, driver:ID, account:ID, platform, government, stripe or external, not %.64q", name)
}

func (s *Service) tripEntries(ctx context.Context, q partition.LedgerQuery) ([]partition.Entry, error) {
	id, err := s.parse(q.TripID)
	if err != nil {
		return nil, err
	}
	entries, err := s.entries.Call(ctx, id.Partition, q)
	if err == nil && len(entries) == 0 { // a mistyped id should not pass for a free trip
		_, err = s.find(ctx, readRequest{TripID: q.TripID})
	}
	return entries, err
}

func (s *Service) statement(ctx context.Context, q partition.LedgerQuery, toMs int64) ([]partition.Entry, error) {
	parts, err := partition.AskAll(ctx, s.config.Machines, s.entries.Call, q)
	entries := slices.DeleteFunc(slices.Concat(parts...), func(e partition.Entry) bool { return toMs != 0 && e.At >= toMs })
	slices.SortFunc(entries, func(a, b partition.Entry) int { return a.Compare(b.Position) })
	return entries, err
}

// allEntries reads one partition after another, so that an export reads each entry once.
func (s *Service) allEntries(ctx context.Context, q partition.LedgerQuery) (entries []partition.Entry, err error) {
	last, _ := partition.ParseTripID(q.After.TripID, s.config.Machines.Partitions()) // partition 0 on the first page
	for p := last.Partition; p < s.config.Machines.Partitions() && q.Limit > 0; p++ {
		more, err := s.entries.Call(ctx, p, q)
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
		q.After, q.Limit = partition.Position{}, q.Limit-len(more)
	}
	return entries, nil
}

// Balances sums an account's entries in each currency, in alphabetical order.
func (s *Service) Balances(ctx context.Context, account fare.Account) (balances []partition.Balance, err error) {
	parts, err := partition.AskAll(ctx, s.config.Machines, s.balances.Call, account)
	for _, part := range slices.Concat(parts...) {
		balances = partition.AddBalance(balances, part)
	}
	slices.SortFunc(balances, func(a, b partition.Balance) int { return cmp.Compare(a.Currency, b.Currency) })
	return balances, err
}
