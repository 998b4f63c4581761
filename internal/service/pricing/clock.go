package pricing

import (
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

// Factors gives a schedule's factor at any instant, in Unix milliseconds. Only a proposer
// may call it: replicas can have different zone rules, so commands carry the result.
func Factors(schedule fare.Schedule) (func(ms int64) fare.Ratio, error) {
	if len(schedule.Periods) == 0 {
		return func(int64) fare.Ratio { return fare.One }, nil
	}
	location, err := Location(schedule.TimeZone)
	return func(ms int64) fare.Ratio { return schedule.FactorAt(time.UnixMilli(ms).In(location)) }, err
}
