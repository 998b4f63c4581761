package pricing

import (
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestPeriodsFollowTheWallClockThroughDaylightSaving(t *testing.T) {
	const night, late = 3 * fare.One / 2, 2 * fare.One
	schedule := fare.Schedule{TimeZone: "America/New_York", Periods: []fare.Period{
		{From: 90, To: 150, Factor: late}, {From: 22 * 60, To: 6 * 60, Factor: night},
	}}
	for instant, want := range map[string]fare.Ratio{
		"2026-01-16T02:59:59Z": fare.One, // 21:59:59
		"2026-01-16T03:00:00Z": night,
		"2026-01-16T05:00:00Z": night,    // midnight
		"2026-01-16T11:00:00Z": fare.One, // 06:00
		"2026-07-16T02:00:00Z": night,    // 22:00 in summer
		"2026-03-08T06:59:00Z": late,     // 01:59, before the clocks go forward
		"2026-03-08T07:00:00Z": night,    // 03:00
		"2026-03-08T10:00:00Z": fare.One, // 06:00
		"2026-11-01T05:45:00Z": late,     // 01:45
		"2026-11-01T06:15:00Z": night,    // 01:15, after they go back
		"2026-11-01T06:45:00Z": late,     // 01:45 again
		"2026-11-01T10:59:00Z": night,    // 05:59
	} {
		at := testkit.Must(time.Parse(time.RFC3339, instant))(t)
		local := testkit.Must(Clock(schedule))(t)
		if got := schedule.FactorAt(local(at.UnixMilli())); got != want {
			t.Errorf("%s: got %d, want %d", instant, got, want)
		}
	}
}

func TestZonesThatDependOnTheMachineAreRefused(t *testing.T) {
	for _, name := range []string{"", "Local", "localtime", "posix/UTC", "Mars/Olympus"} {
		if _, err := Location(name); err == nil {
			t.Errorf("%q was taken", name)
		}
	}
}
