package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"unsafe"
)

// The first byte of a CBOR item has its major type in the top three bits. The rest
// is a number below oneByte, or says how many bytes hold the number.
const (
	majorUnsigned = 0 << 5
	majorNegative = 1 << 5
	majorBytes    = 2 << 5
	majorText     = 3 << 5
	majorArray    = 4 << 5
	majorMap      = 5 << 5
	majorTag      = 6 << 5
	majorMask     = 7 << 5
	oneByte       = 24

	itemFalse     = 0xF4
	itemTrue      = 0xF5
	itemNull      = 0xF6
	itemUndefined = 0xF7
	itemFloat64   = 0xFB
)

func appendHead(b []byte, major byte, n uint64) []byte {
	switch {
	case n < oneByte:
		return append(b, major|byte(n))
	case n <= math.MaxUint8:
		return append(b, major|oneByte, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, major|(oneByte+1)), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, major|(oneByte+2)), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(b, major|(oneByte+3)), n)
	}
}

// encode appends the value that p points to.
func (c *codec) encode(b []byte, p unsafe.Pointer) []byte {
	switch c.kind {
	case reflect.Bool:
		if *(*bool)(p) {
			return append(b, itemTrue)
		}
		return append(b, itemFalse)
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		n := c.load(p)
		if bits.Len64(n) == 8*int(c.size) {
			return appendHead(b, majorNegative, c.largest()-n)
		}
		return appendHead(b, majorUnsigned, n)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return appendHead(b, majorUnsigned, c.load(p))
	case reflect.Float64:
		if f := *(*float64)(p); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return binary.BigEndian.AppendUint64(append(b, itemFloat64), math.Float64bits(f))
		}
	case reflect.String:
		text := *(*string)(p)
		return append(appendHead(b, majorText, uint64(len(text))), text...)
	case reflect.Pointer:
		if target := *(*unsafe.Pointer)(p); target != nil {
			return c.elem.encode(b, target)
		}
		return append(b, itemNull)
	case reflect.Slice:
		return c.encodeSlice(b, (*sliceHeader)(p))
	case reflect.Struct:
		return c.encodeStruct(b, p)
	}
	item, err := encMode.Marshal(c.at(p).Interface())
	if err != nil {
		panic(fmt.Sprintf("wire: encode %v: %v", c.typ, err))
	}
	return append(b, item...)
}

func (c *codec) encodeSlice(b []byte, s *sliceHeader) []byte {
	switch {
	case s.data == nil:
		return append(b, itemNull)
	case c.isBytes():
		return append(appendHead(b, majorBytes, uint64(s.len)), unsafe.Slice((*byte)(s.data), s.len)...)
	}
	b = appendHead(b, majorArray, uint64(s.len))
	for i := range uintptr(s.len) {
		b = c.elem.encode(b, unsafe.Add(s.data, i*c.elem.size))
	}
	return b
}

func (c *codec) encodeStruct(b []byte, p unsafe.Pointer) []byte {
	head, major, count := len(b), byte(majorMap), uint64(0)
	if b = append(b, 0); c.toArray {
		major = majorArray
	}
	for i := range c.fields {
		f := &c.fields[i]
		value := unsafe.Add(p, f.offset)
		if f.omitEmpty && f.isEmpty(value) || f.omitZero && f.isZero(value) {
			continue
		}
		if count++; !c.toArray {
			b = appendHead(b, majorUnsigned, f.key)
		}
		b = f.encode(b, value)
	}
	if count >= oneByte {
		return slices.Replace(b, head, head+1, appendHead(nil, major, count)...)
	}
	b[head] = major | byte(count)
	return b
}

func (c *codec) isEmpty(p unsafe.Pointer) bool {
	switch c.kind {
	case reflect.Pointer:
		return *(*unsafe.Pointer)(p) == nil
	case reflect.String:
		return *(*string)(p) == ""
	case reflect.Slice:
		return (*sliceHeader)(p).len == 0
	case reflect.Float64:
		return *(*float64)(p) == 0
	case byLibrary: // a map
		return c.at(p).Len() == 0
	default:
		return c.load(p) == 0
	}
}

var zeros [1024]byte

func (c *codec) isZero(p unsafe.Pointer) bool {
	blank := c.size <= uintptr(len(zeros)) && unsafe.String((*byte)(p), c.size) == string(zeros[:c.size])
	return blank || c.at(p).IsZero()
}

// load gives the bits of an integer or a bool.
func (c *codec) load(p unsafe.Pointer) uint64 {
	switch c.size {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	default:
		return *(*uint64)(p)
	}
}

// largest has all of an integer's bits set.
func (c *codec) largest() uint64 { return math.MaxUint64 >> (64 - 8*c.size) }
