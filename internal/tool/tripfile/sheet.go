package tripfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// Sheet is a CSV file of something other than trips, read with the same tolerance.
type Sheet struct {
	Header []string
	Rows   []SheetRow
}

// SheetRow has a trimmed cell for each column.
type SheetRow struct {
	Line  int
	Cells []string
}

// ReadSheet reads a whole table of up to maxRows. Its header is the first row with the most names that are known.
func ReadSheet(input io.Reader, isKnown func(name string) bool, maxRows int) (Sheet, error) {
	t, err := openTable(input, func(head []byte) heading { return findNames(head, isKnown) })
	if err != nil {
		return Sheet{}, err
	}
	// Where only some rows have an empty cell too many, their cells have probably shifted.
	padded := !slices.ContainsFunc(t.ahead, func(r row) bool { return len(r.cells) <= len(t.header) })
	for sheet := (Sheet{Header: t.header}); ; {
		r, err := t.next()
		switch {
		case errors.Is(err, io.EOF):
			return sheet, nil
		case err != nil:
			return Sheet{}, err
		case r.cutOff && t.bound.last != '\n':
			return Sheet{}, fmt.Errorf("line %d ends the file before its last cell: it may be cut off; if not, end the line", r.line)
		case r.overlong || len(r.cells) > len(t.header) && !padded:
			return Sheet{}, fmt.Errorf("line %d has more cells than the header: put a cell that holds %q in quotes", r.line, t.csv.Comma)
		case len(sheet.Rows) == maxRows:
			return Sheet{}, fmt.Errorf("line %d: the file may have at most %d rows", r.line, maxRows)
		}
		cells := make([]string, len(t.header))
		for i := range cells {
			cells[i] = r.cell(i)
		}
		sheet.Rows = append(sheet.Rows, SheetRow{Line: r.line, Cells: cells})
	}
}

func findNames(head []byte, isKnown func(string) bool) heading {
	best, most := heading{separator: ','}, 0
	for _, separator := range separators {
		for index, cells := range firstRows(head, separator) {
			if known := len(slices.DeleteFunc(cells, func(cell string) bool { return !isKnown(cell) })); known > most {
				best, most = heading{separator: separator, titleRows: index}, known
			}
		}
	}
	return best
}
