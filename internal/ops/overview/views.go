package overview

import "github.com/hailring/hailring/client"

// Box is the part of the Earth between two parallels and two meridians. It does
// not cross the antimeridian.
type Box struct {
	South float64 `json:"south"`
	West  float64 `json:"west"`
	North float64 `json:"north"`
	East  float64 `json:"east"`
}

// Map is what is happening in a Box. It may lag a moment behind other reads.
type Map struct {
	Drivers MapDrivers  `json:"drivers"`
	Trips   []MapTrip   `json:"trips" doc:"The open trips, scheduled ones aside, whose ends span part of the box."`
	Cells   []ShardCell `json:"cells" doc:"The shards of positions that the box touches; empty if there are over 1,024."`
	Counts  MapCounts   `json:"counts" doc:"Exact, even if the lists are sampled."`
	Totals  MapCounts   `json:"totals" doc:"The same for the whole world."`
	Sampled bool        `json:"sampled" doc:"There are over 30,000 drivers or 2,000 trips, so the list is an even sample."`
	Partial bool        `json:"partial" doc:"Some partition could not be read."`
}

// MapDrivers lists drivers in columns of equal length, which is compact.
type MapDrivers struct {
	IDs      []string `json:"ids"`
	LatE5    []int32  `json:"lat_e5" doc:"Degrees times 100,000."`
	LngE5    []int32  `json:"lng_e5"`
	Statuses string   `json:"statuses" doc:"A letter each: a available, o offered, t on a trip, x offline."`
}

// MapTrip is an open trip on a Map.
type MapTrip struct {
	ID       string            `json:"id"`
	Status   client.TripStatus `json:"status"`
	DriverID client.Optional   `json:"driver_id" nullable:"true"`
	Pickup   client.Point      `json:"pickup"`
	Dropoff  client.Point      `json:"dropoff"`
}

// ShardCell is the area whose positions one partition keeps.
type ShardCell struct {
	Box
	Shard     string `json:"shard" doc:"Its 4-character geohash."`
	Partition int    `json:"partition"`
}

// MapCounts counts the drivers in a Box by status, and the riders.
type MapCounts struct {
	Available int `json:"available"`
	Offered   int `json:"offered"`
	OnTrip    int `json:"on_trip"`
	Offline   int `json:"offline"`
	Waiting   int `json:"waiting" doc:"Riders not yet picked up."`
}

// Activity has the running totals of each node that answered.
type Activity struct {
	Nodes []NodeActivity `json:"nodes"`
}

// NodeActivity counts from when the node started. Each thing is counted by one node.
type NodeActivity struct {
	NodeID     string  `json:"node_id" cbor:"1,keyasint"`
	Updates    uint64  `json:"updates" cbor:"2,keyasint" doc:"Positions stored."`
	Matched    uint64  `json:"matched" cbor:"3,keyasint" doc:"Trips that a driver accepted."`
	MatchWaitS float64 `json:"match_wait_s" cbor:"4,keyasint" doc:"How long those had searched, in all."`
	Unmatched  uint64  `json:"unmatched" cbor:"5,keyasint"`
}
