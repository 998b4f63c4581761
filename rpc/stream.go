package rpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/temporalio/tchannel-go"
)

// stream is one end of a TChannel call that stays open, since beginning one costs
// more than most batches. Each way, arg2 is empty and arg3 is a run of messages:
// the lengths of a head and a body (4 bytes each), and then the two.
type stream struct {
	to      tchannel.ArgWritable
	from    tchannel.ArgReadable
	writer  tchannel.ArgWriter // nil until the first send
	reader  tchannel.ArgReader // nil until the first receive
	lengths [8]byte
}

func (s *stream) send(head, body []byte) (err error) {
	if s.writer == nil {
		if err := tchannel.NewArgWriter(s.to.Arg2Writer()).Write(nil); err != nil {
			return err
		}
		if s.writer, err = s.to.Arg3Writer(); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(s.lengths[:], uint32(len(head)))
	binary.BigEndian.PutUint32(s.lengths[4:], uint32(len(body)))
	for _, part := range [][]byte{s.lengths[:], head, body} {
		if _, err := s.writer.Write(part); err != nil {
			return err
		}
	}
	return s.writer.Flush()
}

// receive gives io.EOF once the other end has finished. It allocates once, and
// within a bound, which TChannel itself does not set.
func (s *stream) receive() (head, body []byte, err error) {
	if s.reader == nil {
		arg2, err := s.from.Arg2Reader()
		if err == nil {
			err = arg2.Close()
		}
		if err == nil {
			s.reader, err = s.from.Arg3Reader()
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if _, err := io.ReadFull(s.reader, s.lengths[:]); err != nil {
		return nil, nil, err
	}
	headBytes := int64(binary.BigEndian.Uint32(s.lengths[:]))
	size := headBytes + int64(binary.BigEndian.Uint32(s.lengths[4:]))
	if size > maxBatchBytes+maxHeadBytes {
		return nil, nil, fmt.Errorf("a batch of %d bytes is over the limit of %d", size, maxBatchBytes)
	}
	message := make([]byte, size)
	_, err = io.ReadFull(s.reader, message)
	return message[:headBytes], message[headBytes:], err
}

// finish ends both directions, which is what makes TChannel forget a call. A
// failure does too.
func (s *stream) finish() {
	if s.writer == nil || s.writer.Close() != nil {
		return
	}
	if _, _, err := s.receive(); errors.Is(err, io.EOF) {
		_ = s.reader.Close()
	}
}
