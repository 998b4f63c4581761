package client

import (
	"context"
	"crypto/rand"
	"iter"
	"net/http"
	"strconv"
	"strings"
)

// MaxImport is the most vehicles that [Client.ImportVehicles] may carry.
const MaxImport = 10_000

// VehicleFilter selects vehicles. An empty field selects all.
type VehicleFilter struct {
	// Search is a part of the id, plate, make, model or colour. Case, spaces and punctuation do not count.
	Search   string
	Seats    int      // the fewest
	Requires []string // tags that the vehicle must have
	InUse    *bool    // whether a driver is on shift in it
	PageSize int      // up to 500; 0 means 100
}

// VehiclePage is a part of the list of vehicles.
type VehiclePage struct {
	Vehicles []FleetVehicle `json:"vehicles" doc:"In order of id. A page may be short, or empty, and not be the last."`
	Cursor   Optional       `json:"cursor" nullable:"true" doc:"Leads to the next page; null on the last."`
}

// DriverFilter selects drivers. An empty field selects all.
type DriverFilter struct {
	Status   DriverStatus
	City     string   // the id of the city that the driver is in now
	Requires []string // tags that the driver's vehicle must have
	PageSize int      // up to 500; 0 means 100
}

// DriverPage is a part of the list of drivers.
type DriverPage struct {
	Drivers []Driver `json:"drivers" doc:"In order of id. A page may be short, or empty, and not be the last."`
	Cursor  Optional `json:"cursor" nullable:"true" doc:"Leads to the next page; null on the last."`
}

// VehicleImport is vehicles to register together.
type VehicleImport struct {
	Vehicles []ImportedVehicle `json:"vehicles" minItems:"1" maxItems:"10000"`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// ImportedVehicle is one vehicle of an import. Its own IdempotencyKey is not used.
type ImportedVehicle struct {
	ID string `json:"id" minLength:"1" maxLength:"128"`
	VehicleUpdate
}

// ImportResult says that an import is durable.
type ImportResult struct {
	Imported int  `json:"imported"`
	Pending  bool `json:"pending" doc:"Whether some vehicles will show only once their partitions are back."`
}

// ImportVehicles registers or replaces all of the vehicles, or none of them.
func (c *Client) ImportVehicles(ctx context.Context, vehicles VehicleImport) (ImportResult, error) {
	return sendOnce[ImportResult](ctx, c, http.MethodPost, "/v1/vehicles", vehicles.IdempotencyKey, vehicles)
}

// DeleteVehicle removes a vehicle that no driver is on shift in. Its trips keep it.
func (c *Client) DeleteVehicle(ctx context.Context, id string) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, path: vehiclePath(id), idempotencyKey: rand.Text()})
	return err
}

// VehiclePage reads one page of the vehicles that match. An empty cursor gives the first.
func (c *Client) VehiclePage(ctx context.Context, filter VehicleFilter, cursor string) (VehiclePage, error) {
	query := pageQuery(cursor, filter.PageSize)
	setIfGiven(query, "search", filter.Search)
	setIfGiven(query, "requires", strings.Join(filter.Requires, ","))
	if filter.Seats != 0 {
		query.Set("seats", strconv.Itoa(filter.Seats))
	}
	if filter.InUse != nil {
		query.Set("in_use", strconv.FormatBool(*filter.InUse))
	}
	return call[VehiclePage](ctx, c, request{method: http.MethodGet, path: "/v1/vehicles", query: query})
}

// Vehicles yields every vehicle that matches, in order of id. An error is the last thing it yields.
func (c *Client) Vehicles(ctx context.Context, filter VehicleFilter) iter.Seq2[FleetVehicle, error] {
	return allPages(func(cursor string) ([]FleetVehicle, Optional, error) {
		page, err := c.VehiclePage(ctx, filter, cursor)
		return page.Vehicles, page.Cursor, err
	})
}

// DriverPage reads one page of the drivers that match. An empty cursor gives the first.
func (c *Client) DriverPage(ctx context.Context, filter DriverFilter, cursor string) (DriverPage, error) {
	query := pageQuery(cursor, filter.PageSize)
	setIfGiven(query, "status", string(filter.Status))
	setIfGiven(query, "city", filter.City)
	setIfGiven(query, "requires", strings.Join(filter.Requires, ","))
	return call[DriverPage](ctx, c, request{method: http.MethodGet, path: "/v1/drivers", query: query})
}

// Drivers yields every driver that matches, in order of id. An error is the last thing it yields.
func (c *Client) Drivers(ctx context.Context, filter DriverFilter) iter.Seq2[Driver, error] {
	return allPages(func(cursor string) ([]Driver, Optional, error) {
		page, err := c.DriverPage(ctx, filter, cursor)
		return page.Drivers, page.Cursor, err
	})
}
