package tripfile

import (
	"bytes"
	"slices"
	"strings"
)

const (
	maxTitleRows = 50
	separators   = ",;\t|"
)

// heading is how a table begins.
type heading struct {
	separator rune
	titleRows int  // above the table: a title, export details, a "sep=" line
	missing   bool // the table's first row is a trip
	units     bool // a row with no digit under the header belongs to it
}

// findHeader picks the separator and the row that yield the most column names
// with a meaning, and failing that the most cells.
func findHeader(head []byte, named Columns) heading {
	given := strings.Split(named.Time+","+named.Pickup+","+named.Dropoff, ",")
	best, bestScore := heading{separator: ',', units: true}, []int{0, 0, 0}
	for _, separator := range separators {
		rows := firstRows(head, separator)
		firstTrip := slices.IndexFunc(rows, looksLikeTrip)
		hasTrips := min(firstTrip+1, 1)
		for index, cells := range rows {
			known := 0
			switch {
			case index == firstTrip:
			case firstTrip >= 0 && index > firstTrip && slices.ContainsFunc(cells, isValue):
				continue
			default:
				known = countKnown(cells, given)
			}
			if score := []int{known, hasTrips, len(cells)}; slices.Compare(score, bestScore) > 0 {
				best, bestScore = heading{separator, index, index == firstTrip, true}, score
			}
		}
	}
	return best
}

// firstRows leaves out the empty cells with which spreadsheets pad a title.
func firstRows(head []byte, separator rune) (rows [][]string) {
	reader := newCSV(bytes.NewReader(head), separator)
	for range maxTitleRows {
		cells, err := reader.Read()
		if err != nil {
			break
		}
		for len(cells) > 0 && isBlank(cells[len(cells)-1:]) {
			cells = cells[:len(cells)-1]
		}
		rows = append(rows, cells)
	}
	return rows
}

func countKnown(cells, given []string) (known int) {
	for _, cell := range cells {
		if meaningOf(cell).isKnown() || slices.ContainsFunc(given, func(name string) bool { return sameName(name, cell) }) {
			known++
		}
	}
	if known < 2 {
		return 0 // one familiar word is as likely to be a title
	}
	return known
}

// looksLikeTrip asks for a time and two places, or two coordinates: a header may
// be whole numbers too.
func looksLikeTrip(cells []string) bool {
	var times, numbers, coordinates int
	for _, cell := range cells {
		cell = strings.TrimSpace(cell)
		switch _, isNumber := parseNumber(cell); {
		case wktPoint.MatchString(cell) || isNumber && strings.ContainsAny(cell, ".,"):
			coordinates++
		case isTime(cell):
			times++
		case isNumber:
			numbers++
		}
	}
	return coordinates >= 2 || times > 0 && numbers+coordinates >= 2
}

func isValue(cell string) bool {
	cell = strings.TrimSpace(cell)
	_, isNumber := parseNumber(cell)
	return isNumber || isTime(cell)
}

func isTime(cell string) bool { return len(cell) <= maxHeaderBytes && shapeOfTime(cell) != notTime }
