package partition

import "github.com/hailring/hailring/dispatch/fare"

// The most that one StatementPage adds up, and lists.
const (
	maxSummed = 50_000
	maxListed = 2000
)

// StatementQuery asks for a partition's part of an account's statement, after a position.
type StatementQuery struct {
	Account fare.Account `cbor:"1,keyasint"`
	From    int64        `cbor:"2,keyasint"`
	To      int64        `cbor:"3,keyasint"` // excluded
	After   Position     `cbor:"4,keyasint,omitzero"`
}

// StatementPage covers one run of an account's entries. Each is either in Opening or in Entries.
type StatementPage struct {
	// Opening sums those before From.
	Opening []Balance `cbor:"1,keyasint,omitempty"`
	Entries []Entry   `cbor:"2,keyasint,omitempty"`
	// Next is the After of the next page, or nil.
	Next *Position `cbor:"3,keyasint,omitempty"`
}

// Statement reads one page.
func (m *Machine) Statement(q StatementQuery) (page StatementPage, _ error) {
	summed := 0
	err := m.scanStatement(q.Account, q.After, func(e Entry) bool {
		switch {
		case e.At >= q.To:
			return false
		case e.At >= q.From:
			page.Entries = append(page.Entries, e)
		default:
			summed++
			page.Opening = AddBalance(page.Opening, Balance{Account: q.Account, Currency: e.Currency, Amount: e.Amount})
		}
		if summed == maxSummed || len(page.Entries) == maxListed {
			page.Next = new(e.Position)
		}
		return page.Next == nil
	})
	return page, m.readError(err)
}
