package api_test

import (
	"strings"
)

func badInputs(w *world) {
	const (
		heartbeat = "POST /v1/drivers/d/location"
		request   = "POST /v1/trips"
		ends      = `"pickup":{"lat":1,"lng":2},"dropoff":{"lat":3,"lng":4}`
		ride      = `"rider_id":"r",` + ends
	)
	codes := map[int]string{400: "malformed_request", 404: "unknown_route", 405: "method_not_allowed", 413: "too_large", 422: "invalid_field"}
	for _, tc := range []struct {
		request, body string
		status        int
		detail        string
	}{
		{heartbeat, ``, 400, "body is required"},
		{heartbeat, `{"lat":1,`, 400, "not valid JSON"},
		{heartbeat, `lat=1&lng=2`, 400, "the body is not valid JSON"},
		{heartbeat, `{"lat":1,"lng":2} x`, 400, "not valid JSON"},
		{heartbeat, `{"lat":NaN,"lng":2}`, 400, "lat is not valid JSON"},
		{heartbeat, `[]`, 422, "the body must be an object"},
		{heartbeat, `{"lat":1}`, 422, "lng is required"},
		{heartbeat, `{"LAT":1,"lng":2}`, 422, "lat is required"},
		{heartbeat, `{"lat":null,"lng":2}`, 422, "lat is required"},
		{heartbeat, `{"lat":"1","lng":2}`, 422, "lat must be a number"},
		{heartbeat, `{"lat":0,"lng":0}`, 422, "lat and lng must not be exactly (0, 0)"},
		{heartbeat, `{"lat":1,"lng":2,"time":"noon"}`, 422, "time must be an RFC 3339 time"},
		{heartbeat, `{"pad":"` + strings.Repeat("x", 1<<20) + `"}`, 413, "too large"},

		{"POST /v1/drivers/a%2Fb/location", `{"lat":1,"lng":2}`, 422, "id must not contain '/'"},
		{"GET /v1/drivers/a%00", "", 422, `id must not contain '\x00'`},
		{"GET /v1/drivers/a%C2%85", "", 422, "id must not contain"},
		{"GET /v1/drivers/%FF", "", 422, "id must be valid UTF-8"},
		{"GET /v1/drivers/" + strings.Repeat("é", 65), "", 422, "id must be at most 128 bytes"},
		{"GET /v1/drivers/..", "", 404, "%2E"},
		{"POST /v1/drivers//location", "", 404, "empty part"},
		{"PUT /v1/drivers/d", `{}`, 422, "status is required"},
		{"PUT /v1/drivers/d", `{"status":"on_trip"}`, 422, "status must be one of available, offline"},

		{"POST /v1/locations", `{}`, 422, "locations is required"},
		{"POST /v1/locations", `{"locations":null}`, 422, "locations must be an array"},
		{"POST /v1/locations", `{"locations":{}}`, 422, "locations must be an array"},
		{"POST /v1/locations", `[]`, 422, "the body must be an object"},
		{"POST /v1/locations", `{"locations":[{"lat":}]}`, 400, "locations.0.lat is not valid JSON"},
		{"POST /v1/locations", `{"locations":[{}],"locations":[]}`, 400, "locations is given twice"},
		{"POST /v1/locations", `{"locations":[` + strings.Repeat("{},", 10_000) + "{}]}", 413, "locations must have at most 10000"},

		{"GET /v1/nearby?lng=2", "", 422, "lat is required"},
		{"GET /v1/nearby?lat=1&lng=", "", 422, "lng is required"},
		{"GET /v1/nearby?lat=NaN&lng=2", "", 422, "lat must be a number"},
		{"GET /v1/nearby?lat=1&lng=-Inf", "", 422, "lng must be at least -180"},
		{"GET /v1/nearby?lat=1,5&lng=2", "", 422, "lat must be a number"},
		{"GET /v1/nearby?lat=1&lng=2&radius_m=50001", "", 422, "radius_m must be at most 50000"},
		{"GET /v1/nearby?lat=1&lng=2&radius_m=nan", "", 422, "radius_m must be a number"},
		{"GET /v1/nearby?lat=1&lng=2&limit=0", "", 422, "limit must be at least 1"},
		{"GET /v1/nearby?lat=1&lng=2&limit=1001", "", 422, "limit must be at most 1000"},
		{"GET /v1/nearby?lat=1&lng=2&limit=1.5", "", 422, "limit must be a whole number"},
		{"GET /v1/nearby?lat=1&lng=2&requires=a,,b", "", 422, "requires[1]"},
		{"GET /v1/locate?lat=91&lng=2", "", 422, "lat must be at most 90"},
		{"GET /v1/locate?lat=1&lng=NaN", "", 422, "lng must be a number"},

		{request, `null`, 422, "the body must be an object"},
		{request, `{` + ride, 400, "not valid JSON"},
		{request, `{"rider_id":"r","rider_id":"s",` + ends + `}`, 400, "rider_id is given twice"},
		{request, "{\"rider_id\":\"\xff\"," + ends + `}`, 400, "rider_id is not valid JSON"},
		{request, `{` + ends + `}`, 422, "rider_id is required"},
		{request, `{"rider_id":null,` + ends + `}`, 422, "rider_id must be a string"},
		{request, `{"rider_id":"",` + ends + `}`, 422, "rider_id must have a length of at least 1"},
		{request, `{"rider_id":"a\nb",` + ends + `}`, 422, "rider_id must be 1 to 128 bytes of text without"},
		{request, `{"rider_id":"r","pickup":null,"dropoff":{"lat":3}}`, 422, "dropoff.lng is required; pickup must be an object"},
		{request, `{"rider_id":"r","pickup":{"lat":1e999,"lng":2},"dropoff":{"lat":3,"lng":4}}`, 422, "pickup.lat must be at most 90"},
		{request, `{"rider_id":"r","pickup":{"lat":1,"lng":2},"dropoff":{"lat":0,"lng":0}}`, 422, "dropoff must not be exactly (0, 0)"},
		{request, `{` + ride + `,"kind":"boat"}`, 422, "kind must be one of"},
		{request, `{` + ride + `,"seats":0}`, 422, "seats must be at least 1"},
		{request, `{` + ride + `,"seats":1.5}`, 422, "seats must be a whole number"},
		{request, `{` + ride + `,"requires":[null]}`, 422, "requires[0] must be a string"},
		{request, `{` + ride + `,"pickup_at":"tomorrow"}`, 422, "pickup_at must be an RFC 3339 time"},
		{request, `{` + ride + `,"pickup_at":"9999-12-31T23:59:59-12:00"}`, 422, "pickup_at"},
		{request, strings.Repeat("[", 100_000), 400, "nested more than 32"},

		{"POST /v1/trips/t/accept", `{}`, 422, "driver_id is required"},
		{"POST /v1/trips/t/cancel", `{}`, 422, "by is required"},
		{"POST /v1/trips/t/cancel", `{"by":"system"}`, 422, "by must be one of"},
		{"POST /v1/trips/t/cancel", `{"by":"driver"}`, 422, "driver_id is required"},
		{"GET /v1/trips/t?after_version=-1", "", 422, "after_version must be at least 0"},
		{"GET /v1/trips/t?after_version=1&wait_s=61", "", 422, "wait_s must be at most 60"},
		{"GET /v1/trips/t?after_version=1&wait_s=NaN", "", 422, "wait_s must be a number"},
		{"GET /v1/trips?status=done", "", 422, "status must be one of"},
		{"GET /v1/trips?rider_id=%zz", "", 400, "query"},
		{"GET /v1/trips?cursor=nonsense", "", 422, "cursor"},

		{"PATCH /v1/settings", `{"replace_after_s":315360000}`, 422, "replace_after_s must be from 1 to 31536000, not 315360000"},
		{"POST /v1/quotes", `{"distance_m":1e9}`, 422, "distance_m must be at most 100000000"},
		{"GET /v1/places?near=91,0", "", 422, "near must be a latitude and a longitude"},
		{"PATCH /v1/settings", `{"offer_timeout_s":0}`, 422, "offer_timeout_s must be from"},
		{"PATCH /v1/settings", `{"match_interval_ms":"fast"}`, 422, "match_interval_ms must be a whole number"},
		{"PATCH /v1/settings", `{"match_interval_ms":1e30}`, 422, "match_interval_ms is out of range"},
		{"POST /v1/cluster/init", `{"partitions":0}`, 422, "partitions must be at least 1"},

		{"GET /v1/nothing", "", 404, "/v1/nothing"},
		{"POST /v1/trips/t/fly", "{}", 404, "no route"},
		{"DELETE /v1/trips", "", 405, "GET or POST"},
	} {
		w.curl(tc.request, tc.body).wantProblem(w.T, tc.status, codes[tc.status], tc.detail)
	}
	w.curl(request, `{`+ride+`}`, "Idempotency-Key", strings.Repeat("k", 256)).wantProblem(w.T, 422, "invalid_field", "Idempotency-Key")
}
