package fencefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/wire"
)

// The packed form is a version byte and a list of fences. A list or a text
// starts with its length as a uvarint, and a number is a little-endian float64.
//
//	fence:  id, name, list of polygons, list of circles
//	polygon: list of rings, each a list of points
//	circle: point, radius in metres
//	point:  latitude, longitude
const (
	packedVersion = 1
	numberBytes   = 8
	pointBytes    = 2 * numberBytes
	minFenceBytes = 4
)

var errDamaged = errors.New("the packed fences are cut off or damaged")

// Encode packs fences exactly, for replication and storage.
func Encode(fences []fence.Fence) []byte {
	return appendList([]byte{packedVersion}, fences, func(b []byte, f fence.Fence) []byte {
		b = appendText(appendText(b, f.ID), f.Name)
		b = appendList(b, f.Polygons, func(b []byte, polygon fence.Polygon) []byte {
			return appendList(b, polygon, func(b []byte, ring []geo.Point) []byte {
				return appendList(b, ring, appendPoint)
			})
		})
		return appendList(b, f.Circles, func(b []byte, c fence.Circle) []byte {
			return appendNumber(appendPoint(b, c.Center), c.RadiusM)
		})
	})
}

func appendList[T any](b []byte, list []T, appendOne func([]byte, T) []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(list)))
	for _, element := range list {
		b = appendOne(b, element)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendPoint(b []byte, p geo.Point) []byte { return appendNumber(appendNumber(b, p.Lat), p.Lng) }

func appendNumber(b []byte, number float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(number))
}

// Decode unpacks what Encode wrote. The result shares no memory with data.
func Decode(data []byte) ([]fence.Fence, error) {
	if len(data) == 0 || data[0] == 0 {
		return nil, errDamaged
	}
	if data[0] > packedVersion {
		return nil, fmt.Errorf("packed fences, version %d: %w", data[0], wire.ErrVersion)
	}
	u := &unpacker{rest: data[1:]}
	fences := list(u, minFenceBytes, u.fence)
	if u.damaged || len(u.rest) > 0 {
		return nil, errDamaged
	}
	return fences, nil
}

// unpacker reads zeros once it has found damage.
type unpacker struct {
	rest    []byte
	damaged bool
}

func (u *unpacker) fail() { u.rest, u.damaged = nil, true }

// length reads a count of things that each take at least minBytes, and refuses
// one that the remaining bytes cannot hold.
func (u *unpacker) length(minBytes int) int {
	count, size := binary.Uvarint(u.rest)
	if size <= 0 || count > uint64((len(u.rest)-size)/minBytes) {
		u.fail()
		return 0
	}
	u.rest = u.rest[size:]
	return int(count)
}

func list[T any](u *unpacker, minBytes int, readOne func() T) []T {
	count := u.length(minBytes)
	if count == 0 {
		return nil
	}
	elements := make([]T, count)
	for i := range elements {
		elements[i] = readOne()
	}
	return elements
}

func (u *unpacker) fence() fence.Fence {
	return fence.Fence{
		ID:       u.text(),
		Name:     u.text(),
		Polygons: list(u, 1, u.polygon),
		Circles:  list(u, pointBytes+numberBytes, u.circle),
	}
}

func (u *unpacker) polygon() fence.Polygon { return list(u, 1, u.ring) }
func (u *unpacker) ring() []geo.Point      { return list(u, pointBytes, u.point) }
func (u *unpacker) point() geo.Point       { return geo.Point{Lat: u.number(), Lng: u.number()} }
func (u *unpacker) circle() fence.Circle {
	return fence.Circle{Center: u.point(), RadiusM: u.number()}
}

func (u *unpacker) text() string {
	size := u.length(1)
	text := string(u.rest[:size])
	u.rest = u.rest[size:]
	return text
}

func (u *unpacker) number() float64 {
	if len(u.rest) < numberBytes {
		u.fail()
		return 0
	}
	number := math.Float64frombits(binary.LittleEndian.Uint64(u.rest))
	u.rest = u.rest[numberBytes:]
	return number
}
