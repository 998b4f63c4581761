package wire

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/fxamacker/cbor/v2"
)

// The CBOR library walks a value by reflection, field by field, and most of a
// record's fields are empty. A codec is that walk done once for a type: the
// offset, kind and key of each field. It covers the shapes that records have, and
// leaves every other type, and all unexpected input, to the library. So the
// library still defines the format, and tests hold the two to the same bytes.

// byLibrary is the kind of a type that has no compiled form.
const byLibrary = reflect.Invalid

type codec struct {
	kind    reflect.Kind
	size    uintptr
	typ     reflect.Type
	elem    *codec  // of a pointer or slice
	fields  []field // of a struct
	toArray bool    // the struct has no keys
}

type field struct {
	*codec
	offset              uintptr
	key                 uint64
	omitEmpty, omitZero bool
}

// sliceHeader is the memory of a slice of any type.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

var (
	codecs sync.Map // by reflect.Type

	marshalers = []reflect.Type{
		reflect.TypeFor[cbor.Marshaler](), reflect.TypeFor[cbor.Unmarshaler](),
		reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler](),
	}
	zeroer = reflect.TypeFor[interface{ IsZero() bool }]()
)

func codecFor(t reflect.Type) *codec {
	c, ok := codecs.Load(t)
	if !ok {
		c, _ = codecs.LoadOrStore(t, compiler{}.compile(t))
	}
	return c.(*codec)
}

// compiler holds the codecs begun so far, since a type may contain itself.
type compiler map[reflect.Type]*codec

func (known compiler) compile(t reflect.Type) *codec {
	if c := known[t]; c != nil {
		return c
	}
	c := &codec{kind: t.Kind(), size: t.Size(), typ: t}
	known[t] = c
	switch {
	case c.kind != reflect.Pointer && slices.ContainsFunc(marshalers, reflect.PointerTo(t).Implements):
		c.kind = byLibrary
	case c.kind == reflect.Pointer, c.kind == reflect.Slice:
		c.elem = known.compile(t.Elem())
	case c.kind == reflect.Struct:
		blank, hasOptions := t.FieldByName("_")
		c.toArray = len(blank.Index) == 1 && blank.Tag.Get("cbor") == ",toarray"
		if hasOptions && !c.toArray || !known.addFields(c, t, 0) || len(c.fields) == 0 {
			c.kind = byLibrary
		}
	case c.kind != reflect.Bool && c.kind != reflect.String && c.kind != reflect.Float64 && !c.signed() && !c.unsigned():
		c.kind = byLibrary
	}
	return c
}

// addFields reports whether every field of t, which is c's type or is embedded in it, could be compiled.
func (known compiler) addFields(c *codec, t reflect.Type, offset uintptr) bool {
	for f := range t.Fields() {
		tag := f.Tag.Get("cbor")
		switch {
		case tag == "-", !f.IsExported() && !f.Anonymous:
		case f.Anonymous && tag == "":
			if f.Type.Kind() != reflect.Struct || !known.addFields(c, f.Type, offset+f.Offset) {
				return false
			}
		default:
			compiled := field{codec: known.compile(f.Type), offset: offset + f.Offset}
			if !f.IsExported() || !c.addField(compiled, tag) {
				return false
			}
		}
	}
	return true
}

func (c *codec) addField(f field, tag string) bool {
	if c.toArray {
		c.fields = append(c.fields, f)
		return tag == ""
	}
	number, options, _ := strings.Cut(tag, ",")
	key, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return false
	}
	if slices.ContainsFunc(c.fields, func(other field) bool { return other.key == key }) {
		panic(fmt.Sprintf("wire: %v has two fields numbered %d", c.typ, key)) // the library would drop one, or both
	}
	f.key, f.omitEmpty, f.omitZero = key, options == "keyasint,omitempty", options == "keyasint,omitzero"
	c.fields = append(c.fields, f)
	switch {
	case f.omitEmpty: // the library has its own idea of an empty struct, and of an empty marshaler
		return f.kind != reflect.Struct && (f.kind != byLibrary || f.typ.Kind() == reflect.Map && f.typ.Name() == "")
	case f.omitZero:
		return !f.toArray && !f.typ.Implements(zeroer) && !reflect.PointerTo(f.typ).Implements(zeroer)
	default:
		return options == "keyasint"
	}
}

func (c *codec) signed() bool   { return reflect.Int <= c.kind && c.kind <= reflect.Int64 }
func (c *codec) unsigned() bool { return reflect.Uint <= c.kind && c.kind <= reflect.Uint64 }
func (c *codec) isBytes() bool  { return c.elem.typ.Kind() == reflect.Uint8 }

// at is the value that p points to.
func (c *codec) at(p unsafe.Pointer) reflect.Value { return reflect.NewAt(c.typ, p).Elem() }
