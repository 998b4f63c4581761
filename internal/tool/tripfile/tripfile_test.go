package tripfile

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
)

const (
	header = "pickup_time,pickup_lat,pickup_lng,dropoff_lat,dropoff_lng,note\n"
	places = ",40.5,-73.5,40.75,-73.25,x\n"
	clean  = header + "2016-03-14 13:00:30" + places + "2016-03-02 00:10:00" + places
)

var (
	pickup     = geo.Point{Lat: 40.5, Lng: -73.5}
	dropoff    = geo.Point{Lat: 40.75, Lng: -73.25}
	cleanTrips = []Trip{{2, 0, pickup, dropoff}, {1, 12*24*time.Hour + 12*time.Hour + 50*time.Minute + 30*time.Second, pickup, dropoff}}
)

func read(t *testing.T, text string, options Options) *File {
	t.Helper()
	file, err := Read(strings.NewReader(text), options)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return file
}

func expectClean(t *testing.T, text string, options Options) {
	t.Helper()
	if file := read(t, text, options); file.Rows != 2 || !slices.Equal(file.Trips, cleanTrips) {
		t.Errorf("read %+v from\n%s", file, text)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	writer.Close()
	return packed.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swap(",", "\t"))
	for name, text := range map[string]string{
		"clean":          clean,
		"gzip":           gzipped(clean),
		"BOM":            "\ufeff" + clean,
		"UTF-16":         utf16,
		"Latin-1":        swap(",x", ",caf\xe9"),
		"CRLF":           swap("\n", "\r\n"),
		"CR":             swap("\n", "\r"),
		"decimal commas": "sep=;\n" + swap(",", ";", ".", ","),
		"empty tab cell": swap("pickup_time", "id\tpickup_time", "2016", "\t2016", ",", "\t"),
		"titles":         "Trips from March, by start time\n\nExported,2016-04-01,,,,\n" + clean,
		"empty rows":     swap("\n", "\n\n  \n,,,,,\n"),
		"quotes":         `"` + strings.TrimSuffix(swap(",", `", "`, "\n", "\"\n\""), `"`),
		"odd texts":      strings.Replace(swap(",x", ",\"two\nlines\""), "\"two\nlines\"", `5" tall`, 1),
		"units":          swap("note\n", "note\nUTC,deg,deg,deg,deg,\n"),
		"code fence":     "```csv\n" + clean + "```\n",
		"minus signs":    swap("-73", "\u221273"),
	} {
		t.Run(name, func(t *testing.T) { expectClean(t, text, Options{}) })
	}
}

func TestSpellingsOfTime(t *testing.T) {
	for _, times := range [][2]string{
		{"2016-03-14T13:00:30Z", "2016-03-01T19:10:00-05:00"},
		{"2016-03-14 13:00:30 +00:00", "2016-03-02 00:10:00 UTC"},
		{"2016/03/14 13:00:30.000", "2016/3/2 0:10"},
		{"03/14/2016 01:00:30 PM", "03/02/2016 12:10:00 AM"},
		{"14/03/16 13:00:30", "2/3/16 0:10"},
		{"14.03.2016 13:00:30", "02.03.2016 00:10"},
		{"14-03-2016 1:00:30 pm", "02-03-2016 00:10"},
		{"14 Mar 2016 13:00:30", "02-Mar-2016 00:10"},
		{`"March 14, 2016 1:00:30 PM"`, `"Mar 2, 2016, 12:10 AM"`},
		{"14 March 2016 13:00:30", "2016-03-02 12:10:00.0 AM"},
		{"1457960430", "1456877400.0"},
		{"1457960430000", "1456877400000000"},
		{"20160314130030", "201603020010"},
		{"42443.5420139", "42431.0069444"},
	} {
		expectClean(t, header+times[0]+places+times[1]+places, Options{})
	}
}

func TestHeadersAreReadByMeaning(t *testing.T) {
	const rows = "\n2016-03-20 01:00,7,2016-03-14 13:00:30,40.5,-73.5,40.75,-73.25\n2016-03-21 01:00,7,2016-03-02 00:10,40.5,-73.5,40.75,-73.25\n"
	for _, names := range []string{
		"tpep_dropoff_datetime,VendorID,tpep_pickup_datetime,pickup_latitude,pickup_longitude,dropoff_latitude,dropoff_longitude",
		"LPEPDROPOFFDATETIME,VENDORID,LPEPPICKUPDATETIME,PICKUPLATITUDE,PICKUPLONGITUDE,DROPOFFLATITUDE,DROPOFFLONGITUDE",
		"stoptime,tripduration,starttime,start station latitude,start station longitude,end station latitude,end station longitude",
		"ended_at,start_station_id,started_at,start_lat,start_lng,end_lat,end_lng",
		"updated_at,trip_start_hour,trip_start_timestamp,OriginLat,OriginLong,DestLat,DestLong",
		"pickup_datetime,wait_time,request_datetime,from_lat,from_lon,to_lat,to_lon",
		"created_date,PULocationID,started_on,PULat,PULon,DOLat,DOLon",
		"Drop-off Time,Seats,Pick-up Time,Pick-up Lat.,Pick-up Long.,Drop Off Lat.,Drop Off Long.",
		"arrival,id,timestamp,lat,lng,destination_lat,destination_lng",
		"End,id,Start,starty,startx,end_y,end_x",
		"dropoff_ts,id,Date/Time,olat,olng,dlat,dlng",
	} {
		expectClean(t, names+rows, Options{})
	}
	const points = ",POINT (-73.5 40.5),POINT(-73.25 40.75)\n"
	for _, text := range []string{
		"Start Date,Start Time,End Time,Pickup Centroid Location,Dropoff Centroid Location\n14/03/2016,13:00:30,14:00" + points + "02/03/2016,0:10,1:00" + points,
		"date,pickup_time,origin,destination\n2016-03-14 00:00:00,1:00:30 PM" + points + "2016-03-02 00:00:00,12:10 AM" + points,
	} {
		expectClean(t, text, Options{})
	}
	expectClean(t, "Fahrten\nEnde,Nr,Beginn der Fahrt,a,b,c,c"+rows, Options{Columns: Columns{"beginn_der_fahrt", "A, B", "6,7"}})
}

func TestAFileWithNoHeaderLosesNoTrip(t *testing.T) {
	// The letters in a hash can spell a header's words.
	const rows = "07D3,5D2,2016-03-14 13:00:30,40.5,-73.5,40.75,-73.25\n1D4,9D9,2016-03-14 13:01:00,40.5,-73.5,40.75,-73.25\n" +
		"2D7,3D1,2016-03-14 13:02:00,40.5,-73.5,40.75,-73.25\n"
	for name, text := range map[string]string{
		"plain":          rows,
		"a title":        "Trips in March,,,,,,\n\n" + rows,
		"decimal commas": strings.NewReplacer(",", ";", ".", ",").Replace(rows),
		"empty ends":     strings.ReplaceAll(rows, "\n", ",,\r\n"),
	} {
		file := read(t, text, Options{Columns: Columns{"3", "4,5", "6,7"}})
		if want := (Trip{3, 90 * time.Second, pickup, dropoff}); file.Rows != 3 || len(file.Trips) != 3 || file.Trips[2] != want {
			t.Errorf("%s: got %+v", name, file)
		}
		if _, err := Read(strings.NewReader(text), Options{}); err == nil || !strings.Contains(err.Error(), "the header is missing") {
			t.Errorf("%s: with no flags, got %v", name, err)
		}
	}
	flawed := strings.Replace(rows, "2016-03-14 13:00:30", "", 1) + "4D4,8D8,2016-03-14 13:0"
	if file := read(t, flawed, Options{Columns: Columns{"3", "4,5", "6,7"}}); file.Rows != 4 || len(file.Trips) != 2 {
		t.Errorf("with a bad first and last row, got %+v", file)
	}
	expectClean(t, "Bounds,40.1,-74.2\n"+clean, Options{})
	expectClean(t, strings.Replace(clean, header, "a,b,c,d,e,2016\n", 1), Options{Columns: Columns{"1", "2,3", "4,5"}})
}

func TestRefusalsNameTheCauseAndTheFix(t *testing.T) {
	ambiguous := header + "01/02/2016 10:00" + places + "01/03/2016 10:00" + places
	for _, c := range []struct {
		text    string
		options Options
		want    []string
	}{
		{text: "", want: []string{"empty"}},
		{text: header, want: []string{"no rows"}},
		{text: "PK\x03\x04", want: []string{"save it as CSV"}},
		{text: gzipped(clean)[:40], want: []string{"incomplete"}},
		{text: strings.Replace(clean, ",x", `,"x`, 1), want: []string{"line 2", "quote"}},
		{text: strings.Replace(clean, "pickup_time", "dropoff_time", 1), want: []string{"--time-column", `"dropoff_time", "pickup_lat"`}},
		{text: header + "2016-03-14" + places, want: []string{"--time-column"}},
		{text: strings.Replace(clean, "dropoff_lng", "fare", 1), want: []string{"--dropoff-columns", `"fare"`}},
		{text: strings.Replace(clean, "note", "start_lat", 1), want: []string{`"pickup_lat" or "start_lat"`, "--pickup-columns"}},
		{text: strings.ReplaceAll(clean, "40.5", "0"), want: []string{"no usable row", "2 with a zero coordinate"}},
		{text: ambiguous, want: []string{"line 2", "01/02/2016", "--date-order"}},
		{text: header + "13/02/2016 10:00" + places + "02/13/2016 10:00" + places, want: []string{"line 2", "line 3", "--date-order"}},
		{clean, Options{DateOrder: "ymd"}, []string{"--date-order", "ymd"}},
		{clean, Options{Columns: Columns{Time: "zeit"}}, []string{`no column "zeit"`}},
		{clean, Options{Columns: Columns{Pickup: "pickup_lng,pickup_lat"}}, []string{"longitude first"}},
	} {
		_, err := Read(strings.NewReader(c.text), c.options)
		for _, want := range c.want {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q, for\n%s", err, want, c.text)
			}
		}
	}
}

func TestOrderOfDayAndMonth(t *testing.T) {
	const day = 24 * time.Hour
	ambiguous := header + "01/02/2016 10:00" + places + "01/03/2016 10:00" + places
	for name, c := range map[string]struct {
		text    string
		options Options
		gap     time.Duration
	}{
		"given day first":        {ambiguous, Options{DateOrder: DayFirst}, 29 * day},
		"given month first":      {ambiguous, Options{DateOrder: MonthFirst}, day},
		"settled past the limit": {ambiguous + "13/03/2016 10:00" + places, Options{Limit: 2}, 29 * day},
		"one day needs no order": {header + "01/02/2016 10:00" + places + "1/2/2016 11:00" + places, Options{}, time.Hour},
	} {
		if file := read(t, c.text, c.options); file.Rows != 2 || file.Trips[1].At != c.gap {
			t.Errorf("%s: got %+v, want a gap of %v", name, file, c.gap)
		}
	}
}

func TestSkippedRowsAreCountedByReason(t *testing.T) {
	const at = "2016-03-02 00:10:00"
	text := header + at + places + "\nsoon" + places + places +
		at + ",0,-73.5,40.75,-73.25,x\n" + at + ",40.5,-73.5,40.75,0.0,x\n" + at + ",91,-73.5,40.75,-73.25,x\n" +
		at + ",NaN,-73.5,40.75,-73.25,x\n" + at + ",40.5,,40.75,-73.25,x\n" + at + ",1" + places +
		at + ",40.5,-73.5,40.75,-73.25\n" + at + ",40.5,-73.5,40.75,-73.2"
	file := read(t, text, Options{})
	want := []Skip{
		{"an unreadable time", 1, 2, "soon"}, {"no time", 1, 3, ""}, {"a zero coordinate", 2, 4, ""},
		{"a coordinate out of range", 1, 6, "91"}, {"a coordinate that is not a number", 1, 7, "NaN"},
		{"a missing coordinate", 1, 8, ""}, {"more cells than the header", 1, 9, ""}, {"its end cut off", 1, 11, ""},
	}
	if file.Rows != 11 || file.Skipped() != 9 || !reflect.DeepEqual(file.Skips, want) || file.Trips[1].Row != 10 {
		t.Errorf("got %+v", file)
	}
	if file := read(t, text, Options{Limit: 3}); file.Rows != 3 || len(file.Trips) != 1 {
		t.Errorf("the limit counts data rows, but got %+v", file)
	}
}

func TestFleetStartsAtDropoffsInTimeOrder(t *testing.T) {
	file := read(t, header+"11:00,1,1,2,2,x\n10:00,1,1,3,3,x\n", Options{})
	if got, want := file.Starts(3), []geo.Point{{Lat: 3, Lng: 3}, {Lat: 2, Lng: 2}, {Lat: 3, Lng: 3}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPublishedFiles(t *testing.T) {
	for name, want := range map[string]struct {
		time          string
		rows, skipped int
	}{
		"nyc_yellow_2016-03-10.csv": {"tpep_pickup_datetime", 15_242, 120},
		"nyc_yellow_2015-01-15.csv": {"tpep_pickup_datetime", 9_999, 0},
		"nyc_green_2016-01.csv":     {"lpepPickupDatetime", 5_000, 7},
		"nyc_yellow_2009-01.csv":    {"Trip_Pickup_DateTime", 1_000, 15},
		"chicago_taxi.csv.gz":       {"trip_start_timestamp", 15_002, 483},
	} {
		file := testkit.Must(Load(testkit.RealData(t, "trips/"+name), Options{}))(t)
		if file.Columns.Time != want.time || file.Rows != want.rows || file.Skipped() != want.skipped {
			t.Errorf("%s: %+v, %d rows, skipped %v; want %+v", name, file.Columns, file.Rows, file.Skips, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add(header + "Mar 2, 2016 1:00 PM" + places)
	f.Fuzz(func(t *testing.T, text string) {
		var file *File
		testkit.BoundedAllocation(t, len(text), func() { file, _ = Read(strings.NewReader(text), Options{}) })
		if file == nil {
			return
		}
		counted := len(file.Trips)
		for _, skip := range file.Skips {
			counted += skip.Rows
		}
		if counted != file.Rows || file.Trips[0].At != 0 {
			t.Errorf("rows are unaccounted for: %+v", file)
		}
	})
}
