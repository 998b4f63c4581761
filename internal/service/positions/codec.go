package positions

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"
)

// Heartbeats, copies and fills travel as a list of records, too many for CBOR:
//
//	list:   format, options, record...
//	record: id length, id, flags, lat, lng, arrival (8 bytes each), lag, offset, held (varints),
//	        [heading, speed, accuracy (4 each)], term, counter, plan version (varints),
//	        [seats, length of the tags (2), the tags joined by commas]
//
// Numbers are little-endian. The lag is the arrival less the phone's date.
const (
	listFormat      = 3
	listHeaderBytes = 2
	fixedBytes      = 1 + 3*8
	motionBytes     = 3 * 4
	vehicleBytes    = 1 + 2
	// These flags, on the wire only, are for the parts in brackets.
	hasVehicle flags = 1 << 6
	hasMotion  flags = 1 << 7

	// runRecords is how many records are handled under one hold of the lock.
	runRecords = 256
)

type options uint8

const (
	leaderOnly   options = 1 << iota // heartbeats: redirect them if another node leads
	replyForAll                      // heartbeats: reply for free drivers too
	missedCopies                     // copies: some before these were dropped
)

var errDamaged = errors.New("damaged list of positions")

func newList(format byte, o options, capacity int) []byte {
	return append(make([]byte, 0, listHeaderBytes+capacity), format, byte(o))
}

func listOptions(list []byte) (options, error) {
	if len(list) < listHeaderBytes {
		return 0, errDamaged
	}
	if list[0] != listFormat && list[0] != firstFormat {
		return 0, fmt.Errorf("positions in format %d; this build reads %d: upgrade this node", list[0], listFormat)
	}
	return options(list[1]), nil
}

func appendRecord(list []byte, id, tags string, r *record) []byte {
	var earlierMs uint16
	if list[0] == firstFormat {
		var first record
		first, earlierMs = toFirstFormat(r)
		r = &first
	}
	le, s := binary.LittleEndian, &r.Value
	wireFlags := s.flags
	if !math.IsNaN(float64(s.heading)) || !math.IsNaN(float64(s.speedMps)) || !math.IsNaN(float64(s.accuracyM)) {
		wireFlags |= hasMotion
	}
	if s.seats != 0 {
		wireFlags |= hasVehicle
	}
	list = append(append(list, byte(len(id))), id...)
	list = append(list, byte(wireFlags))
	list = le.AppendUint64(list, math.Float64bits(r.Point.Lat))
	list = le.AppendUint64(list, math.Float64bits(r.Point.Lng))
	list = le.AppendUint64(list, uint64(r.TimeMs))
	if list[0] == firstFormat {
		list = le.AppendUint16(list, earlierMs)
	} else {
		list = binary.AppendVarint(list, r.TimeMs-s.phoneMs)
		list = binary.AppendVarint(list, s.offsetMs)
		list = binary.AppendVarint(list, int64(s.heldMs))
	}
	if wireFlags&hasMotion != 0 {
		list = le.AppendUint32(list, math.Float32bits(s.heading))
		list = le.AppendUint32(list, math.Float32bits(s.speedMps))
		list = le.AppendUint32(list, math.Float32bits(s.accuracyM))
	}
	list = binary.AppendUvarint(list, s.term)
	list = binary.AppendUvarint(list, s.counter)
	list = binary.AppendUvarint(list, uint64(s.planVersion))
	if s.seats != 0 {
		list = append(le.AppendUint16(append(list, s.seats), uint16(len(tags))), tags...)
	}
	return list
}

// readRecord reads what follows a record's id. It returns the number of bytes
// read, or 0 if they are damaged, and how many at their end are the tags.
func readRecord(format byte, data []byte, r *record) (size, tagBytes int) {
	if len(data) < fixedBytes {
		return 0, 0
	}
	le, s, at := binary.LittleEndian, &r.Value, fixedBytes
	s.flags = flags(data[0]) &^ (hasMotion | hasVehicle)
	r.Point.Lat = math.Float64frombits(le.Uint64(data[1:]))
	r.Point.Lng = math.Float64frombits(le.Uint64(data[9:]))
	r.TimeMs = int64(le.Uint64(data[17:]))
	width := readDates(format, data[at:], r)
	if at += width; width == 0 {
		return 0, 0
	}
	if flags(data[0])&hasMotion == 0 {
		none := float32(math.NaN())
		s.heading, s.speedMps, s.accuracyM = none, none, none
	} else {
		motion := data[at:]
		if at += motionBytes; len(data) < at {
			return 0, 0
		}
		s.heading = math.Float32frombits(le.Uint32(motion))
		s.speedMps = math.Float32frombits(le.Uint32(motion[4:]))
		s.accuracyM = math.Float32frombits(le.Uint32(motion[8:]))
	}
	var planVersion uint64
	for _, field := range [...]*uint64{&s.term, &s.counter, &planVersion} {
		value, width := binary.Uvarint(data[at:])
		if width <= 0 {
			return 0, 0
		}
		*field, at = value, at+width
	}
	s.planVersion, s.seats, s.tags = uint32(planVersion), 0, 0
	if flags(data[0])&hasVehicle != 0 {
		if len(data) < at+vehicleBytes {
			return 0, 0
		}
		s.seats, tagBytes = data[at], int(le.Uint16(data[at+1:]))
		at += vehicleBytes + tagBytes
	}
	if at > len(data) || !r.Point.Valid() {
		return 0, 0
	}
	return at, tagBytes
}

// readDates returns the number of bytes read, or 0 if they are damaged.
func readDates(format byte, data []byte, r *record) (size int) {
	s := &r.Value
	s.runLagMs, s.runLastedMs = 0, 0
	if format == firstFormat {
		if len(data) < 2 {
			return 0
		}
		fromFirstFormat(r, binary.LittleEndian.Uint16(data))
		return 2
	}
	var lagMs, heldMs int64
	for _, field := range [...]*int64{&lagMs, &s.offsetMs, &heldMs} {
		value, width := binary.Varint(data[size:])
		if width <= 0 {
			return 0
		}
		*field, size = value, size+width
	}
	s.phoneMs, s.heldMs = r.TimeMs-lagMs, uint32(heldMs)
	return size
}

type run struct {
	ids     [runRecords]string
	tags    [runRecords]string
	records [runRecords]record
}

var runs = sync.Pool{New: func() any { return new(run) }}

// eachRun decodes a list and hands over its records a run at a time. The slices
// are reused; the ids are parts of the list, and may be kept if it never changes.
// A record's tags come beside it, for the receiver to intern.
func eachRun(list []byte, visit func(ids, tags []string, records []record)) error {
	if _, err := listOptions(list); err != nil {
		return err
	}
	r := runs.Get().(*run)
	defer runs.Put(r)
	text := unsafe.String(&list[0], len(list))
	for at := listHeaderBytes; at < len(list); {
		n := 0
		for ; n < runRecords && at < len(list); n++ {
			idEnd := at + 1 + int(list[at])
			size, tagBytes := readRecord(list[0], list[min(idEnd, len(list)):], &r.records[n])
			if size == 0 {
				return errDamaged
			}
			r.ids[n], at = text[at+1:idEnd], idEnd+size
			r.tags[n] = text[at-tagBytes : at]
		}
		visit(r.ids[:n], r.tags[:n], r.records[:n])
		clear(r.ids[:n])
		clear(r.tags[:n])
	}
	return nil
}
