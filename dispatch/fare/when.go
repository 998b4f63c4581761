package fare

import (
	"slices"
	"time"
)

// Wall is a time on a local clock, as the Unix milliseconds of the same time in UTC.
// It lets replicas judge hours and dates with no zone rules, in which they may differ.
type Wall int64

// WallOf reads a time's own clock.
func WallOf(local time.Time) Wall {
	_, offsetS := local.Zone()
	return Wall(local.UnixMilli() + int64(offsetS)*1000)
}

func (w Wall) time() time.Time { return time.UnixMilli(int64(w)).UTC() }

// Date is a day as the number YYYYMMDD. With no year, it is that day of every year.
type Date int

// DateOf is the day of a time on its own clock.
func DateOf(local time.Time) Date {
	year, month, day := local.Date()
	return Date(year*10000 + int(month)*100 + day)
}

func (d Date) in(dates []Date) bool {
	return slices.Contains(dates, d) || slices.Contains(dates, d%10000)
}

// Hours are a stretch of the wall clock, in minutes from midnight. They include From but
// not To, and end on the next day unless To is later than From. The zero value always holds.
type Hours struct {
	From int `cbor:"1,keyasint,omitempty"`
	To   int `cbor:"2,keyasint,omitempty"`
	// Days, Dates and Holiday, where set, describe the day on which the hours begin.
	Days    []time.Weekday `cbor:"3,keyasint,omitempty"`
	Dates   []Date         `cbor:"4,keyasint,omitempty"`
	Holiday *bool          `cbor:"5,keyasint,omitempty"`
}

func (h Hours) always() bool {
	return h.From == h.To && len(h.Days)+len(h.Dates) == 0 && h.Holiday == nil
}

func (h Hours) hold(at Wall, holidays []Date) bool {
	began := at.time()
	switch minute, overnight := began.Hour()*60+began.Minute(), h.To <= h.From; {
	case minute >= h.From && (overnight || minute < h.To):
	case overnight && minute < h.To:
		began = began.Add(-24 * time.Hour)
	default:
		return false
	}
	return (len(h.Days) == 0 || slices.Contains(h.Days, began.Weekday())) &&
		(len(h.Dates) == 0 || DateOf(began).in(h.Dates)) &&
		(h.Holiday == nil || *h.Holiday == DateOf(began).in(holidays))
}

// When picks trips. All that it sets must hold, and a list needs one match, but for Tags.
type When struct {
	// Hours are judged at the trip's start.
	Hours    `cbor:"1,keyasint,omitzero"`
	Kinds    []string `cbor:"2,keyasint,omitempty"`
	Tags     []string `cbor:"3,keyasint,omitempty"`
	MinSeats int      `cbor:"4,keyasint,omitempty"`

	PickupZones        []string `cbor:"5,keyasint,omitempty"`
	DropoffZones       []string `cbor:"6,keyasint,omitempty"`
	ExceptDropoffZones []string `cbor:"7,keyasint,omitempty"`
}

// Booking is what a tariff's rules may ask of a trip, besides its time.
type Booking struct {
	// PickupZones and DropoffZones name the zones that hold each end. A stop counts as a drop-off.
	PickupZones  []string `cbor:"1,keyasint,omitempty"`
	DropoffZones []string `cbor:"2,keyasint,omitempty"`
	Kind         string   `cbor:"3,keyasint,omitempty"`
	Seats        int      `cbor:"4,keyasint,omitempty"`
	// Tags are those that the trip requires, or the vehicle's if it was Hailed.
	Tags   []string `cbor:"5,keyasint,omitempty"`
	Hailed bool     `cbor:"6,keyasint,omitempty"`
}

func (w When) fits(b Booking, start Wall, holidays []Date) bool {
	meet := func(wanted, had []string) bool {
		return slices.ContainsFunc(wanted, func(name string) bool { return slices.Contains(had, name) })
	}
	return w.hold(start, holidays) && b.Seats >= w.MinSeats &&
		(len(w.Kinds) == 0 || slices.Contains(w.Kinds, b.Kind)) &&
		!slices.ContainsFunc(w.Tags, func(tag string) bool { return !slices.Contains(b.Tags, tag) }) &&
		(len(w.PickupZones) == 0 || meet(w.PickupZones, b.PickupZones)) &&
		(len(w.DropoffZones) == 0 || meet(w.DropoffZones, b.DropoffZones)) &&
		!meet(w.ExceptDropoffZones, b.DropoffZones)
}
