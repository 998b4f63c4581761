package load

import (
	"fmt"
	"math"
	"time"

	"github.com/goccy/go-json"
	"github.com/valyala/fasthttp"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
)

// A workload makes one connection's requests and reads their replies.
type workload interface {
	// prepare makes the n-th request of the run, and returns its path.
	prepare(request *fasthttp.Request, n int, at time.Duration) (path []byte)
	// read counts what a successful reply holds.
	read(body []byte, into *Stats) error
}

// exchange is the task of sending a workload's requests.
func exchange(work workload) task {
	return func(c *connection, n int, at time.Duration, into *Stats) error {
		body, err := c.send(n, work.prepare(&c.request, n, at), into)
		if err != nil {
			return err
		}
		return work.read(body, into)
	}
}

// Every field of these has a fixed width, so a body is built once and then
// overwritten in place. JSON allows the spaces that pad a number.
const (
	idDigits     = "00000000"
	degreesField = "-000.000000"
	fixTemplate  = `"lat":` + degreesField + `,"lng":` + degreesField + `}`
	entryStart   = `{"driver_id":"bench-`
	entry        = entryStart + idDigits + `",` + fixTemplate + `,`
	batchStart   = `{"locations":[`
	driverPath   = "/v1/drivers/bench-"
)

// batches sends the fleet's positions in turn, a batch at a time.
type batches struct {
	fleet         Fleet
	drivers, size int
	body, path    []byte
}

func newBatches(fleet Fleet, drivers, size int) *batches {
	body := append(make([]byte, 0, len(batchStart)+size*len(entry)+1), batchStart...)
	for range size {
		body = append(body, entry...)
	}
	return &batches{fleet, drivers, size, append(body[:len(body)-1], "]}"...), []byte("/v1/locations")}
}

func (b *batches) prepare(request *fasthttp.Request, n int, at time.Duration) []byte {
	for i := range b.size {
		driver := (n*b.size + i) % b.drivers
		field := b.body[len(batchStart)+i*len(entry)+len(entryStart):]
		putDigits(field[:len(idDigits)], driver)
		putFix(field[len(idDigits)+len(`",`):], b.fleet.Position(driver, at))
	}
	post(request, b.body)
	return b.path
}

func (b *batches) read(body []byte, into *Stats) error {
	var reply struct {
		Accepted int `json:"accepted"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return fmt.Errorf("the reply is not Hailring's JSON: %w", err)
	}
	into.Count += reply.Accepted
	if reply.Accepted != b.size {
		return fmt.Errorf("%d of %d positions were rejected: %.200q", b.size-reply.Accepted, b.size, body)
	}
	return nil
}

// singles sends the fleet's positions in turn, one to a request.
type singles struct {
	fleet      Fleet
	drivers    int
	body, path []byte
}

func newSingles(fleet Fleet, drivers int) *singles {
	return &singles{fleet, drivers, []byte("{" + fixTemplate), []byte(driverPath + idDigits + "/location")}
}

func (s *singles) prepare(request *fasthttp.Request, n int, at time.Duration) []byte {
	putDigits(s.path[len(driverPath):][:len(idDigits)], n%s.drivers)
	putFix(s.body[1:], s.fleet.Position(n%s.drivers, at))
	post(request, s.body)
	return s.path
}

func (s *singles) read(_ []byte, into *Stats) error {
	into.Count++
	return nil
}

// direct is exchange as the Go client does it, learning the drivers' homes.
func (s *singles) direct(homes *client.Homes) task {
	return func(c *connection, n int, at time.Duration, into *Stats) error {
		path := s.prepare(&c.request, n, at)
		id := string(path[len("/v1/drivers/") : len(path)-len("/location")])
		if home := homes.Guess(id); home >= 0 {
			n = home
		}
		body, err := c.send(n, path, into)
		if err != nil {
			return err
		}
		homes.Learn(id, c.node, len(c.urls), string(c.response.Header.Peek(client.ForwardedHeader)))
		return s.read(body, into)
	}
}

// queries asks for the drivers near points all over the cities.
type queries struct {
	fleet   Fleet
	radiusM float64
	limit   int
	path    []byte
}

func (q *queries) prepare(_ *fasthttp.Request, n int, _ time.Duration) []byte {
	at, _ := q.fleet.Rider(n)
	q.path = fmt.Appendf(q.path[:0], "/v1/nearby?lat=%.6f&lng=%.6f&radius_m=%g&limit=%d", at.Lat, at.Lng, q.radiusM, q.limit)
	return q.path
}

func (q *queries) read(body []byte, into *Stats) error {
	var reply struct {
		Drivers []struct{} `json:"drivers"`
		Partial bool       `json:"partial"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return fmt.Errorf("the reply is not Hailring's JSON: %w", err)
	}
	into.Count++
	into.Found += len(reply.Drivers)
	if reply.Partial {
		into.Partial++
	}
	return nil
}

func post(request *fasthttp.Request, body []byte) {
	request.Header.SetMethod(fasthttp.MethodPost)
	request.Header.SetContentType("application/json")
	request.SetBodyRaw(body)
}

// FixBody is a heartbeat's, as every workload writes it.
func FixBody(at geo.Point) []byte {
	body := []byte("{" + fixTemplate)
	putFix(body[1:], at)
	return body
}

// putFix overwrites a fixTemplate.
func putFix(fix []byte, at geo.Point) {
	const lat = len(`"lat":`)
	const lng = lat + len(degreesField+`,"lng":`)
	putDegrees(fix[lat:lat+len(degreesField)], at.Lat)
	putDegrees(fix[lng:lng+len(degreesField)], at.Lng)
}

// putDegrees overwrites a degreesField.
func putDegrees(field []byte, degrees float64) {
	micro := int(math.Abs(degrees)*1e6 + 0.5)
	putDigits(field[:4], micro/1e6)
	putDigits(field[5:], micro%1e6)
	pad := 0
	for ; pad < 3 && field[pad] == '0'; pad++ {
		field[pad] = ' '
	}
	if degrees < 0 {
		field[pad-1] = '-'
	}
}

func putDigits(field []byte, number int) {
	for i, rest := len(field)-1, uint32(number); i >= 0; i, rest = i-1, rest/10 {
		field[i] = '0' + byte(rest%10)
	}
}
