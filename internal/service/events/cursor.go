package events

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
)

// mark is the last event that a reader has had from one partition.
type mark struct {
	_           struct{} `cbor:",toarray"`
	Seq         uint64
	Fingerprint uint32
}

// cursor has a mark for each partition.
type cursor []mark

// String ends in a checksum, since a damaged cursor could otherwise skip events.
func (c cursor) String() string {
	data := wire.Marshal(c)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

var (
	errMalformed = fault.InvalidField("after must be now, or the whole cursor of an earlier page")
	errExpired   = fault.New(fault.Gone, "cursor_expired",
		"events after this cursor are older than event_retention_s and have been deleted; leave out after to go on from the oldest kept")
	errForeign = fault.New(fault.Conflict, "cursor_foreign",
		"this cursor comes from another cluster, or has seen events that a restore or a recovery has lost; leave out after to start again")
)

func parseCursor(text string, partitions int) (cursor, error) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil, errMalformed
	}
	c, err := wire.Unmarshal[cursor](data[:end])
	if err != nil {
		return nil, errMalformed
	}
	if len(c) != partitions {
		return nil, errForeign
	}
	return c, nil
}
