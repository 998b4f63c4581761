package partition

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// idLeadMs is how far a wrong clock may have dated a trip's id after its entries.
const idLeadMs = 24 * 3600_000

// Position is where an entry stands in the ledger. The zero one is before them all.
type Position struct {
	At      int64  `cbor:"1,keyasint"`
	TripID  string `cbor:"2,keyasint"`
	Posting int    `cbor:"3,keyasint"`
	Line    int    `cbor:"4,keyasint"` // from 1
}

// Compare orders positions as a statement does.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.At, q.At), cmp.Compare(p.TripID, q.TripID), cmp.Compare(p.Posting, q.Posting), cmp.Compare(p.Line, q.Line))
}

func (p Position) appendTo(b []byte) []byte {
	b = append(binary.BigEndian.AppendUint64(b, uint64(p.At)), p.TripID...)
	return append(binary.BigEndian.AppendUint16(b, uint16(p.Posting)), byte(p.Line))
}

func parsePosition(b []byte) Position {
	end := len(b) - 3
	return Position{At: int64(binary.BigEndian.Uint64(b)), TripID: string(b[8:end]), Posting: int(binary.BigEndian.Uint16(b[end:])), Line: int(b[end+2])}
}

// Entry is one line of a posting.
type Entry struct {
	Position  `cbor:"1,keyasint"`
	Account   fare.Account `cbor:"2,keyasint"`
	Amount    int64        `cbor:"3,keyasint"`
	Currency  string       `cbor:"4,keyasint"`
	Cause     fare.Cause   `cbor:"5,keyasint"`
	Reason    string       `cbor:"6,keyasint,omitempty"`
	Reference string       `cbor:"7,keyasint,omitempty"`
	Actor     string       `cbor:"190,keyasint,omitempty"`
	RiderID   string       `cbor:"191,keyasint,omitempty"`
}

// LedgerQuery selects up to Limit entries that come after a position. An empty field matches any.
type LedgerQuery struct {
	TripID  string       `cbor:"1,keyasint,omitempty"`
	Account fare.Account `cbor:"2,keyasint,omitempty"`
	After   Position     `cbor:"3,keyasint,omitzero"`
	Limit   int          `cbor:"4,keyasint"`
	// To, unless it is 0, lets a read of all entries leave out trips that were made well after it.
	To int64 `cbor:"5,keyasint,omitempty"`
}

// Entries reads the ledger with one scan: by time for an account alone, and otherwise by trip.
func (m *Machine) Entries(q LedgerQuery) ([]Entry, error) {
	var entries []Entry
	visit := func(e Entry) bool {
		entries = append(entries, e)
		return len(entries) < q.Limit
	}
	var err error
	if q.TripID == "" && q.Account != "" {
		err = m.scanStatement(q.Account, q.After, visit)
	} else {
		err = m.scanPostings(q, visit)
	}
	return entries, m.readError(err)
}

func (m *Machine) scanPostings(q LedgerQuery, visit func(Entry) bool) error {
	start, end := postingKey(cmp.Or(q.TripID, q.After.TripID), q.After.Posting), []byte{keyPosting + 1}
	if q.TripID != "" {
		end = key(keyPosting, q.TripID+afterEveryID)
	} else if q.To != 0 {
		if end = key(keyPosting, firstIDAt(q.To+idLeadMs)); bytes.Compare(start, end) >= 0 {
			return nil
		}
	}
	return scan(m.disk, start, end, func(_ []byte, p *fare.Posting) bool {
		for i, line := range p.Lines {
			seen := p.TripID == q.After.TripID && p.Number == q.After.Posting && i < q.After.Line
			if !seen && cmp.Or(q.Account, line.Account) == line.Account && !visit(Entry{
				Position: Position{At: p.At, TripID: p.TripID, Posting: p.Number, Line: i + 1},
				Account:  line.Account, Amount: line.Amount, Currency: p.Currency, Cause: p.Cause, Reason: p.Reason, Reference: p.Reference,
				Actor: p.Actor, RiderID: p.RiderID,
			}) {
				return false
			}
		}
		return true
	})
}

func (m *Machine) scanStatement(account fare.Account, after Position, visit func(Entry) bool) error {
	prefix := slices.Clip(statementPrefix(account))
	return scan(m.disk, append(after.appendTo(prefix), 0), append(prefix, 0xFF), func(k []byte, line *statementLine) bool {
		return visit(Entry{
			Position: parsePosition(k[len(prefix):]),
			Account:  account, Amount: line.Amount, Currency: line.Currency, Cause: line.Cause, Reason: line.Reason, Reference: line.Reference,
			Actor: line.Actor, RiderID: line.RiderID,
		})
	})
}

// Balances sums an account's entries in this partition.
func (m *Machine) Balances(account fare.Account) (balances []Balance, err error) {
	if hasTotal(account) {
		err = readAll(m.disk, keyTotals, func(totals *[]Balance) {
			balances = slices.DeleteFunc(*totals, func(b Balance) bool { return b.Account != account })
		})
	} else {
		err = m.scanStatement(account, Position{}, func(e Entry) bool {
			balances = AddBalance(balances, Balance{Account: account, Currency: e.Currency, Amount: e.Amount})
			return true
		})
	}
	return balances, m.readError(err)
}
