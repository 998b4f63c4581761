package wire

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"unsafe"
)

// maxDepth leaves deeper values to the library, which has the limit.
const maxDepth = 24

// decoder reads what encode writes. Its methods report false for anything else,
// valid or not, such as an unknown field or fields in another order.
type decoder struct{ rest []byte }

// decode fills the zero value that p points to.
func (d *decoder) decode(c *codec, p unsafe.Pointer, depth int) bool {
	if len(d.rest) == 0 || depth > maxDepth {
		return false
	}
	switch c.kind {
	case reflect.Bool:
		*(*bool)(p) = d.take(itemTrue)
		return *(*bool)(p) || d.take(itemFalse)
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		if d.rest[0]&majorMask == majorNegative {
			n, ok := d.head(majorNegative)
			c.store(p, ^n)
			return ok && n <= c.largest()>>1
		}
		n, ok := d.head(majorUnsigned)
		c.store(p, n)
		return ok && n <= c.largest()>>1
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		n, ok := d.head(majorUnsigned)
		c.store(p, n)
		return ok && n <= c.largest()
	case reflect.Float64:
		if len(d.rest) <= 8 || !d.take(itemFloat64) {
			return false
		}
		*(*float64)(p), d.rest = math.Float64frombits(binary.BigEndian.Uint64(d.rest)), d.rest[8:]
		return true
	case reflect.String:
		text, ok := d.sized(majorText)
		*(*string)(p) = string(text)
		return ok
	case reflect.Pointer:
		if d.take(itemNull) {
			return true
		}
		if d.rest[0] == itemUndefined || d.rest[0]&majorMask == majorTag {
			return false // the library reads some of these as nil
		}
		target := reflect.New(c.elem.typ).UnsafePointer()
		*(*unsafe.Pointer)(p) = target
		return d.decode(c.elem, target, depth)
	case reflect.Slice:
		return d.take(itemNull) || d.decodeSlice(c, p, depth+1)
	case reflect.Struct:
		return d.decodeStruct(c, p, depth+1)
	}
	var err error
	d.rest, err = decMode.UnmarshalFirst(d.rest, c.at(p).Addr().Interface())
	return err == nil
}

func (d *decoder) decodeSlice(c *codec, p unsafe.Pointer, depth int) bool {
	if c.isBytes() {
		data, ok := d.sized(majorBytes)
		*(*[]byte)(p) = bytes.Clone(data)[:len(data):len(data)]
		return ok
	}
	n, ok := d.head(majorArray)
	if !ok || n > uint64(min(len(d.rest), maxElements)) {
		return false
	}
	s := (*sliceHeader)(p)
	*s = sliceHeader{reflect.MakeSlice(c.typ, int(n), int(n)).UnsafePointer(), int(n), int(n)}
	for i := range uintptr(n) {
		if !d.decode(c.elem, unsafe.Add(s.data, i*c.elem.size), depth) {
			return false
		}
	}
	return true
}

func (d *decoder) decodeStruct(c *codec, p unsafe.Pointer, depth int) bool {
	major, fields := byte(majorMap), c.fields
	if c.toArray {
		major = majorArray
	}
	n, ok := d.head(major)
	if !ok || c.toArray && n != uint64(len(fields)) {
		return false
	}
	for ; n > 0; n, fields = n-1, fields[1:] {
		if !c.toArray {
			key, ok := d.head(majorUnsigned)
			for len(fields) > 0 && fields[0].key != key {
				fields = fields[1:]
			}
			if !ok || len(fields) == 0 {
				return false
			}
		}
		if !d.decode(fields[0].codec, unsafe.Add(p, fields[0].offset), depth) {
			return false
		}
	}
	return true
}

// take reads an item of one byte, if it is next.
func (d *decoder) take(item byte) bool {
	found := d.rest[0] == item
	if found {
		d.rest = d.rest[1:]
	}
	return found
}

// head reads the number that starts an item of the major type.
func (d *decoder) head(major byte) (n uint64, ok bool) {
	if len(d.rest) == 0 || d.rest[0]&majorMask != major {
		return 0, false
	}
	n, d.rest = uint64(d.rest[0]&^majorMask), d.rest[1:]
	if n < oneByte {
		return n, true
	}
	size := 1 << (n - oneByte)
	if size > 8 || size > len(d.rest) {
		return 0, false
	}
	n = 0
	for _, b := range d.rest[:size] {
		n = n<<8 | uint64(b)
	}
	d.rest = d.rest[size:]
	return n, true
}

// sized reads a string of text or bytes, and does not copy it.
func (d *decoder) sized(major byte) (data []byte, ok bool) {
	n, ok := d.head(major)
	if !ok || n > uint64(len(d.rest)) {
		return nil, false
	}
	data, d.rest = d.rest[:n], d.rest[n:]
	return data, true
}

func (c *codec) store(p unsafe.Pointer, n uint64) {
	switch c.size {
	case 1:
		*(*uint8)(p) = uint8(n)
	case 2:
		*(*uint16)(p) = uint16(n)
	case 4:
		*(*uint32)(p) = uint32(n)
	default:
		*(*uint64)(p) = n
	}
}
