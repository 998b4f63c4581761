package partition

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// The first byte of a key says what it holds. Records that Open loads have
// prefixes of their own, so that loading reads nothing else.
const (
	keyClock        = 'c'
	keySetBack      = 'C' // when the clock was last set back
	keyOpenTrip     = 'o' // + trip id
	keyFinishedTrip = 't' // + trip id
	keyIndex        = 'i' // + field, value, trip id; finished trips only; no value
	keyBusyDriver   = 'b' // + driver id; busy, offline or with a place at an airport
	keyFreeDriver   = 'd' // + driver id
	keyRider        = 'r' // + rider id
	keyReceipt      = 'k' // + rider id, idempotency key
	keyQueued       = 'q' // + airport id, driver id
	keyVehicle      = 'v' // + vehicle id
	keyDriven       = 'w' // + driver id; the vehicle that the driver has
	keyLink         = 'l' // + other partition
	keyMessage      = 'm' // + destination, sequence number
	keyPosting      = 'e' // + trip id, posting number
	keyStatement    = 'a' // + account, time, trip id, posting number, line
	keyTotals       = 'n' // the balances of the firm's own accounts
	keySettlement   = 'P' // + account, idempotency key
	keyStripe       = 'W' // how far Stripe's events have been read
	keyUnsettled    = 'p' // + trip id; it has a pending transfer
	keyFailed       = 'F' // + trip id; it has a failed transfer
	keyFailedIndex  = 'I' // whether every such trip has its key
	keyEvent        = 'f' // + sequence number
	keyTrail        = 'g' // + trip id, first time, hash of the points
	keySummary      = 'R' // + trip id; finished trips only
	keyCoverage     = 'S' // which of them have a summary
	keyProfile      = 'u' // + role, colon, id
	keyStanding     = 'U' // + hash of a person
	keyKeyring      = 'K' // + sharedKeys or noteKeys
	keyErasedNote   = 'N' // + hash of a person; the generation of their last erasure. Or of an erased settlement's key
	keyChange       = 'j' // + sequence number; the key of the shared record that changed
	keyChangeOf     = 'J' // + that key; its sequence number. Alone, the last one given
	keyRegion       = 'G' // this cluster's name, once it federates
	keyResident     = 'y' // + driver id; this region may promise them; no value
	keyRegionCursor = 'Y' // + another region's name
	keyErasure      = 'Z' // + hash of a person; one that is not done
	keyErasureDone  = 'D' // + hash of a person
	keyFreeze       = 'Q' // who is being erased, and how far the sweep has come
	keyScrubbed     = 'X' // + hash of a person, trip id; until the sweep ends; no value
	keyFeed         = 's'
	keyCursor       = 'H' // + webhook id
	keyRestored     = 'z'
	keyExpiry       = 'x' // + retention class, time, scope, the key or prefix that expires
)

// The indexed fields of a finished trip.
const (
	byRider  = 'r'
	byDriver = 'd'
	byCity   = 'c'
	byStatus = 's'
	byReview = 'v'
	bySplit  = 'p' // + byRider, byDriver or byCity, and a status after the value
)

func key(prefix byte, id string) []byte {
	return append(append(make([]byte, 0, 1+len(id)), prefix), id...)
}

func indexPrefix(field byte, value string) []byte {
	return appendSized([]byte{keyIndex, field}, value)
}

func receiptID(riderID, idempotencyKey string) string {
	return string(appendSized(nil, riderID)) + idempotencyKey
}

func linkKey(peer int) []byte { return binary.BigEndian.AppendUint16([]byte{keyLink}, uint16(peer)) }

func messagePrefix(to int) []byte {
	return binary.BigEndian.AppendUint16([]byte{keyMessage}, uint16(to))
}

func messageKey(to int, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(messagePrefix(to), seq)
}

// appendSized writes text so that no text is a prefix of another.
func appendSized(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func joined(prefix []byte, id string) []byte { return slices.Concat(prefix, []byte(id)) }

// setLater is for a record that soon changes again, or goes. Nothing may change what it points to.
func setLater[T any](w replica.Writer, key []byte, isNew bool, record T) {
	w.SetLater(key, isNew, func() []byte { return wire.Marshal(record) })
}

// read returns nil if the key is absent.
func read[T any](disk replica.Reader, key []byte) (*T, error) {
	data, err := disk.Get(key)
	if err != nil || data == nil {
		return nil, err
	}
	record, err := wire.Unmarshal[T](data)
	if err != nil {
		return nil, err
	}
	return &record, nil
}

// scan visits the records from start up to, but not including, end, until visit returns false.
// It decodes into a value, so CBOR's null never gives a nil record.
func scan[T any](disk replica.Reader, start, end []byte, visit func(key []byte, record *T) bool) error {
	var decodeErr error
	err := disk.Scan(start, end, func(key, data []byte) bool {
		var record T
		record, decodeErr = wire.Unmarshal[T](data)
		return decodeErr == nil && visit(key, &record)
	})
	return cmp.Or(err, decodeErr)
}

func readRange[T any](disk replica.Reader, start, end []byte, visit func(*T)) error {
	return scan(disk, start, end, func(_ []byte, record *T) bool { visit(record); return true })
}

func readAll[T any](disk replica.Reader, prefix byte, visit func(*T)) error {
	return readRange(disk, []byte{prefix}, []byte{prefix + 1}, visit)
}
