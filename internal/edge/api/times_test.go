package api_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"
)

// spellings gives one instant as phones and databases write it.
func spellings(at time.Time) (texts []string) {
	for _, layout := range []string{"2006-01-02T15:04:05-0700", "2006-01-02 15:04:05Z", "2006-01-02t15:04:05.000z", "2006-01-02 15:04:05-07"} {
		texts = append(texts, at.UTC().Format(layout))
	}
	return append(texts, at.In(time.FixedZone("", -210*60)).Format("2006-01-02 15:04:05 -0700"))
}

// badTimes gives the cause for each.
var badTimes = map[string]string{
	"2026-01-02T15:04:05":       "has no time zone",
	"2026-01-02 15:04:05.250":   "has no time zone",
	"2026-02-30 15:04:05z":      "must be",
	"2026-01-02T15:04:05+2400":  "must be",
	"2026-01-02T15:04:05+01:60": "must be",
	"2026-01-02T15:04:05+1":     "must be",
}

func TestABodysTimeIsTakenInCommonSpellings(t *testing.T) {
	t.Parallel()
	w := devWorld(t)
	tomorrow := time.Now().Add(24 * time.Hour).UTC().Truncate(time.Second)
	book := func(rider int, at string) response {
		return w.curl("POST /v1/trips", fmt.Sprintf(`{"rider_id":"r%d",%s,"pickup_at":%q}`, rider, ends, at))
	}
	quote := func(at string) response {
		return w.curl("POST /v1/quotes", fmt.Sprintf(`{"trail":[{"lat":5,"lng":5,"time":%q},{"lat":5.001,"lng":5,"time":%q}]}`,
			tomorrow.Add(-10*time.Second).Format(time.RFC3339), at))
	}
	for i, text := range spellings(tomorrow) {
		book(i, text).want(t, 201, `"pickup_at":"`+tomorrow.Format(time.RFC3339))
		quote(text).want(t, 200, `"duration_s":10,`)
	}
	for text, cause := range badTimes {
		book(0, text).wantProblem(t, 422, "invalid_field", "pickup_at "+cause)
		quote(text).wantProblem(t, 422, "invalid_field", "trail[1].time "+cause)
	}
}

func TestAFixsTimeIsTakenInCommonSpellings(t *testing.T) {
	t.Parallel()
	w := devWorld(t)
	fix := func(driver, at string) string {
		return fmt.Sprintf(`{"driver_id":%q,"lat":5,"lng":5,"time":%q}`, driver, at)
	}
	batch := func(fix string) response { return w.curl("POST /v1/locations", `{"locations":[`+fix+`]}`) }
	at := time.Now().Add(-time.Second).UTC().Truncate(time.Second)
	for i, text := range spellings(at) {
		alone, batched, shown := fmt.Sprint("alone", i), fmt.Sprint("batched", i), `"time":"`+at.Format(time.RFC3339)
		w.curl("POST /v1/drivers/"+alone+"/location", fix(alone, text)).want(t, 200, shown)
		batch(fix(batched, text)).want(t, 200, `"accepted":1`)
		w.curl("GET /v1/drivers/"+batched, "").want(t, 200, shown)
		batch(fix(batched, text)+",7").want(t, 200, `"accepted":1`)
	}
	for text, cause := range badTimes {
		w.curl("POST /v1/drivers/ann/location", fix("ann", text)).wantProblem(t, 422, "invalid_field", "time "+cause)
		batch(fix("ann", text)).want(t, 200, `"accepted":0`, "time "+cause)
	}
}

func TestAQuerysTimeIsTakenInCommonSpellings(t *testing.T) {
	t.Parallel()
	w := devWorld(t)
	from := func(text string) response {
		return w.curl("GET /v1/ledger?account=platform&from="+url.QueryEscape(text), "")
	}
	for _, text := range append(spellings(time.Now()), "2026-03-01") {
		from(text).want(t, 200)
	}
	for text, cause := range badTimes {
		from(text).wantProblem(t, 422, "invalid_field", "from "+cause)
	}
}
