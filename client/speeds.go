package client

import (
	"context"
	"net/http"
	"time"
)

// MaxPastTrips is how many trips one History may hold.
const MaxPastTrips = 5000

// learnWait is how long a node may take over a History.
const learnWait = 5 * time.Minute

// History is some trips to learn a map's speeds from.
type History struct {
	Trips []PastTrip `json:"trips" minItems:"1" maxItems:"5000"`
}

// PastTrip is where and when a rider got in and out.
type PastTrip struct {
	Pickup       Point     `json:"pickup"`
	Dropoff      Point     `json:"dropoff"`
	PickedUpAt   time.Time `json:"picked_up_at"`
	DroppedOffAt time.Time `json:"dropped_off_at"`
}

// Learnt says what became of each trip of a History.
type Learnt struct {
	Trips       int     `json:"trips" doc:"How many were learnt from."`
	OffMap      int     `json:"off_map" doc:"How many had an end over 150 m from the map's roads, or no route."`
	Implausible int     `json:"implausible" doc:"How many were too short, too fast or too slow to be a drive."`
	RMSLEBefore float64 `json:"rmsle_before" doc:"The error of the times that the earlier speeds gave the trips that were learnt from."`
	Repeated    bool    `json:"repeated" doc:"True if the map had already learnt this very history, so that nothing changed."`
}

// LearnSpeeds teaches a map's speeds a history. When it returns, every node that is up
// routes with the new ones. The same history takes effect once, however often it is sent.
func (c *Client) LearnSpeeds(ctx context.Context, mapName string, history History) (Learnt, error) {
	return send[Learnt](ctx, c, request{method: http.MethodPost, path: mapPath(mapName) + "/history", wait: learnWait}, history)
}
