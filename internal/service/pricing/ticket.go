package pricing

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/wire"
)

const (
	idPrefix       = "q_"
	signatureBytes = 16
	// A booking may differ from its quote by samePlaceM and sameTimeMs, since apps round points and read their own clocks.
	samePlaceM = 25
	sameTimeMs = 60_000
)

// ticket is what a quote's id holds. It is signed, so no node has to store it.
type ticket struct {
	ExpiresAt int64 `cbor:"1,keyasint"`

	Waypoints []geo.Point    `cbor:"2,keyasint"`
	Kind      dispatch.Kind  `cbor:"3,keyasint"`
	Seats     int            `cbor:"4,keyasint"`
	Requires  []string       `cbor:"5,keyasint,omitempty"`
	NotBefore int64          `cbor:"6,keyasint,omitempty"`
	Discount  *fare.Discount `cbor:"7,keyasint,omitempty"`

	Currency  string          `cbor:"8,keyasint"`
	Price     fare.FixedPrice `cbor:"9,keyasint"`
	DistanceM int64           `cbor:"11,keyasint,omitempty"`
	DurationS int64           `cbor:"12,keyasint,omitempty"`
}

func newTicket(r dispatch.Request, terms *fare.Terms, expiresAt int64) ticket {
	return ticket{
		ExpiresAt: expiresAt, Waypoints: r.Waypoints(), Kind: r.Kind, Seats: r.Seats, Requires: r.Requires, NotBefore: r.NotBefore(),
		Discount: terms.Discount, Currency: terms.Currency, Price: *terms.Locked().Fixed,
		DistanceM: terms.DistanceM, DurationS: terms.DurationS,
	}
}

// differs names the first field in which a booking is not what was quoted, or gives "".
func (t ticket) differs(r dispatch.Request, discount *fare.Discount, now int64) string {
	near := func(a, b geo.Point) bool { return geo.DistanceM(a, b) <= samePlaceM }
	last, lateMs := len(t.Waypoints)-1, max(r.NotBefore(), now)-max(t.NotBefore, now)
	switch {
	case !near(r.Pickup, t.Waypoints[0]):
		return "pickup"
	case !near(r.Dropoff, t.Waypoints[last]):
		return "dropoff"
	case !slices.EqualFunc(r.StopPoints(), t.Waypoints[1:last], near):
		return "stops"
	case r.Kind != t.Kind:
		return "kind"
	case r.Seats != t.Seats:
		return "seats"
	case !slices.Equal(r.Requires, t.Requires):
		return "requires"
	case max(lateMs, -lateMs) > sameTimeMs:
		return "pickup_at"
	case t.Discount != nil && (discount == nil || *discount != *t.Discount):
		return "discount"
	}
	return ""
}

// lock gives today's terms with the quote's price. Their surge is the one that was shown, so none beside a flat fare.
func (t ticket) lock(today *fare.Terms) *fare.Terms {
	terms := *today
	terms.Fixed, terms.Surge, terms.DistanceM, terms.DurationS = &t.Price, t.Price.Surge, t.DistanceM, t.DurationS
	return &terms
}

// signer makes and reads a cluster's ids. The first key signs, and any verifies. With no
// keys the cluster has no secret, so every caller may set any price and a checksum is enough.
type signer struct {
	keys    [][]byte
	cluster string
}

func (s signer) signatures(body []byte) (all [][]byte) {
	if len(s.keys) == 0 {
		s.keys = [][]byte{nil}
	}
	for _, key := range s.keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(s.cluster + "\x00"))
		mac.Write(body)
		all = append(all, mac.Sum(nil)[:signatureBytes])
	}
	return all
}

func (s signer) sign(t ticket) string {
	body := wire.Marshal(t)
	return idPrefix + base64.RawURLEncoding.EncodeToString(append(s.signatures(body)[0], body...))
}

// read decodes nothing that it has not verified.
func (s signer) read(id string) (t ticket, ok bool) {
	text, prefixed := strings.CutPrefix(id, idPrefix)
	data, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if !prefixed || err != nil || len(data) <= signatureBytes {
		return t, false
	}
	given, body := data[:signatureBytes], data[signatureBytes:]
	if !slices.ContainsFunc(s.signatures(body), func(want []byte) bool { return hmac.Equal(given, want) }) {
		return t, false
	}
	t, err = wire.Unmarshal[ticket](body)
	return t, err == nil
}
