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
	"reflect"
	"sync"
	"unsafe"

	"github.com/fxamacker/cbor/v2"
)

// Version is the format that this build writes, and the newest that it reads.
const Version = 1

const maxElements = 1 << 22 // of an array

// ErrVersion means that the bytes come from a newer Hailring.
var ErrVersion = errors.New("written in a newer format")

var (
	encMode = must(cbor.EncOptions{Sort: cbor.SortNone}.EncMode())
	decMode = must(cbor.DecOptions{MaxArrayElements: maxElements, UTF8: cbor.UTF8DecodeInvalid}.DecMode())
	buffers = sync.Pool{New: func() any { return new([]byte) }}
)

// Marshal encodes a value. A type that CBOR cannot hold is a programming
// mistake, and panics.
func Marshal[T any](value T) []byte {
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = codecFor(reflect.TypeFor[T]()).encode(append((*buf)[:0], Version), unsafe.Pointer(&value))
	return bytes.Clone(*buf)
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
	if d := (decoder{rest: data[1:]}); d.decode(codecFor(reflect.TypeFor[T]()), unsafe.Pointer(&value), 0) && len(d.rest) == 0 {
		return value, nil
	}
	value = *new(T)
	if err := decMode.Unmarshal(data[1:], &value); err != nil {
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
