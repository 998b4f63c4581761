package rpc

import (
	"encoding/binary"
	"errors"
	"time"
)

// maxBatchBytes bounds a lane's queue, and so one batch.
const maxBatchBytes = 32 << 20

// maxHeadBytes is above the size of any header or refusal.
const maxHeadBytes = 4 << 10

var errMalformed = errors.New("malformed batch")

// header goes before each batch of frames.
type header struct {
	lane                       Lane
	cluster, from, address, to string
	// version is the cluster's. It is encoded first, where every build checks it.
	// newest, the highest that the sender supports, is encoded last.
	version, newest uint8
}

func (h header) encode() []byte {
	buf := []byte{h.version, byte(h.lane)}
	for _, field := range []string{h.cluster, h.from, h.address, h.to} {
		buf = appendSized(buf, field)
	}
	return append(buf, h.newest)
}

func decodeHeader(data []byte) (header, error) {
	if len(data) < 2 || Lane(data[1]) >= laneCount {
		return header{}, errMalformed
	}
	c := cursor{rest: data[2:]}
	h := header{
		version: data[0], newest: firstVersion, lane: Lane(data[1]),
		cluster: string(c.sized()), from: string(c.sized()), address: string(c.sized()), to: string(c.sized()),
	}
	if len(c.rest) > 0 {
		h.newest = c.rest[0]
	}
	return h, c.err
}

type frameKind uint64

const (
	requestFrame frameKind = iota
	oneWayFrame
	replyFrame
	errorFrame
)

// frame is one request, message or reply within a batch.
type frame struct {
	kind      frameKind
	id        uint64 // pairs a reply with its request
	timeoutMs uint64 // 0 means none was given
	method    string
	payload   []byte
	pace      time.Duration // as in Method; it is not sent
}

func (f frame) appendTo(buf []byte) []byte {
	buf = binary.AppendUvarint(buf, uint64(f.kind))
	buf = binary.AppendUvarint(buf, f.id)
	buf = binary.AppendUvarint(buf, f.timeoutMs)
	return appendSized(appendSized(buf, f.method), f.payload)
}

func eachFrame(batch []byte, visit func(frame)) error {
	for c := (cursor{rest: batch}); len(c.rest) > 0; {
		f := frame{kind: frameKind(c.uvarint()), id: c.uvarint(), timeoutMs: c.uvarint(), method: string(c.sized()), payload: c.sized()}
		if c.err != nil || f.kind > errorFrame {
			return errMalformed
		}
		visit(f)
	}
	return nil
}

func appendSized[T string | []byte](buf []byte, field T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(field))), field...)
}

// cursor reads fields in turn, and remembers whether any was cut short.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) uvarint() uint64 {
	value, n := binary.Uvarint(c.rest)
	if n <= 0 {
		c.err = errMalformed
		return 0
	}
	c.rest = c.rest[n:]
	return value
}

func (c *cursor) sized() []byte {
	n := c.uvarint()
	if n > uint64(len(c.rest)) {
		c.err = errMalformed
		return nil
	}
	field := c.rest[:n:n]
	c.rest = c.rest[n:]
	return field
}
