package partition

import (
	"encoding/binary"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Writing the ledger reads nothing. A person's balance is the sum of one range
// of keys. The firm's own accounts have a part in too many trips to sum,
// so their totals are kept in memory and written once for each batch.

// Balance is the sum of an account's entries in one currency.
type Balance struct {
	Account  fare.Account `cbor:"1,keyasint"`
	Currency string       `cbor:"2,keyasint"`
	Amount   int64        `cbor:"3,keyasint"`
}

// books is the ledger's part of a draft.
type books struct {
	totals             []Balance
	version            dispatch.Version // of the command being applied
	index, storedIndex indexState
}

// statementLine is an entry as an account's statement stores it. The key holds the rest.
type statementLine struct {
	Amount    int64      `cbor:"1,keyasint"`
	Currency  string     `cbor:"2,keyasint"`
	Cause     fare.Cause `cbor:"3,keyasint"`
	Reason    string     `cbor:"4,keyasint,omitempty"`
	Reference string     `cbor:"5,keyasint,omitempty"`
	Actor     string     `cbor:"190,keyasint,omitempty"`
	RiderID   string     `cbor:"191,keyasint,omitempty"`
}

func hasTotal(account fare.Account) bool {
	return account == fare.Platform || account == fare.Stripe || account == fare.External || account == fare.Government
}

// AddBalance adds to the matching balance in the list, or appends a new one.
func AddBalance(balances []Balance, b Balance) []Balance {
	i := slices.IndexFunc(balances, func(have Balance) bool { return have.Account == b.Account && have.Currency == b.Currency })
	if i < 0 {
		return append(balances, b)
	}
	balances[i].Amount += b.Amount
	return balances
}

func postingKey(tripID string, number int) []byte {
	return binary.BigEndian.AppendUint16(key(keyPosting, tripID), uint16(number))
}

func statementPrefix(account fare.Account) []byte {
	return appendSized([]byte{keyStatement}, string(account))
}

func (d *draft) Post(p fare.Posting) {
	if len(d.books.totals) == 0 && d.books.version >= dispatch.Version2 {
		d.books.index = indexComplete // no transfer is older than the first fare
	}
	d.postings = append(d.postings, p)
	for _, line := range p.Lines {
		if hasTotal(line.Account) {
			d.books.totals = AddBalance(d.books.totals, Balance{Account: line.Account, Currency: p.Currency, Amount: line.Amount})
		}
	}
}

func (d *draft) Settlement(account fare.Account, idempotencyKey string) *dispatch.Settlement {
	return d.settled.get(receiptID(string(account), idempotencyKey))
}

func (d *draft) PutSettlement(x *dispatch.Settlement) {
	id := receiptID(string(x.Account), x.Key)
	d.settled.changed[id] = x
	delete(d.expiry.pruned, string(key(keySettlement, id))) // it is in use again
}

func (d *draft) flushLedger(w replica.Writer) {
	for _, p := range d.postings {
		writePosting(w, p)
	}
	if len(d.postings) > 0 {
		w.Set([]byte{keyTotals}, wire.Marshal(d.books.totals))
	}
}

func writePosting(w replica.Writer, p fare.Posting) {
	w.Set(postingKey(p.TripID, p.Number), wire.Marshal(p))
	for i, line := range p.Lines {
		w.Set(statementKey(p, i), wire.Marshal(statementLine{
			Amount: line.Amount, Currency: p.Currency, Cause: p.Cause, Reason: p.Reason, Reference: p.Reference, Actor: p.Actor, RiderID: p.RiderID,
		}))
	}
}

func statementKey(p fare.Posting, line int) []byte {
	return Position{At: p.At, TripID: p.TripID, Posting: p.Number, Line: line + 1}.appendTo(statementPrefix(p.Lines[line].Account))
}

func (m *Machine) loadLedger() error {
	return readAll(m.disk, keyTotals, func(totals *[]Balance) { m.draft.books.totals = *totals })
}
