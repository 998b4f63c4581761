package tripfile

import (
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/test/testkit"
)

const endColumns = ",from_lat,from_lng,to_lat,to_lng,note\n"

func inNewYork(t *testing.T) Options {
	return Options{History: &History{Zone: testkit.Must(time.LoadLocation("America/New_York"))(t)}}
}

// The ride is on the evening after New York's clocks went forward, and passes midnight.
func TestHistoryTimes(t *testing.T) {
	pickedUp := time.Date(2016, 3, 14, 3, 50, 0, 0, time.UTC)
	for columns, cells := range map[string]string{
		"tpep_pickup_datetime,tpep_dropoff_datetime": "2016-03-13 23:50:00,2016-03-14 00:05:00",
		"lpepDropoffDatetime,lpepPickupDatetime":     "3/14/2016 12:05:00 AM,3/13/2016 11:50:00 PM",
		"created_at,started_at,ended_at":             "2016-03-14T03:40:00Z,2016-03-14T03:50:00Z,2016-03-14T04:05:00.000Z",
		"requested_at,pickup_at,completed_at":        "2016-03-13T23:40:00,2016-03-13T23:50:00,2016-03-14T00:05",
		"start_time,end_time":                        "2016-03-14 04:50:00 +01:00,2016-03-14 04:05:00 UTC",
		"begin,finish":                               "1457927400,1457928300000",
		"pickup_time,dropoff_time":                   "42442.99305556,20160314000500",
		"Start Date,Start Time,End Date,End Time":    "13.03.2016,23:50,14.03.2016,00:05",
		"date,pickup_time,dropoff_time":              "13 March 2016,23:50,0:05",
	} {
		rides := read(t, columns+endColumns+cells+places, inNewYork(t)).Rides
		if len(rides) != 1 || !rides[0].PickedUp.Equal(pickedUp) || rides[0].DroppedOff.Sub(pickedUp) != 15*time.Minute || rides[0].Dropoff != dropoff {
			t.Errorf("%s: read %+v", columns, rides)
		}
	}
}

func TestHistorySkipsAndRefusals(t *testing.T) {
	text := "start,end" + endColumns
	for _, end := range []string{"2016-03-13 10:10:00", "", "soon", "2016-03-13 10:00:00"} {
		text += "2016-03-13 10:00:00," + end + places
	}
	if file := read(t, text, inNewYork(t)); len(file.Rides) != 1 || file.Skipped() != 3 || len(file.Skips) != 3 || file.DropoffTime != "end" {
		t.Errorf("read %+v", file)
	}
	for text, want := range map[string]string{
		clean: "cannot find the drop-off time: use --dropoff-time-column",
		"start,end" + endColumns + "10:00,10:10" + places:                       "has no date",
		"start,end" + endColumns + "01/02/2024 10:00,01/02/2024 10:10" + places: "--date-order",
	} {
		if _, err := Read(strings.NewReader(text), inNewYork(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
