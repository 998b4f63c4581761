package rpc

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// A TChannel frame starts size:2 type:1, in a header of 16 bytes. A call
// request goes on flags:1 ttl:4 tracing:25, and then its service after a length byte.
const (
	frameHeaderBytes = 16
	callRequestType  = 0x03
	serviceOffset    = frameHeaderBytes + 30
	ownService       = string(rune(len(serviceName))) + serviceName
	serviceEnd       = serviceOffset + len(ownService)
)

var errForeignService = errors.New("the peer called a service other than " + serviceName)

// serviceFilter passes TChannel frames through, and fails at a call to any
// service but ours. TChannel answers its built-in one, which gives out
// goroutine stacks, ahead of every handler and has no option to turn it off.
type serviceFilter struct {
	from *bufio.Reader
	left int // of the current frame
}

func newServiceFilter(from io.Reader) *serviceFilter {
	return &serviceFilter{from: bufio.NewReader(from)}
}

func (f *serviceFilter) Read(p []byte) (n int, err error) {
	if f.left == 0 {
		if f.left, err = f.admitFrame(); err != nil {
			return 0, err
		}
	}
	n, err = f.from.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, err
}

func (f *serviceFilter) admitFrame() (size int, err error) {
	head, err := f.from.Peek(frameHeaderBytes)
	if err != nil {
		return 0, err
	}
	size = int(binary.BigEndian.Uint16(head))
	isCall := head[2] == callRequestType
	switch {
	case size < frameHeaderBytes || isCall && size < serviceEnd:
		return 0, errMalformed
	case !isCall:
		return size, nil
	}
	if head, err = f.from.Peek(serviceEnd); err != nil {
		return 0, err
	}
	if string(head[serviceOffset:]) != ownService {
		return 0, errForeignService
	}
	return size, nil
}
