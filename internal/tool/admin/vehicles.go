package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

// maxBadRows is how many a refusal names.
const maxBadRows = 20

// vehicleHeaders has the names that each field goes by, in lower case and without headerNoise.
var vehicleHeaders = map[string][]string{
	"id":     {"id", "callsign", "fleetnumber", "fleetno"},
	"seats":  {"seats", "seat", "passengers", "capacity", "passengerseats", "numberofseats"},
	"tags":   {"tags", "tag", "features"},
	"plate":  {"plate", "numberplate", "licenceplate", "licenseplate", "platenumber", "registration", "registrationnumber", "reg", "regno"},
	"make":   {"make", "brand", "manufacturer"},
	"model":  {"model"},
	"colour": {"colour", "color"},
}

var (
	headerNoise = regexp.MustCompile(`^\W*(vehicle|car)|\(.*\)|[^\pL\pN]`)
	totalLabel  = regexp.MustCompile(`(?i)^(grand |sub)?(totals?|sum):?$`)
	// rounded is what a spreadsheet leaves of a long number, or of a plate such as 12E345.
	rounded = regexp.MustCompile(`^\d([.,]\d+)?E\+\d+$`)
)

func fieldOf(header string) string {
	word := headerNoise.ReplaceAllString(strings.ToLower(header), "")
	for field, names := range vehicleHeaders {
		if slices.Contains(names, word) {
			return field
		}
	}
	return ""
}

// VehicleFile is what a CSV file of vehicles holds.
type VehicleFile struct {
	Vehicles []client.ImportedVehicle `json:"vehicles"`
	// Notes say what was left out of the file, or is not in it.
	Notes []string `json:"-"`
}

// ReadVehicles gives every vehicle of a CSV file, or an error that names the bad rows.
func ReadVehicles(input io.Reader) (file VehicleFile, _ error) {
	sheet, err := tripfile.ReadSheet(input, func(name string) bool { return fieldOf(name) != "" }, client.MaxImport)
	if err != nil {
		return file, err
	}
	columns := map[string]int{}
	for i, name := range sheet.Header {
		field := fieldOf(name)
		if first, taken := columns[field]; taken {
			return file, fmt.Errorf("the columns %q and %q both give the %s: remove or rename one", sheet.Header[first], name, field)
		} else if field != "" {
			columns[field] = i
		} else if name != "" {
			file.Notes = append(file.Notes, fmt.Sprintf("the column %q is ignored", name))
		}
	}
	for _, field := range slices.Sorted(maps.Keys(vehicleHeaders)) {
		switch _, found := columns[field]; {
		case found:
		case field != "id" && field != "seats":
			file.Notes = append(file.Notes, fmt.Sprintf("no column is named %s, so these vehicles will have none", field))
		default:
			return file, fmt.Errorf("no column is named %s: the header needs id and seats, and may have tags, plate, make, model and colour; it has %.200q",
				field, strings.Join(sheet.Header, ", "))
		}
	}

	var bad []error
	lines := map[string]int{}
	for _, row := range sheet.Rows {
		v, err := readVehicle(row.Cells, columns)
		if totalLabel.MatchString(v.ID) && v.Plate == "" {
			file.Notes = append(file.Notes, fmt.Sprintf("line %d is a total, and is ignored", row.Line))
			continue
		}
		if first := lines[v.ID]; err == nil && first != 0 {
			err = fmt.Errorf("the id %q is on line %d too", v.ID, first)
		}
		if err != nil {
			bad = append(bad, fmt.Errorf("line %d: %w", row.Line, err))
		}
		file.Vehicles, lines[v.ID] = append(file.Vehicles, v), cmp.Or(lines[v.ID], row.Line)
	}
	if more := len(bad) - maxBadRows; more > 0 {
		bad = append(bad[:maxBadRows], fmt.Errorf("and %d more bad rows", more))
	}
	return file, errors.Join(bad...)
}

func readVehicle(cells []string, columns map[string]int) (v client.ImportedVehicle, _ error) {
	var seats, tags string
	for field, into := range map[string]*string{"id": &v.ID, "seats": &seats, "tags": &tags, "plate": &v.Plate, "make": &v.Make, "model": &v.Model, "colour": &v.Colour} {
		if i, found := columns[field]; found {
			*into = strings.ReplaceAll(cells[i], "\u00a0", " ") // as copied from a web page
		}
	}
	number, notNumber := strconv.ParseFloat(strings.Replace(seats, ",", ".", 1), 64)
	switch {
	case !utf8.ValidString(v.ID + tags + v.Plate + v.Make + v.Model + v.Colour):
		return v, errors.New(`the text is not UTF-8: save the file as "CSV UTF-8"`)
	case v.ID == "":
		return v, errors.New("the id is empty")
	case rounded.MatchString(v.ID) || rounded.MatchString(v.Plate):
		return v, fmt.Errorf("a spreadsheet has made a number of the id %q or the plate %q: format the column as text, and type it again", v.ID, v.Plate)
	case notNumber != nil || number != float64(int32(number)):
		return v, fmt.Errorf("seats must be a whole number, not %.64q", seats)
	}
	v.Seats = int(number)
	for tag := range strings.FieldsFuncSeq(tags, func(r rune) bool { return strings.ContainsRune(",;|", r) || unicode.IsControl(r) }) {
		if tag = strings.TrimSpace(tag); tag != "" {
			v.Tags = append(v.Tags, tag)
		}
	}
	return v, trips.CheckVehicle(dispatch.Vehicle{ID: v.ID, Seats: v.Seats, Tags: v.Tags, Plate: v.Plate, Make: v.Make, Model: v.Model, Colour: v.Colour})
}
