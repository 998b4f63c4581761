package client

import (
	"iter"
	"net/url"
	"strconv"
	"time"
)

// pageQuery asks for the page at a cursor. A size of 0 is the server's default.
func pageQuery(cursor string, size int) url.Values {
	query := url.Values{}
	setIfGiven(query, "cursor", cursor)
	if size != 0 {
		query.Set("limit", strconv.Itoa(size))
	}
	return query
}

// allPages yields the items of each page in turn. An error is the last thing it yields.
func allPages[T any](read func(cursor string) (items []T, next Optional, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			items, next, err := read(cursor)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = string(next); cursor == "" {
				return
			}
		}
	}
}

func setPeriod(query url.Values, from, to time.Time) {
	for name, t := range map[string]time.Time{"from": from, "to": to} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339Nano))
		}
	}
}
