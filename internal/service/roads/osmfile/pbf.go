package osmfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
)

// A PBF file is a series of blocks, each a length, a BlobHeader and a Blob. The numbers of
// the fields and these limits are those of fileformat.proto and osmformat.proto.
const (
	headerBlock = "OSMHeader"
	dataBlock   = "OSMData"

	maxHeaderBytes = 64 << 10
	maxBlobBytes   = 32 << 20
)

var errMalformed = errors.New("a block is not well formed")

func (e *extract) readPBF(r io.Reader) error {
	for unpacked := int64(0); ; {
		var length uint32
		if err := binary.Read(r, binary.BigEndian, &length); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		kind, data, err := readBlock(r, length)
		switch unpacked += int64(len(data)); {
		case err != nil:
		case unpacked > maxUnpackedBytes:
			err = errUnpacksTooFar
		case kind == headerBlock:
			err = checkFeatures(data)
		case kind == dataBlock:
			err = e.readPrimitives(data)
		}
		if err != nil {
			return err
		}
	}
}

func readBlock(r io.Reader, headerBytes uint32) (kind string, data []byte, err error) {
	var d decoder
	next := func(length, most uint64) (m message) {
		if length > most {
			d.err = errMalformed
		}
		if d.err == nil {
			data := make([]byte, length)
			_, d.err = io.ReadFull(r, data)
			d.parse(&m, data)
		}
		return m
	}
	header := next(uint64(headerBytes), maxHeaderBytes)
	blob := next(header.number(3), maxBlobBytes)
	switch kind = string(header.bytes(1)); {
	case d.err != nil || blob.bytes(1) != nil:
		return kind, blob.bytes(1), d.err
	case blob.bytes(3) == nil:
		return "", nil, invalid("the file's blocks are not compressed with zlib: rewrite it with osmium cat")
	}
	inflater, err := zlib.NewReader(bytes.NewReader(blob.bytes(3)))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(inflater, maxBlobBytes+1))
	}
	if err != nil || len(data) > maxBlobBytes {
		return "", nil, errMalformed
	}
	return kind, data, nil
}

func checkFeatures(data []byte) error {
	var (
		d      decoder
		header message
	)
	d.parse(&header, data)
	for _, required := range header[4] {
		if feature := string(required.bytes); feature != "OsmSchema-V0.6" && feature != "DenseNodes" {
			return invalid("the file needs the feature %.40q: give an ordinary extract, with no history", feature)
		}
	}
	return d.err
}

// block is a PrimitiveBlock.
type block struct {
	decoder
	*extract
	strings                           []string
	granularity, latOffset, lngOffset int64 // in 1e-9 degrees
	tags                              road.Tags
}

func (e *extract) readPrimitives(data []byte) error {
	b := block{extract: e, granularity: 100}
	var top, table, group, item message
	b.parse(&top, data)
	b.parse(&table, top.bytes(1))
	for _, s := range table[1] {
		b.strings = append(b.strings, string(s.bytes))
	}
	if len(top[17]) > 0 {
		b.granularity = int64(top.number(17))
	}
	b.latOffset, b.lngOffset = int64(top.number(19)), int64(top.number(20))
	for _, g := range top[2] {
		b.parse(&group, g.bytes)
		for i, read := range []func(*message) error{b.node, b.denseNodes, b.way, b.relation} {
			for _, f := range group[i+1] {
				b.parse(&item, f.bytes)
				if err := read(&item); err != nil || b.err != nil {
					return errors.Join(b.err, err)
				}
			}
		}
	}
	return b.err
}

func (b *block) point(lat, lng int64) geo.Point {
	return geo.Point{Lat: float64(b.latOffset+b.granularity*lat) / 1e9, Lng: float64(b.lngOffset+b.granularity*lng) / 1e9}
}

func (b *block) text(index int64) string {
	if index < 0 || index >= int64(len(b.strings)) {
		b.err = fmt.Errorf("a block names string %d of %d", index, len(b.strings))
		return ""
	}
	return b.strings[index]
}

// tagsOf reads the tags of a node, way or relation. They last until the next call.
func (b *block) tagsOf(m *message) road.Tags {
	keys, values := b.numbers(m[2]), b.numbers(m[3])
	if len(keys) != len(values) {
		b.err = errMalformed
		return nil
	}
	b.tags = b.tags[:0]
	for i, key := range keys {
		b.tags = append(b.tags, [2]string{b.text(key), b.text(values[i])})
	}
	return b.tags
}

func (b *block) node(m *message) error {
	signed := func(field int) int64 { return protowire.DecodeZigZag(m.number(field)) }
	return b.addNode(signed(1), b.point(signed(8), signed(9)), b.tagsOf(m))
}

func (b *block) denseNodes(m *message) error {
	ids, lats, lngs, pairs := b.deltas(m[1]), b.deltas(m[8]), b.deltas(m[9]), b.numbers(m[10])
	if len(lats) != len(ids) || len(lngs) != len(ids) {
		return errMalformed
	}
	for i, id := range ids {
		for b.tags = b.tags[:0]; len(pairs) > 1 && pairs[0] != 0; pairs = pairs[2:] {
			b.tags = append(b.tags, [2]string{b.text(pairs[0]), b.text(pairs[1])})
		}
		pairs = pairs[min(1, len(pairs)):] // a zero ends each node's tags
		if err := b.addNode(id, b.point(lats[i], lngs[i]), b.tags); err != nil {
			return err
		}
	}
	return nil
}

func (b *block) way(m *message) error {
	return b.addWay(int64(m.number(1)), b.deltas(m[8]), b.tagsOf(m))
}

func (b *block) relation(m *message) error {
	const way, relation = 1, 2
	roles, ids, kinds := b.numbers(m[8]), b.deltas(m[9]), b.numbers(m[10])
	if len(roles) != len(ids) || len(kinds) != len(ids) {
		return errMalformed
	}
	var members []road.Member
	for i, id := range ids {
		if kinds[i] != relation {
			members = append(members, road.Member{Role: b.text(roles[i]), ID: id, Way: kinds[i] == way})
		}
	}
	return b.addRelation(members, b.tagsOf(m))
}
