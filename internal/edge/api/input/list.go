package input

import (
	"encoding/base64"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/trips"
)

// QueryTags reads tags that are separated by commas.
func QueryTags(field, text string) ([]string, *problem.Problem) {
	if text == "" {
		return nil, nil
	}
	tags := strings.SplitN(text, ",", trips.MaxTags+1)
	return tags, CheckTags(field, tags)
}

// Cursor leads to the page after an id, and needs no escaping in a query. With no id it is null.
func Cursor(id string) client.Optional {
	return client.Optional(base64.RawURLEncoding.EncodeToString([]byte(id)))
}

// CursorID is the id that a Cursor was made from.
func CursorID(cursor string) (string, *problem.Problem) {
	id, err := base64.RawURLEncoding.DecodeString(cursor)
	if cursor != "" && (err != nil || CheckID("cursor", string(id)) != nil) {
		return "", problem.Invalid("cursor", "must be one that an earlier page returned")
	}
	return string(id), nil
}
