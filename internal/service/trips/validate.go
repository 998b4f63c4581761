package trips

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
)

// Limits on what a request may put into the replicated state.
const (
	MaxIDBytes     = 128
	maxKeyBytes    = 255
	maxReasonBytes = 1024
	maxSeats       = 100
	MaxTags        = 16
	maxAdvanceDays = 366
)

// normalized fills in the defaults, so that two ways of writing one request are
// the same under an idempotency key.
func normalized(r dispatch.Request) dispatch.Request {
	r.Kind, r.Seats = cmp.Or(r.Kind, dispatch.Ride), cmp.Or(r.Seats, 1)
	r.Requires = slices.Compact(slices.Sorted(slices.Values(r.Requires)))
	return r
}

// normalizedReason reads "No-Show" and the like as the one reason that has an effect.
func normalizedReason(reason string) string {
	words := strings.FieldsFunc(reason, func(r rune) bool { return r == '_' || r == '-' || unicode.IsSpace(r) })
	if strings.EqualFold(strings.Join(words, ""), "noshow") {
		return dispatch.ReasonNoShow
	}
	return reason
}

func checkRequest(r dispatch.Request, now time.Time) error {
	switch {
	case !r.Kind.Valid():
		return fault.InvalidField("kind must be ride, pool or delivery, not %.64q", r.Kind)
	case r.Seats < 1 || r.Seats > maxSeats:
		return fault.InvalidField("seats must be from 1 to %d, not %d", maxSeats, r.Seats)
	case len(r.Requires) > MaxTags:
		return fault.InvalidField("requires may list at most %d tags, not %d", MaxTags, len(r.Requires))
	case r.PickupAt > now.AddDate(0, 0, maxAdvanceDays).UnixMilli():
		return fault.InvalidField("pickup_at must be at most %d days ahead", maxAdvanceDays)
	case r.Kind != dispatch.Delivery && (r.ReadyAt != 0 || r.DeliverBy != 0):
		return fault.InvalidField("ready_at and deliver_by are only for kind delivery, not %s", r.Kind)
	case max(r.ReadyAt, r.DeliverBy) > now.AddDate(0, 0, maxAdvanceDays).UnixMilli():
		return fault.InvalidField("ready_at and deliver_by must be at most %d days ahead", maxAdvanceDays)
	case r.DeliverBy != 0 && r.DeliverBy < r.NotBefore():
		return fault.InvalidField("deliver_by must not be before ready_at or pickup_at")
	}
	for _, tag := range r.Requires {
		if tag == "" || len(tag) > MaxIDBytes || !utf8.ValidString(tag) {
			return fault.InvalidField("each tag in requires must be 1 to %d bytes of text", MaxIDBytes)
		}
	}
	if r.AccountID != "" {
		if err := checkID("payment.account_id", r.AccountID); err != nil {
			return err
		}
	}
	return cmp.Or(checkID("rider_id", r.RiderID), checkPoint("pickup", r.Pickup), checkPoint("dropoff", r.Dropoff), checkDetails(r))
}

func checkAction(a Action) error {
	rule := a.Action.Rule(a.By)
	switch {
	case rule == nil && a.Action.Rule(dispatch.ByRider) == nil:
		return fault.InvalidField("there is no action %.64q", a.Action)
	case rule == nil:
		return fault.InvalidField("by must be rider, driver or operator, not %.64q", a.By)
	case a.By == dispatch.ByDriver:
		if err := checkID("driver_id", a.DriverID); err != nil {
			return err
		}
	case !a.PhoneAt.IsZero():
		return fault.InvalidField("time is only for a driver's action")
	}
	if (a.Proof != nil || a.PIN != "") && a.Action != dispatch.Complete && a.Action != dispatch.Fail {
		return fault.InvalidField("proof is only for complete and fail")
	}
	if rule.Reason != "" && strings.TrimSpace(a.Reason) == "" {
		return fault.InvalidField("reason must say %s", rule.Reason)
	}
	return cmp.Or(checkText("offer_id", a.OfferID, MaxIDBytes), checkText("reason", a.Reason, maxReasonBytes), checkProof(a.Proof), checkKey(a.Key))
}

func checkID(field, id string) error {
	forbidden := func(r rune) bool { return r == '/' || unicode.IsControl(r) }
	if id == "" || len(id) > MaxIDBytes || !utf8.ValidString(id) || strings.ContainsFunc(id, forbidden) {
		return fault.InvalidField("%s must be 1 to %d bytes of text without / or control characters", field, MaxIDBytes)
	}
	return nil
}

func checkKey(key string) error { return checkText("Idempotency-Key", key, maxKeyBytes) }

// checkText also keeps out invalid UTF-8, which no replica could decode.
func checkText(field, text string, mostBytes int) error {
	if len(text) > mostBytes || !utf8.ValidString(text) {
		return fault.InvalidField("%s must be at most %d bytes of UTF-8 text", field, mostBytes)
	}
	return nil
}

func checkPoint(field string, p geo.Point) error {
	if !p.Valid() {
		return fault.InvalidField("%s needs lat from -90 to 90 and lng from -180 to 180", field)
	}
	return nil
}
