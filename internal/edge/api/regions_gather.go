package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/fixjson"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/regions"
)

const (
	// gatherTimeout bounds the wait for another region's part of an answer.
	gatherTimeout = 2 * time.Second
	// partTokenLife allows for clocks that differ.
	partTokenLife = time.Minute
)

// Scope lets a request leave out the other regions. huma reads only exported embedded types.
type Scope struct {
	Local bool `query:"local" doc:"Leaves out the other regions."`
}

var errNoPart = errors.New("the region has no such record")

// openPart has another region serve its own part of a request, for the same caller. Its errors name the region.
func (h handler) openPart(ctx context.Context, region, method, path string, query url.Values, body []byte) (io.ReadCloser, error) {
	r, err := http.NewRequestWithContext(ctx, method, path+"?local=true&"+query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if keys := h.server.TokenKeys; len(keys) > 0 {
		issued, err := h.People.IssueTime(h.caller)
		if err != nil {
			return nil, err
		}
		token, err := auth.SignAt(keys[0], h.caller, issued, issued.Add(partTokenLife))
		if err != nil {
			return nil, err
		}
		r.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := h.Regions.Transport(region).RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode != http.StatusOK {
		defer reply.Body.Close()
		if err = regions.Unreachable(region, "it answered "+reply.Status); reply.StatusCode == http.StatusNotFound {
			err = errors.Join(err, errNoPart)
		}
		return nil, err
	}
	return reply.Body, nil
}

// askRegion is openPart for a reply that is one JSON value.
func askRegion[Reply any](ctx context.Context, h handler, region, method, path string, query url.Values, body []byte) (reply Reply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	part, err := h.openPart(ctx, region, method, path, query, body)
	if err != nil {
		return reply, err
	}
	defer part.Close()
	if err := json.NewDecoder(part).Decode(&reply); err != nil {
		return *new(Reply), regions.Unreachable(region, "its answer broke off")
	}
	return reply, nil
}

// gatherTrips adds the other regions' trips to a page of one person's.
func (h handler) gatherTrips(ctx context.Context, in *listTripsInput, page *client.TripPage) {
	query := url.Values{"limit": {strconv.Itoa(in.Limit)}}
	for name, value := range map[string]string{
		"status": in.Status, "city": in.City, "rider_id": in.RiderID, "driver_id": in.DriverID, "review": in.Review, "from": in.From, "to": in.To, "cursor": in.Cursor,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for _, r := range regions.AskEach(h.Regions.Others(), func(region string) (client.TripPage, error) {
		return askRegion[client.TripPage](ctx, h, region, http.MethodGet, "/v1/trips", query, nil)
	}) {
		if r.Err != nil {
			page.UnreachableRegions = append(page.UnreachableRegions, r.Region)
		}
		page.Trips, page.Cursor = append(page.Trips, r.Value.Trips...), max(page.Cursor, r.Value.Cursor)
	}
	// A cursor is the lowest id that its page covers, and ids sort by time in every region.
	page.Trips = slices.DeleteFunc(page.Trips, func(t client.Trip) bool { return t.ID < string(page.Cursor) })
	slices.SortFunc(page.Trips, func(a, b client.Trip) int { return cmp.Compare(b.ID, a.ID) })
	if len(page.Trips) > in.Limit {
		page.Trips, page.Cursor = page.Trips[:in.Limit], client.Optional(page.Trips[in.Limit-1].ID)
	}
}

var errOtherRegion = problem.New(http.StatusServiceUnavailable, "unavailable", "the driver is being handed over to another region; the fix is safe to send again")

// relayVisitors takes the fixes of other regions' drivers there. Those of new drivers are already stored here.
// It adds those regions' answers to the result, and gives the fixes that were not taken.
func (h handler) relayVisitors(ctx context.Context, scope Scope, fixes []positions.Fix, visitors []string, result *client.BatchResult) (failures []fixjson.Failure) {
	abroad, err := h.Regions.Locate(ctx, visitors)
	if err != nil {
		abroad = map[string]string{}
		for _, id := range visitors {
			abroad[id] = ""
		}
	}
	indexes := map[string][]int{}
	for i, fix := range fixes {
		if region, ok := abroad[fix.DriverID]; ok {
			indexes[region] = append(indexes[region], i)
		}
	}
	for _, r := range regions.AskEach(slices.Sorted(maps.Keys(indexes)), func(region string) (none client.BatchResult, _ error) {
		switch {
		case region == "":
			return none, errHomeUnreachable
		case scope.Local:
			return none, errOtherRegion
		}
		var batch client.Batch
		for _, i := range indexes[region] {
			fix := showFix(&fixes[i])
			if fixes[i].TimeMs == 0 {
				fix.Time = time.Time{}
			}
			batch.Locations = append(batch.Locations, client.DriverFix{DriverID: fixes[i].DriverID, Fix: *fix})
		}
		body, err := json.Marshal(batch)
		if err != nil {
			return none, err
		}
		return regions.Promptly(ctx, h.Regions, region, func(ctx context.Context) (client.BatchResult, error) {
			return askRegion[client.BatchResult](ctx, h, region, http.MethodPost, batchPath, nil, body)
		})
	}) {
		if r.Err != nil {
			cause, ok := errors.AsType[*problem.Problem](r.Err)
			if !ok {
				cause = problem.New(http.StatusServiceUnavailable, regions.UnreachableCode, r.Err.Error())
			}
			failures = append(failures, fixjson.Failure{Fixes: indexes[r.Region], Cause: cause})
		}
		for _, rejected := range r.Value.Rejected {
			failures = append(failures, fixjson.Failure{
				Fixes: []int{indexes[r.Region][rejected.Index]}, Cause: problem.New(http.StatusServiceUnavailable, rejected.Code, rejected.Detail),
			})
		}
		result.Drivers, result.Queues, result.Moves = append(result.Drivers, r.Value.Drivers...), append(result.Queues, r.Value.Queues...), append(result.Moves, r.Value.Moves...)
	}
	return failures
}
