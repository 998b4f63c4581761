package trips

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
)

// Limits on metadata. The API's schema bounds the other texts of a trip.
const (
	maxPairs          = 20
	maxPairKeyBytes   = 64
	maxPairValueBytes = 512
)

var pinForm = regexp.MustCompile(`^([0-9]{4,12})?$`)

// numbered gives a booking's stops their ids.
func numbered(r dispatch.Request) dispatch.Request {
	r.Stops = slices.Clone(r.Stops)
	for i := range r.Stops {
		r.Stops[i].ID = i + 1
	}
	return r
}

func checkDetails(r dispatch.Request) error {
	most := dispatch.MaxStops
	if slices.ContainsFunc(r.Stops, func(v dispatch.Via) bool { return v.Mark != nil && v.Mark.Returned }) {
		most++
	}
	switch {
	case len(r.Stops) > most:
		return fault.InvalidField("stops must have at most %d entries, not %d", most, len(r.Stops))
	case len(r.Stops) > 0 && r.Kind == dispatch.Pool:
		return fault.InvalidField("stops are only for kind ride or delivery, not pool")
	}
	if err := CheckPairs(r.Metadata, maxPairs); err != nil {
		return err
	}
	for i, v := range r.Stops {
		field := fmt.Sprintf("stops[%d]", i)
		if err := cmp.Or(checkPoint(field, v.Point), checkPIN(field+".pin", v.PIN)); err != nil {
			return err
		}
	}
	if r.Details.PIN != "" && r.Kind != dispatch.Delivery { // a passenger who withheld it would trap the driver
		return fault.InvalidField("pin is only for kind delivery")
	}
	return checkPIN("pin", r.Details.PIN)
}

func checkPIN(field, pin string) error {
	if !pinForm.MatchString(pin) {
		return fault.InvalidField("%s must be 4 to 12 digits", field)
	}
	return nil
}

// CheckPairs applies the limits on metadata.
func CheckPairs(pairs []dispatch.Pair, most int) error {
	if len(pairs) > most {
		return fault.InvalidField("metadata must have at most %d pairs, not %d", most, len(pairs))
	}
	for _, p := range pairs {
		if p.Key == "" || len(p.Key) > maxPairKeyBytes {
			return fault.InvalidField("each key of metadata must be 1 to %d bytes", maxPairKeyBytes)
		}
		if err := checkText("metadata."+p.Key, p.Value, maxPairValueBytes); err != nil {
			return err
		}
	}
	return nil
}
