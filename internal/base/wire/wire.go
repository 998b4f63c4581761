// Package wire encodes everything that Hailring stores or sends between nodes:
// one format-version byte, then CBOR.
//
// Struct fields carry `cbor:"N,keyasint"` tags. A field's number is never
// reused, and unknown numbers are skipped, so adding a field needs no new
// version. A change that an older node would misread does.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Version is the format that this build writes, and the newest that it reads.
const Version = 1

// ErrVersion means that the bytes come from a newer Hailring.
var ErrVersion = errors.New("written in a newer format")

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortNone}.UserBufferEncMode())
	decoding = must(cbor.DecOptions{MaxArrayElements: 1 << 22, UTF8: cbor.UTF8DecodeInvalid}.DecMode())
	buffers  = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// Marshal encodes a value. A type that CBOR cannot hold is a programming
// mistake, and panics.
func Marshal[T any](value T) []byte {
	buf := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buf)
	buf.Reset()
	buf.WriteByte(Version)
	if err := encoding.MarshalToBuffer(value, buf); err != nil {
		panic(fmt.Sprintf("wire: encode %T: %v", value, err))
	}
	return bytes.Clone(buf.Bytes())
}

// Unmarshal decodes what Marshal wrote. The result shares no memory with data.
func Unmarshal[T any](data []byte) (T, error) {
	var value T
	if len(data) == 0 {
		return value, fmt.Errorf("decode %T: no data", value)
	}
	if data[0] != Version {
		return value, fmt.Errorf("decode %T: %w (format %d; this build reads %d): upgrade this node",
			value, ErrVersion, data[0], Version)
	}
	if err := decoding.Unmarshal(data[1:], &value); err != nil {
		return value, fmt.Errorf("decode %T: %w", value, err)
	}
	return value, nil
}

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}
