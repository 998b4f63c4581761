package wire

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/hailring/hailring/dispatch"
)

type pair struct {
	_    struct{} `cbor:",toarray"`
	A, B int32
}

type inner struct {
	Name string `cbor:"40,keyasint,omitempty"`
}

// Tree embeds a struct, contains itself, and has fields that are not encoded.
type Tree struct {
	inner
	Children []*Tree `cbor:"1,keyasint,omitempty"`
	Skipped  int     `cbor:"-"`
	hidden   int
}

// negated has an encoding of its own.
type negated int8

func (n negated) MarshalCBOR() ([]byte, error) { return encMode.Marshal(-int(n)) }

func (n *negated) UnmarshalCBOR(data []byte) error {
	var i int
	err := decMode.Unmarshal(data, &i)
	*n = negated(-i)
	return err
}

// even counts as zero when it is even.
type even uint8

func (e even) IsZero() bool { return e%2 == 0 }

var (
	records = typesOf(dispatch.Command{}, dispatch.Result{}, dispatch.Message{}, dispatch.Trip{}, dispatch.Driver{}, dispatch.Rider{}, dispatch.Event{})
	leaves  = typesOf(false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), 0.0, float32(0), "",
		[]byte{}, [3]byte{}, [2]int{}, map[string]int{}, struct{}{}, struct{ Untagged int }{}, time.Time{}, pair{}, Tree{hidden: 1}, negated(0), even(0))
)

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomType(random *rand.Rand, depth int) reflect.Type {
	switch n := random.IntN(8); {
	case depth > 2 || depth > 0 && n < 5:
		return pick(random, leaves...)
	case n == 5:
		return reflect.PointerTo(randomType(random, depth+1))
	case n == 6:
		return reflect.SliceOf(randomType(random, depth+1))
	}
	var fields []reflect.StructField
	wide := depth == 0 && random.IntN(4) == 0 // enough fields for a head of two bytes
	for i, key := range random.Perm(300)[:pick(random, 1, 2, 5)] {
		tag := fmt.Sprintf(`cbor:"%d,keyasint%s"`, key, pick(random, "", ",omitempty", ",omitzero"))
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: randomType(random, depth+1), Tag: reflect.StructTag(tag)})
	}
	for i := 0; wide && i < 22; i++ {
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("W", i), Type: leaves[1], Tag: reflect.StructTag(fmt.Sprintf(`cbor:"%d,keyasint"`, 300+i))})
	}
	return reflect.StructOf(fields)
}

// fill gives a map at most one entry, since the order of more is random.
func fill(random *rand.Rand, v reflect.Value, depth int) {
	if depth > 0 && random.IntN(3) == 0 || depth > 7 {
		return
	}
	edge := uint64(1)<<random.IntN(65) - uint64(random.IntN(3))
	switch n := random.IntN(3); {
	case v.Kind() == reflect.Struct:
		for _, f := range v.Fields() {
			fill(random, f, depth+1)
		}
	case !v.CanSet():
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(pick(random, int64(edge), -int64(edge), 23, 24, -24, -25))
	case v.CanUint():
		v.SetUint(pick(random, edge, edge, 23, 24))
	case v.CanFloat() && random.IntN(50) == 0:
		v.SetFloat(pick(random, math.NaN(), math.Inf(1), math.Inf(-1)))
	case v.CanFloat():
		v.SetFloat(pick(random, random.NormFloat64(), 1, math.Copysign(0, -1)))
	case v.Kind() == reflect.String:
		v.SetString(strings.Repeat("é\xff", 100)[:pick(random, 0, 1, 5, 23, 24, 256)])
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(random, v.Elem(), depth+1)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		fallthrough
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			fill(random, v.Index(i), depth+1)
		}
	case v.Kind() == reflect.Map:
		if v.Set(reflect.MakeMap(v.Type())); n > 0 {
			value := reflect.New(v.Type().Elem()).Elem()
			fill(random, value, depth+1)
			v.SetMapIndex(reflect.Zero(v.Type().Key()), value)
		}
	}
}

// agree fails if the codec takes data that the library refuses or reads differently, and reports whether it took it.
func agree(t *testing.T, typ reflect.Type, data []byte) bool {
	t.Helper()
	got, want, d := reflect.New(typ), reflect.New(typ), decoder{rest: data}
	if !d.decode(codecFor(typ), got.UnsafePointer(), 0) || len(d.rest) > 0 {
		return false
	}
	if err := decMode.Unmarshal(data, want.Interface()); err != nil {
		t.Fatalf("%v: took %x, which the library refuses: %v", typ, data, err)
	}
	hasNaN := bytes.Contains(must(encMode.Marshal(want.Interface())), []byte{0xF9, 0x7E, 0}) // which equals nothing
	if !hasNaN && !reflect.DeepEqual(got.Interface(), want.Interface()) {
		t.Fatalf("%v: %x gave\n%+v, and the library\n%+v", typ, data, got.Elem(), want.Elem())
	}
	return true
}

func TestCodecsAgreeWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	types := slices.Concat(leaves, slices.Repeat(records, 10))
	for range 400 {
		types = append(types, randomType(random, 0))
	}
	for _, typ := range types {
		for range 5 {
			value := reflect.New(typ)
			fill(random, value.Elem(), 0)
			got, want := codecFor(typ).encode(nil, value.UnsafePointer()), must(encMode.Marshal(value.Interface()))
			if !bytes.Equal(got, want) {
				t.Fatalf("%v: %+v gave\n%x, and the library\n%x", typ, value.Elem(), got, want)
			}
			const itemFloat16 = 0xF9 // an infinity or a NaN
			if !agree(t, typ, want) && !slices.Contains(want, itemFloat16) {
				t.Fatalf("%v: its own encoding %x is left to the library", typ, want)
			}
			for range 8 {
				damaged := slices.Clone(want)
				damaged[random.IntN(len(damaged))] = pick(random, byte(random.Uint32()), itemNull, itemUndefined)
				agree(t, typ, damaged)
				agree(t, typ, damaged[:random.IntN(len(damaged))])
			}
		}
	}
}

// One field of an unusual shape would send its whole struct back to the library.
func TestTheBusiestRecordsAreCompiled(t *testing.T) {
	for _, typ := range records {
		if codecFor(typ).kind == byLibrary {
			t.Errorf("%v is not compiled: see addField", typ)
		}
	}
}

func TestANumberThatAnEmbeddedStructAlsoUsesPanics(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "two fields numbered 40") {
			t.Errorf("got %s", got)
		}
	}()
	Marshal(struct {
		inner
		Other string `cbor:"40,keyasint"`
	}{})
}

// Copies of a record share its slices, and would append to the same room.
func TestADecodedSliceHasNoSpareRoom(t *testing.T) {
	if got := must(Unmarshal[[]int32](Marshal([]int32{1, 2, 3}))); cap(got) != 3 {
		t.Errorf("its capacity is %d", cap(got))
	}
}

func FuzzCodec(f *testing.F) {
	random := rand.New(rand.NewPCG(2, 0))
	for range 4 {
		var c dispatch.Command
		fill(random, reflect.ValueOf(&c).Elem(), 0)
		f.Add(codecFor(records[0]).encode(nil, unsafe.Pointer(&c)))
	}
	f.Fuzz(func(t *testing.T, data []byte) { agree(t, records[0], data) })
}
