package partition

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/wire"
)

// One Inquire reads so many keys of the ledger. One of the people's own counts as several.
const (
	maxInquired = 20_000
	ownEntry    = 10
)

// Inquiry asks what holds up the erasure of some people.
type Inquiry struct {
	// Of names them, with its Keys and People.
	Of dispatch.Freeze `cbor:"1,keyasint"`
	// Account, if the caller knows the one person's, spares a search of the ledger for it.
	Account fare.Account `cbor:"2,keyasint,omitempty"`
	// From is the Next of the page before.
	From []byte `cbor:"3,keyasint,omitempty"`
}

// Findings are one page of a partition's answer.
type Findings struct {
	People map[dispatch.PersonHash]*Finding `cbor:"1,keyasint,omitempty"`
	Next   []byte                           `cbor:"2,keyasint,omitempty"`
}

// Finding is what is known of one person. It never has their id.
type Finding struct {
	// Open is a trip or a payment that is open, or nil.
	Open *dispatch.Refusal `cbor:"1,keyasint,omitempty"`
	// Balances have no Account.
	Balances []Balance `cbor:"2,keyasint,omitempty"`
	// LastID is the newest trip or settlement in the account, by which staff can tell whose it is.
	LastID string `cbor:"3,keyasint,omitempty"`
}

// Add merges in a finding about a person.
func (f *Findings) Add(h dispatch.PersonHash, more Finding) {
	if f.People == nil {
		f.People = map[dispatch.PersonHash]*Finding{}
	}
	sum := cmp.Or(f.People[h], &Finding{})
	f.People[h], sum.Open, sum.LastID = sum, cmp.Or(sum.Open, more.Open), max(sum.LastID, more.LastID)
	for _, b := range more.Balances {
		sum.Balances = AddBalance(sum.Balances, b)
	}
}

// Obstacle is the verdict on a person, once every page of every partition has been added. It is nil if they may be erased.
func (f *Findings) Obstacle(h dispatch.PersonHash) *dispatch.Refusal {
	found := cmp.Or(f.People[h], &Finding{})
	if i := slices.IndexFunc(found.Balances, func(b Balance) bool { return b.Amount > 0 }); found.Open == nil && i >= 0 {
		return &dispatch.Refusal{Code: dispatch.MoneyOwed, Detail: fmt.Sprintf("the person is owed %d in minor units of %s; the newest trip or settlement in their account is %s",
			found.Balances[i].Amount, found.Balances[i].Currency, found.LastID)}
	}
	return found.Open
}

// Inquire reads open trips, held fares, transfers and the ledger, in the order in which money passes through them, so that none slips by.
func (m *Machine) Inquire(q Inquiry) (found Findings, err error) {
	if q.From == nil {
		err = m.findOpen(&q.Of, &found)
	}
	if err == nil {
		err = m.findBalances(q, &found)
	}
	return found, m.readError(err)
}

func (m *Machine) findOpen(of *dispatch.Freeze, found *Findings) error {
	open, _ := m.OpenTrips()
	slices.SortFunc(open, func(a, b *dispatch.Trip) int { return cmp.Compare(a.ID, b.ID) }) // so that a reason stays the same
	for _, t := range open {
		for _, p := range t.Involves() {
			for _, f := range of.All(p.Role, p.ID) {
				found.Add(f.Hash, Finding{Open: &dispatch.Refusal{Code: dispatch.TripOpen, Detail: fmt.Sprintf("the %s's trip %s has not ended", p.Role, t.ID)}})
			}
		}
	}
	var ids []string
	err := m.disk.Scan(pendingReviews, afterPrefix(pendingReviews), func(key, _ []byte) bool {
		ids = append(ids, string(key[len(pendingReviews):]))
		return true
	})
	m.mu.RLock()
	ids = slices.AppendSeq(slices.AppendSeq(ids, maps.Keys(m.transfers.pending)), maps.Keys(m.transfers.failed))
	m.mu.RUnlock()
	slices.Sort(ids)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = m.findOpenMoney(of, ids[i], found)
	}
	return err
}

func (m *Machine) findOpenMoney(of *dispatch.Freeze, tripID string, found *Findings) error {
	t, err := m.Trip(tripID)
	if t == nil {
		return err
	}
	for _, p := range []dispatch.Person{{Role: dispatch.ByRider, ID: t.RiderID}, {Role: dispatch.ByDriver, ID: t.DriverID}} {
		if what := t.OpenMoney(p.Role); what != "" {
			for _, f := range of.All(p.Role, p.ID) {
				found.Add(f.Hash, Finding{Open: &dispatch.Refusal{Code: dispatch.PaymentOpen, Detail: fmt.Sprintf("the %s's trip %s has %s", p.Role, t.ID, what)}})
			}
		}
	}
	return nil
}

func (m *Machine) findBalances(q Inquiry, found *Findings) error {
	prefix := []byte{keyStatement}
	if q.Account != "" {
		prefix = statementPrefix(q.Account)
	}
	var (
		account string
		owner   []*dispatch.Frozen
		failure error
	)
	left := maxInquired
	err := m.disk.Scan([]byte(max(string(prefix), string(q.From))), afterPrefix(prefix), func(key, value []byte) bool {
		name, position := cutSized(key[1:])
		if string(name) != account {
			account, owner = string(name), q.Of.AllNamed(string(name))
		}
		if left--; left < 0 {
			if found.Next = bytes.Clone(key); owner == nil {
				found.Next = afterPrefix(statementPrefix(fare.Account(account)))
			}
			return false
		}
		if owner == nil {
			return true
		}
		left -= ownEntry
		var line statementLine
		line, failure = wire.Unmarshal[statementLine](value)
		tripID := parsePosition(position).TripID
		for _, f := range owner {
			found.Add(f.Hash, Finding{Balances: []Balance{{Currency: line.Currency, Amount: line.Amount}}, LastID: tripID})
		}
		// No index lists what a rider has yet to pay, or a dispute.
		if failure == nil && line.Cause == fare.ForFare && strings.HasPrefix(account, string(fare.RiderAccount(""))) {
			failure = m.findOpenMoney(&q.Of, tripID, found)
		}
		return failure == nil
	})
	return cmp.Or(err, failure)
}

// cutSized undoes appendSized.
func cutSized(b []byte) (text, rest []byte) {
	length, size := binary.Uvarint(b)
	return b[size:][:length], b[size:][length:]
}
