package fixjson

import (
	"strconv"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/positions"
)

// Nearly every fix is plain: only known fields, each once, none null, no escapes,
// nothing wrong. Reading those here costs a third of what the JSON library takes.
// Any other body goes to the library, which also words every refusal. A fuzz test
// checks that the two agree.

// plainReader consumes JSON. Once a method gives false, the rest means nothing.
type plainReader struct{ rest string }

func readPlainFix(driverID string, body []byte) (positions.Fix, bool) {
	in, e := plainReader{string(body)}, entry{}
	if !in.entry(&e) || !in.atEnd() {
		return positions.Fix{}, false
	}
	fix, refusal := e.rawFix.checked(driverID)
	return fix, refusal == nil
}

// readPlainBatch gives fixes whose ids are parts of one string.
func readPlainBatch(body []byte) ([]positions.Fix, bool) {
	in := plainReader{string(body)}
	if !in.take('{') {
		return nil, false
	}
	if name, ok := in.text(); !ok || name != "locations" || !in.take(':') || !in.take('[') {
		return nil, false
	}
	fixes := make([]positions.Fix, 0, min(strings.Count(in.rest, "{"), client.MaxBatch))
	for more := true; more; more = in.take(',') {
		var e entry
		if len(fixes) == client.MaxBatch || !in.entry(&e) {
			return nil, false
		}
		fix, refusal := e.checked()
		if refusal != nil {
			return nil, false
		}
		fixes = append(fixes, fix)
	}
	return fixes, in.take(']') && in.take('}') && in.atEnd()
}

func (in *plainReader) entry(e *entry) bool {
	if !in.take('{') {
		return false
	}
	for more := true; more; more = in.take(',') {
		if name, ok := in.text(); !ok || !in.take(':') || !in.field(name, e) {
			return false
		}
	}
	return in.take('}')
}

func (in *plainReader) field(name string, e *entry) (ok bool) {
	switch name {
	case "driver_id":
		first := e.DriverID == ""
		e.DriverID, ok = in.text()
		return ok && first && e.DriverID != ""
	case "lat":
		return in.number(&e.Lat)
	case "lng":
		return in.number(&e.Lng)
	case "time":
		return e.Time.IsZero() && in.time(&e.Time) && !e.Time.IsZero()
	case "heading":
		return in.number(&e.Heading)
	case "speed_mps":
		return in.number(&e.SpeedMps)
	case "accuracy_m":
		return in.number(&e.AccuracyM)
	}
	return false
}

func (in *plainReader) skipSpace() {
	for in.rest != "" && in.rest[0] <= ' ' && strings.IndexByte(" \n\r\t", in.rest[0]) >= 0 {
		in.rest = in.rest[1:]
	}
}

func (in *plainReader) atEnd() bool {
	in.skipSpace()
	return in.rest == ""
}

// take consumes a delimiter if it comes next.
func (in *plainReader) take(delimiter byte) bool {
	if in.rest == "" || in.rest[0] != delimiter {
		if in.skipSpace(); in.rest == "" || in.rest[0] != delimiter {
			return false
		}
	}
	in.rest = in.rest[1:]
	return true
}

// text reads a string of ASCII with no escape.
func (in *plainReader) text() (string, bool) {
	if !in.take('"') {
		return "", false
	}
	rest := in.rest
	for i := range len(rest) {
		switch b := rest[i]; {
		case b == '"':
			in.rest = rest[i+1:]
			return rest[:i], true
		case b < ' ' || b > '~' || b == '\\':
			return "", false
		}
	}
	return "", false
}

// exactDigits is how many digits always fit a float64. Dividing such a whole number by a
// power of ten rounds once, and so gives what strconv would.
const exactDigits = 15

var powersOfTen = [exactDigits]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// number reads one that has no exponent.
func (in *plainReader) number(into *number) bool {
	in.skipSpace()
	text, negative := strings.CutPrefix(in.rest, "-")
	digits, whole := addDigits(0, text)
	if into.given || whole == 0 || whole > 1 && text[0] == '0' {
		return false
	}
	size, decimals := whole, 0
	if strings.HasPrefix(text[whole:], ".") {
		if digits, decimals = addDigits(digits, text[whole+1:]); decimals == 0 {
			return false
		}
		size += 1 + decimals
	}
	if whole+decimals <= exactDigits {
		into.value = float64(digits) / powersOfTen[decimals]
	} else {
		into.value, _ = strconv.ParseFloat(text[:size], 64) // too large gives infinity, which checked refuses
	}
	if negative {
		into.value = -into.value
	}
	into.given, in.rest = true, text[size:]
	return true
}

// addDigits continues a number with the digits that begin text, and counts them.
func addDigits(number int64, text string) (longer int64, count int) {
	for ; count < len(text) && text[count]-'0' <= 9; count++ {
		number = number*10 + int64(text[count]-'0')
	}
	return number, count
}

// time leaves out what time.Parse lets pass and RFC 3339 does not.
func (in *plainReader) time(into *time.Time) bool {
	text, ok := in.text()
	if !ok || len(text) < len("2006-01-02T15:04:05Z") || text[13] != ':' || text[19] == ',' {
		return false
	}
	if zone := text[len(text)-len("07:00"):]; zone[4] != 'Z' && (zone[:2] > "23" || zone[3:] > "59") {
		return false
	}
	var err error
	*into, err = time.Parse(time.RFC3339, text)
	return err == nil
}
