package api

import (
	"fmt"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/edge/api/input"
)

func stopsOf(stops []client.TripStop) (vias []dispatch.Via, _ error) {
	for i, s := range stops {
		if p := input.CheckPoint(fmt.Sprintf("stops[%d]", i), s.Point); p != nil {
			return nil, p
		}
		vias = append(vias, dispatch.Via{ID: s.ID, Point: pointOf(s.Point), Place: placeOf(s.Point), Contact: contactOf(s.Contact), PIN: s.PIN})
	}
	return vias, nil
}

// showStops leaves out the PINs.
func showStops(vias []dispatch.Via) (stops []client.TripStop) {
	for _, v := range vias {
		stop := client.TripStop{
			ID: v.ID, Point: showPlace(v.Point, v.Place), Contact: showContact(v.Contact), PINRequired: v.PIN != "", Status: client.StopPending,
		}
		if m := v.Mark; m != nil {
			stop.Status, stop.Time, stop.Version, stop.Proof = client.StopDone, showTime(m.At), m.Version, showProof(m.Proof)
			if m.Failed {
				stop.Status, stop.Reason, stop.Returned = client.StopFailed, m.Reason, m.Returned
			}
		}
		stops = append(stops, stop)
	}
	return stops
}

func showProof(p *dispatch.Proof) *client.Proof {
	if p == nil {
		return nil
	}
	return &client.Proof{Recipient: p.Recipient, Photos: p.Photos}
}
