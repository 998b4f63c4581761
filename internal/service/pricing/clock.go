package pricing

import (
	"cmp"
	"fmt"
	"sync"
	"time"
	_ "time/tzdata" // a container may have no zone files
	"unicode"

	"github.com/hailring/hailring/dispatch/fare"
)

// locations holds a *time.Location by name, since loading one reads a file.
var locations sync.Map

// Location loads an IANA time zone.
func Location(name string) (*time.Location, error) {
	if known, ok := locations.Load(name); ok {
		return known.(*time.Location), nil
	}
	// Local, localtime, posix/... and the like load, but not alike on every node.
	if name == "" || name == "Local" || !unicode.IsUpper(rune(name[0])) {
		return nil, fmt.Errorf("unknown time zone %s", name)
	}
	location, err := time.LoadLocation(name)
	if err == nil {
		locations.Store(name, location)
	}
	return location, err
}

// Clock puts instants, in Unix milliseconds, in a schedule's zone. Only a proposer may
// call it: replicas can have different zone rules, so commands carry the result.
func Clock(schedule fare.Schedule) (func(ms int64) time.Time, error) {
	location, err := Location(cmp.Or(schedule.TimeZone, "UTC"))
	return func(ms int64) time.Time { return time.UnixMilli(ms).In(location) }, err
}

// Retimed gives terms for another start.
func Retimed(terms *fare.Terms, start time.Time) (*fare.Terms, error) {
	local, err := Clock(terms.Schedule)
	if err != nil {
		return nil, err
	}
	return terms.At(local(start.UnixMilli())), nil
}
