package osmfile

import "google.golang.org/protobuf/encoding/protowire"

// maxFields bounds the memory that one message can take. Writers put about 8,000 elements in a block.
const maxFields = 1 << 20

// message holds the occurrences of each field, by its number.
type message [21][]field

// field is a number, or else has bytes.
type field struct {
	number uint64
	bytes  []byte
}

func (m *message) last(number int) field {
	if len(m[number]) == 0 {
		return field{}
	}
	return m[number][len(m[number])-1]
}

func (m *message) number(field int) uint64 { return m.last(field).number }

func (m *message) bytes(field int) []byte { return m.last(field).bytes }

// decoder remembers a failure, so that a block is checked once.
type decoder struct{ err error }

// parse reuses the message's memory.
func (d *decoder) parse(m *message, data []byte) {
	for i := range m {
		m[i] = m[i][:0]
	}
	for count := 0; len(data) > 0 && d.err == nil; count++ {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 || count > maxFields {
			d.err = errMalformed
			return
		}
		var f field
		if value := data[min(protowire.SizeTag(number), length):length]; kind == protowire.BytesType {
			f.bytes, _ = protowire.ConsumeBytes(value)
		} else {
			f.number, _ = protowire.ConsumeVarint(value)
		}
		if data = data[length:]; int(number) < len(m) {
			m[number] = append(m[number], f)
		}
	}
}

// numbers reads a repeated field, packed or not.
func (d *decoder) numbers(fields []field) (all []int64) {
	for _, f := range fields {
		if f.bytes == nil {
			all = append(all, int64(f.number))
		}
		for packed := f.bytes; len(packed) > 0; {
			v, n := protowire.ConsumeVarint(packed)
			if n < 0 {
				d.err = errMalformed
				return nil
			}
			all, packed = append(all, int64(v)), packed[n:]
		}
	}
	return all
}

// deltas reads a repeated sint64 that holds each value's difference from the last.
func (d *decoder) deltas(fields []field) []int64 {
	all, sum := d.numbers(fields), int64(0)
	for i, v := range all {
		sum += protowire.DecodeZigZag(uint64(v))
		all[i] = sum
	}
	return all
}
