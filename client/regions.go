package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// reclaimWait is how long a node may take to reclaim all of a region's drivers.
const reclaimWait = 10 * time.Minute

// RegionRequest says where a region is served, and what it serves.
type RegionRequest struct {
	URLs []string        `json:"urls" minItems:"1" maxItems:"16" doc:"Where other regions reach its nodes' API."`
	Area json.RawMessage `json:"area" doc:"GeoJSON: a Polygon, a MultiPolygon, or a Feature or FeatureCollection of them."`
}

// Region is one cluster of a federation.
type Region struct {
	Name string `json:"name"`
	RegionRequest
	Link *RegionLink `json:"link" doc:"Null for the region that answers."`
}

// RegionList is every region, in order of name.
type RegionList struct {
	Region  Optional `json:"region" nullable:"true" doc:"The name of the region that answers."`
	Regions []Region `json:"regions"`
}

// LinkState says whether another region can be used.
type LinkState string

// The states of a link.
const (
	LinkUp   LinkState = "up"
	LinkDown LinkState = "down"
)

// RegionLink is one node's view of another region.
type RegionLink struct {
	Region  string    `json:"region"`
	State   LinkState `json:"state" enum:"up,down"`
	RTTMs   float64   `json:"rtt_ms" doc:"The round trip of the last probe that was answered."`
	LagS    *float64  `json:"lag_s" doc:"How long ago this region last had all of the other's changes to people. Null if it never had, or that cannot be read."`
	Problem string    `json:"problem,omitempty" doc:"Why the link is down, or what an operator must mend."`
}

// RegionName names a cluster.
type RegionName struct {
	Name string `json:"name" example:"eu-west"`
}

// Handover is what a driver.handed_over event reports.
type Handover struct {
	DriverID string `json:"driver_id"`
	Region   string `json:"region" doc:"The one that the driver now belongs to."`
}

// Reclaimed is the outcome of [Client.ReclaimDrivers].
type Reclaimed struct {
	Drivers int `json:"drivers" doc:"How many drivers now belong to this region instead."`
}

// NameRegion gives the cluster its name as a region, once.
func (c *Client) NameRegion(ctx context.Context, name string) (RegionList, error) {
	return send[RegionList](ctx, c, request{method: http.MethodPut, path: "/v1/cluster/region"}, RegionName{name})
}

// PutRegion tells the cluster of a region, which may be itself. Every cluster must be told of every region.
func (c *Client) PutRegion(ctx context.Context, name string, r RegionRequest) (Region, error) {
	return sendOnce[Region](ctx, c, http.MethodPut, regionPath(name), "", r)
}

// Regions lists the regions, with the state of the link to each.
func (c *Client) Regions(ctx context.Context) (RegionList, error) {
	return call[RegionList](ctx, c, request{method: http.MethodGet, path: "/v1/regions"})
}

// ReclaimDrivers takes over the drivers of a region that is dead. If it is only cut off, both may promise them.
func (c *Client) ReclaimDrivers(ctx context.Context, from string) (Reclaimed, error) {
	return call[Reclaimed](ctx, c, request{method: http.MethodPost, path: regionPath(from) + "/reclaim", wait: reclaimWait})
}

// DeleteRegion makes the cluster forget a region, and take over its drivers. One that is up needs force.
func (c *Client) DeleteRegion(ctx context.Context, name string, force bool) error {
	query := url.Values{"force": {strconv.FormatBool(force)}}
	_, err := c.retry(ctx, request{method: http.MethodDelete, path: regionPath(name), query: query, idempotencyKey: rand.Text(), wait: reclaimWait})
	return err
}

func regionPath(name string) string { return "/v1/regions/" + segment(name) }
