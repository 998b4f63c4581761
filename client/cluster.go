package client

import (
	"context"
	"net/http"
	"time"
)

const (
	// initWait is how long a node may wait for the other founders.
	initWait = 30 * time.Second
	// checkWait is how long a node may take to compare all replicas.
	checkWait = 10 * time.Minute
)

// Cluster is one node's view of the cluster.
type Cluster struct {
	ClusterID  string       `json:"cluster_id" doc:"Empty until the cluster is founded."`
	NodeID     string       `json:"node_id" doc:"The node that answered."`
	Version    int          `json:"version" doc:"It rises by itself once every node can do a newer one. 0 until the cluster is founded."`
	Healthy    bool         `json:"healthy" doc:"Every partition has a leader and all its replicas, caught up, on live nodes, and nothing is moving."`
	Problems   []string     `json:"problems" doc:"Why the cluster is not healthy."`
	Nodes      []Node       `json:"nodes"`
	Partitions []Partition  `json:"partitions"`
	Region     string       `json:"region,omitempty" doc:"Its name, if it is a region."`
	Links      []RegionLink `json:"links,omitempty" doc:"To the other regions. They have no bearing on healthy."`
}

// Node is a member of the cluster.
type Node struct {
	ID       string `json:"id"`
	HTTP     string `json:"http" doc:"Where it serves this API."`
	Zone     string `json:"zone"`
	State    string `json:"state" enum:"alive,dead,leaving"`
	Version  int    `json:"version" doc:"The newest version of a cluster that its build can do. 0 if it has not been heard from."`
	Replicas int    `json:"replicas" doc:"How many partitions it holds."`
	Leaders  int    `json:"leaders" doc:"How many partitions it leads."`
}

// Partition is one Raft group. Nodes are named by id.
type Partition struct {
	ID       int      `json:"id"`
	Leader   string   `json:"leader" doc:"Empty if it has none."`
	Replicas []string `json:"replicas"`
	Target   []string `json:"target" doc:"Where the ring wants the replicas."`
	Moving   bool     `json:"moving" doc:"Whether replicas are on their way to the target."`
	AtRisk   bool     `json:"at_risk" doc:"Whether a replica is down or behind."`

	Halted  []HaltedReplica `json:"halted,omitempty" doc:"Replicas that cannot be trusted, and wait for hailring recover."`
	Differs bool            `json:"differs,omitempty" doc:"Whether its replicas differ with no majority, so that none could be halted."`
}

// HaltedReplica is a replica that neither votes nor serves. Its data is kept.
type HaltedReplica struct {
	Node   string `json:"node"`
	Cause  string `json:"cause" enum:"failed,diverged,conflict"`
	Detail string `json:"detail"`
}

// ReplicaCheck is a comparison of every partition's replicas.
type ReplicaCheck struct {
	Same       bool             `json:"same" doc:"No replica that answered differs from another."`
	Complete   bool             `json:"complete" doc:"Every replica answered."`
	Partitions []PartitionCheck `json:"partitions"`
}

// PartitionCheck sorts the nodes that answered by the hash of their replica.
type PartitionCheck struct {
	ID        int      `json:"id"`
	Agreeing  []string `json:"agreeing"`
	Differing []string `json:"differing" doc:"They are halted if the agreeing ones are a majority."`
}

// InitRequest describes the cluster to found.
type InitRequest struct {
	Partitions int    `json:"partitions,omitempty" minimum:"1" doc:"Fixed for the cluster's life. The default is 64."`
	Region     string `json:"region,omitempty" doc:"Its name, if it is to be one of several regions."`
}

// Settings are what an operator can tune while the cluster runs.
type Settings struct {
	OfferTimeoutS     float64 `json:"offer_timeout_s" doc:"How long a driver has to answer an offer."`
	SearchTimeoutS    float64 `json:"search_timeout_s" doc:"How long a trip searches before it ends unmatched."`
	PositionTTLS      float64 `json:"position_ttl_s" doc:"How long a silent driver's position is kept."`
	MatchIntervalMs   int     `json:"match_interval_ms" doc:"The pause between matching rounds."`
	MaxPickupM        float64 `json:"max_pickup_m" doc:"How far from the pickup a driver may be."`
	OpenRidesPerRider int     `json:"open_rides_per_rider" doc:"How many rides one rider may have open."`
	SpeedKmh          float64 `json:"speed_kmh" doc:"The speed that travel times assume off the maps."`
	PoolMaxWaitS      float64 `json:"pool_max_wait_s" doc:"The wait promised to a pooled rider."`
	PoolMaxDetour     float64 `json:"pool_max_detour" doc:"The extra time on board promised to a pooled rider, over the direct time."`
	ReplaceAfterS     float64 `json:"replace_after_s" doc:"How long a node is dead before its replicas move to others."`
	AirportGraceS     float64 `json:"airport_grace_s" doc:"How long a silent driver keeps a place in an airport's queue."`
	DetourFactor      float64 `json:"detour_factor" doc:"How many times its great circle a drive off the maps is taken to be, in prices only."`
	DriverSilenceS    float64 `json:"driver_silence_s" doc:"How long a driver may be silent before an accepted trip searches again."`
	MaxSnapM          float64 `json:"max_snap_m" doc:"How far from a road a point may be and still be routed."`
	VehicleIdleS      float64 `json:"vehicle_idle_s" doc:"How long a driver with no trip may be silent before the shift ends and the vehicle is free."`

	EventRetentionS       float64 `json:"event_retention_s" doc:"How long an event stays in the feed."`
	TrailRetentionS       float64 `json:"trail_retention_s" doc:"How long a trail is kept after its trip ends."`
	IdempotencyRetentionS float64 `json:"idempotency_retention_s" doc:"How long a booking's Idempotency-Key is remembered after its trip ends."`
	TripRetentionS        float64 `json:"trip_retention_s" doc:"How long a trip is kept after it ends; 0 for ever."`

	TileURL         string `json:"tile_url" doc:"Raster tiles for the console's map, as https://HOST/{z}/{x}/{y}.png; empty for none."`
	TileAttribution string `json:"tile_attribution" doc:"The credit that the tiles' provider asks for."`
}

// SettingsPatch holds the settings to change; nil leaves one as it is.
type SettingsPatch struct {
	OfferTimeoutS     *float64 `json:"offer_timeout_s,omitempty"`
	SearchTimeoutS    *float64 `json:"search_timeout_s,omitempty"`
	PositionTTLS      *float64 `json:"position_ttl_s,omitempty"`
	MatchIntervalMs   *int     `json:"match_interval_ms,omitempty"`
	MaxPickupM        *float64 `json:"max_pickup_m,omitempty"`
	OpenRidesPerRider *int     `json:"open_rides_per_rider,omitempty"`
	SpeedKmh          *float64 `json:"speed_kmh,omitempty"`
	PoolMaxWaitS      *float64 `json:"pool_max_wait_s,omitempty"`
	PoolMaxDetour     *float64 `json:"pool_max_detour,omitempty"`
	ReplaceAfterS     *float64 `json:"replace_after_s,omitempty"`
	AirportGraceS     *float64 `json:"airport_grace_s,omitempty"`
	DetourFactor      *float64 `json:"detour_factor,omitempty"`
	DriverSilenceS    *float64 `json:"driver_silence_s,omitempty"`
	MaxSnapM          *float64 `json:"max_snap_m,omitempty"`
	VehicleIdleS      *float64 `json:"vehicle_idle_s,omitempty"`

	EventRetentionS       *float64 `json:"event_retention_s,omitempty"`
	TrailRetentionS       *float64 `json:"trail_retention_s,omitempty"`
	IdempotencyRetentionS *float64 `json:"idempotency_retention_s,omitempty"`
	TripRetentionS        *float64 `json:"trip_retention_s,omitempty"`

	TileURL         *string `json:"tile_url,omitempty"`
	TileAttribution *string `json:"tile_attribution,omitempty"`
}

// Cluster reports the nodes and partitions. It works before Init too.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	return call[Cluster](ctx, c, request{method: http.MethodGet, path: "/v1/cluster"})
}

// Init founds a cluster from a node and those it was told to join. Calling it
// again changes nothing.
func (c *Client) Init(ctx context.Context, req InitRequest) (Cluster, error) {
	return send[Cluster](ctx, c, request{method: http.MethodPost, path: "/v1/cluster/init", wait: initWait}, req)
}

// Decommission starts moving a node's replicas to the others, for good.
func (c *Client) Decommission(ctx context.Context, nodeID string) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, path: "/v1/cluster/nodes/" + segment(nodeID)})
	return err
}

// CheckReplicas compares every partition's replicas now. The nodes also do so in the background.
func (c *Client) CheckReplicas(ctx context.Context) (ReplicaCheck, error) {
	return call[ReplicaCheck](ctx, c, request{method: http.MethodPost, path: "/v1/cluster/check", wait: checkWait})
}

// Ready returns nil as soon as one of the Client's nodes is able to serve.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.retry(ctx, request{method: http.MethodGet, path: "/readyz"})
	return err
}

// Settings reads the settings in force.
func (c *Client) Settings(ctx context.Context) (Settings, error) {
	return call[Settings](ctx, c, request{method: http.MethodGet, path: "/v1/settings"})
}

// PatchSettings changes settings and returns them all. Every node uses the new
// ones within 2 s.
func (c *Client) PatchSettings(ctx context.Context, patch SettingsPatch) (Settings, error) {
	return send[Settings](ctx, c, request{method: http.MethodPatch, path: "/v1/settings"}, patch)
}
