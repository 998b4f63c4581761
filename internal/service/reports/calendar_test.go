package reports

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/hailring/hailring/internal/test/testkit"
)

func TestDaysAndHoursFollowTheZone(t *testing.T) {
	for _, c := range []struct {
		zone, date, startsUTC string
		length                time.Duration
		hours                 int
	}{
		{"UTC", "2026-03-08", "03-08 00:00", 24 * time.Hour, 24},
		{"America/New_York", "2026-03-08", "03-08 05:00", 23 * time.Hour, 23},
		{"America/New_York", "2026-11-01", "11-01 04:00", 25 * time.Hour, 25},
		{"Asia/Kolkata", "2026-03-08", "03-07 18:30", 24 * time.Hour, 24},
		{"Asia/Kathmandu", "2026-03-08", "03-07 18:15", 24 * time.Hour, 24},
		{"Pacific/Chatham", "2026-04-05", "04-04 10:15", 25 * time.Hour, 26}, // 03:45 becomes 02:45
		{"Pacific/Kiritimati", "2026-03-08", "03-07 10:00", 24 * time.Hour, 24},
		{"Pacific/Pago_Pago", "2026-03-08", "03-08 11:00", 24 * time.Hour, 24},
		{"Australia/Lord_Howe", "2026-04-05", "04-04 13:00", 24*time.Hour + 30*time.Minute, 25},
		{"America/Havana", "2026-03-08", "03-08 05:00", 23 * time.Hour, 23},   // no midnight
		{"America/Havana", "2026-11-01", "11-01 04:00", 25 * time.Hour, 25},   // two midnights
		{"America/Santiago", "2026-04-04", "04-04 03:00", 25 * time.Hour, 25}, // midnight becomes 23:00
		{"Europe/Lisbon", "2040-12-31", "12-31 00:00", 24 * time.Hour, 24},
	} {
		zone, date := testkit.Must(time.LoadLocation(c.zone))(t), testkit.Must(time.Parse(time.DateOnly, c.date))(t)
		from, to := StartOfDay(date, zone), StartOfDay(date.AddDate(0, 0, 1), zone)
		starts, hours := from.UTC().Format("01-02 15:04"), len(Hour.edges(from, to))-1
		if starts != c.startsUTC || to.Sub(from) != c.length || hours != c.hours {
			t.Errorf("%s in %s starts at %s, and lasts %v in %d hours", c.date, c.zone, starts, to.Sub(from), hours)
		}
		before, after := from.Add(-time.Millisecond), to.Add(time.Millisecond)
		if got := Day.edges(before, after); !slices.Equal(got, []int64{before.UnixMilli(), from.UnixMilli(), to.UnixMilli(), after.UnixMilli()}) {
			t.Errorf("the days round %s in %s have the edges %v", c.date, c.zone, got)
		}
	}
}
