package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// layerWait is how much longer than other requests a large layer may take.
const layerWait = 5 * time.Minute

// Layer describes a version of a layer of fences.
type Layer struct {
	Name    string `json:"layer"`
	Version uint64 `json:"version" doc:"Higher after each upload, and never used twice."`
	Count   int    `json:"count" doc:"How many fences it has. Features that share an id are one fence."`
	Skipped int    `json:"skipped,omitempty" doc:"In the answer to an upload: how many features had a null or empty geometry."`
}

// LayerList is every layer, in order of name.
type LayerList struct {
	Layers []Layer `json:"layers"`
}

// FenceOptions name the properties that describe a file's features.
type FenceOptions struct {
	// IDProperty holds a fence's id. Without it, the id is the feature's own,
	// or else its position from 0.
	IDProperty string
	// NameProperty holds a fence's name.
	NameProperty string
}

// PutFences replaces a layer with a GeoJSON file, which may be gzipped. When it
// returns, every node that is up answers with the new layer. A bad file changes nothing.
func (c *Client) PutFences(ctx context.Context, layer string, geoJSON []byte, options FenceOptions) (Layer, error) {
	query := url.Values{}
	setIfGiven(query, "id_property", options.IDProperty)
	setIfGiven(query, "name_property", options.NameProperty)
	return call[Layer](ctx, c, request{
		method: http.MethodPut, path: layerPath(layer), query: query, body: geoJSON, idempotencyKey: rand.Text(), wait: layerWait,
	})
}

// Fences reads a layer as a GeoJSON FeatureCollection, which PutFences takes back.
func (c *Client) Fences(ctx context.Context, layer string) (info Layer, geoJSON []byte, err error) {
	geoJSON, err = c.retry(ctx, request{method: http.MethodGet, path: layerPath(layer), wait: layerWait})
	if err == nil {
		err = json.Unmarshal(geoJSON, &info)
	}
	return info, geoJSON, err
}

// DeleteFences removes a layer.
func (c *Client) DeleteFences(ctx context.Context, layer string) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, path: layerPath(layer), idempotencyKey: rand.Text()})
	return err
}

// Layers lists the layers of fences.
func (c *Client) Layers(ctx context.Context) (LayerList, error) {
	return call[LayerList](ctx, c, request{method: http.MethodGet, path: "/v1/fences"})
}

func layerPath(layer string) string { return "/v1/fences/" + segment(layer) }
