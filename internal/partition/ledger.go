package partition

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/replica"
	"github.com/hailring/hailring/internal/wire"
)

// Writing the ledger reads nothing. A person's balance is the sum of one range
// of keys. The platform and Stripe have a part in every trip, too many to sum,
// so their totals are kept in memory and written once for each batch.

// Balance is the sum of an account's entries in one currency.
type Balance struct {
	Account  fare.Account `cbor:"1,keyasint"`
	Currency string       `cbor:"2,keyasint"`
	Amount   int64        `cbor:"3,keyasint"`
}

// books is the ledger's part of a draft.
type books struct {
	postings []fare.Posting // since the last Published
	totals   []Balance
}

// statementLine is an entry as an account's statement stores it. The key holds the rest.
type statementLine struct {
	Amount    int64      `cbor:"1,keyasint"`
	Currency  string     `cbor:"2,keyasint"`
	Cause     fare.Cause `cbor:"3,keyasint"`
	Reason    string     `cbor:"4,keyasint,omitempty"`
	Reference string     `cbor:"5,keyasint,omitempty"`
}

func hasTotal(account fare.Account) bool { return account == fare.Platform || account == fare.Stripe }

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
	d.books.postings = append(d.books.postings, p)
	for _, line := range p.Lines {
		if hasTotal(line.Account) {
			d.books.totals = AddBalance(d.books.totals, Balance{Account: line.Account, Currency: p.Currency, Amount: line.Amount})
		}
	}
}

func (d *draft) flushLedger(w replica.Writer) {
	for _, p := range d.books.postings {
		w.Set(postingKey(p.TripID, p.Number), wire.Marshal(p))
		for i, line := range p.Lines {
			at := Position{At: p.At, TripID: p.TripID, Posting: p.Number, Line: i + 1}
			w.Set(at.appendTo(statementPrefix(line.Account)), wire.Marshal(statementLine{
				Amount: line.Amount, Currency: p.Currency, Cause: p.Cause, Reason: p.Reason, Reference: p.Reference,
			}))
		}
	}
	if len(d.books.postings) > 0 {
		w.Set([]byte{keyTotals}, wire.Marshal(d.books.totals))
	}
	for id, t := range d.trips {
		if t.Payment.Has(dispatch.TransferPending) {
			w.Set(key(keyUnsettled, id), wire.Marshal(id))
		} else if len(t.Payment.Transfers) > 0 {
			w.Delete(key(keyUnsettled, id))
		}
	}
}

func (m *Machine) loadLedger() error {
	m.unsettled = map[string]int{}
	return cmp.Or(
		readAll(m.disk, keyTotals, func(totals *[]Balance) { m.draft.books.totals = *totals }),
		readAll(m.disk, keyUnsettled, func(id *string) { m.unsettled[*id] = 0 }),
	)
}

// publishLedger runs under mu.
func (m *Machine) publishLedger() {
	m.draft.books.postings = nil
	for id, t := range m.draft.trips {
		if t.Payment.Has(dispatch.TransferPending) {
			m.unsettled[id] = len(t.Payment.Amendments)
			m.transfersDue.notify()
		} else if len(t.Payment.Transfers) > 0 {
			delete(m.unsettled, id)
			m.transfersDue.notify()
		}
	}
}

// Unsettled maps each trip with a pending transfer to a number that changes
// when the trip gets more to do. The channel is closed when the map may differ.
func (m *Machine) Unsettled() (map[string]int, <-chan struct{}) {
	changed := m.transfersDue.next()
	m.mu.RLock()
	defer m.mu.RUnlock()
	return maps.Clone(m.unsettled), changed
}
