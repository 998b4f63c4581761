package client

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// SurgePolicy turns on surge for a tariff.
type SurgePolicy struct {
	Max          float64  `json:"max" minimum:"1" maximum:"10" doc:"The highest factor, an operator's too."`
	Sensitivity  *float64 `json:"sensitivity,omitempty" minimum:"0" maximum:"10" doc:"What each further waiting rider per free car adds to the factor. The default is 0.5. With 0, only operators set surge."`
	RequireQuote bool     `json:"require_quote,omitzero" doc:"During a surge, refuse a booking that names no quote. Otherwise it pays no surge."`
}

// Box is a rectangle on the map.
type Box struct {
	South float64 `json:"south"`
	West  float64 `json:"west"`
	North float64 `json:"north"`
	East  float64 `json:"east"`
}

// SurgeMap is where there is surge now.
type SurgeMap struct {
	Cells     []SurgeCell `json:"cells"`
	Truncated bool        `json:"truncated,omitzero" doc:"Cells are missing: ask for a smaller box."`
}

// SurgeCell is a small area with a factor above 1.
type SurgeCell struct {
	Geohash string `json:"geohash"`
	Box
	Factor float64 `json:"factor" doc:"At the cell's centre."`
}

// SurgeOverride is an operator's factor, in place of the measured one.
type SurgeOverride struct {
	ID       string    `json:"id,omitempty" readOnly:"true" doc:"A PUT takes it from the path."`
	Zone     string    `json:"zone" maxLength:"300" example:"venues/stadium" doc:"The fence of the pickups, as LAYER/ID."`
	Factor   float64   `json:"factor" minimum:"1" maximum:"10" doc:"With 1, there is no surge. Of several overrides, the lowest applies."`
	From     time.Time `json:"from,omitzero" doc:"The first time of pickup. The default is at once."`
	Until    time.Time `json:"until" doc:"The first time of pickup that is left out."`
	Actor    string    `json:"actor,omitempty" readOnly:"true" doc:"Whose token set it, as role:subject."`
	Warnings []string  `json:"warnings,omitempty" readOnly:"true" doc:"Why it may not have its effect."`
}

// SurgeOverrideList is every override, in order of id.
type SurgeOverrideList struct {
	Overrides []SurgeOverride `json:"overrides"`
}

// Surge lists the cells in a box that have surge now. The zero Box is the whole world.
func (c *Client) Surge(ctx context.Context, box Box) (SurgeMap, error) {
	query := url.Values{}
	if box != (Box{}) {
		for name, degrees := range map[string]float64{"south": box.South, "west": box.West, "north": box.North, "east": box.East} {
			query.Set(name, strconv.FormatFloat(degrees, 'f', -1, 64))
		}
	}
	return call[SurgeMap](ctx, c, request{method: http.MethodGet, path: "/v1/surge", query: query})
}

// PutSurgeOverride sets the override with this id.
func (c *Client) PutSurgeOverride(ctx context.Context, id string, o SurgeOverride) (SurgeOverride, error) {
	return send[SurgeOverride](ctx, c, request{method: http.MethodPut, path: overridesPath + "/" + segment(id), idempotencyKey: rand.Text()}, o)
}

// DeleteSurgeOverride removes an override. Quotes that were made under it keep it.
func (c *Client) DeleteSurgeOverride(ctx context.Context, id string) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, path: overridesPath + "/" + segment(id), idempotencyKey: rand.Text()})
	return err
}

// SurgeOverrides lists the overrides.
func (c *Client) SurgeOverrides(ctx context.Context) (SurgeOverrideList, error) {
	return call[SurgeOverrideList](ctx, c, request{method: http.MethodGet, path: overridesPath})
}

const overridesPath = "/v1/surge/overrides"
