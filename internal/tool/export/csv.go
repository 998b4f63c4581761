// Package export writes a cluster's trips and ledger as CSV that is safe to open
// in a spreadsheet.
package export

import (
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"strconv"
	"time"
)

// byteOrderMark keeps Excel from reading UTF-8 in the machine's legacy code page.
const byteOrderMark = "\ufeff"

// cell is a value that a spreadsheet will not run.
type cell string

// formulaStart also looks after a semicolon, a tab or a line break: a spreadsheet
// that splits on those instead of commas begins a cell there, whatever the quotes.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([ "\p{Z}\p{Cf}]*[-=+@＝＋－＠])`)

func text[T ~string](s T) cell { return cell(formulaStart.ReplaceAllString(string(s), "$1'$2")) }

func integer[T int | int64](n T) cell { return cell(strconv.FormatInt(int64(n), 10)) }

func decimal(x float64) cell { return cell(strconv.FormatFloat(x, 'f', -1, 64)) }

func moment(t time.Time) cell {
	if t.IsZero() {
		return ""
	}
	return cell(t.UTC().Format("2006-01-02T15:04:05.000Z"))
}

type column[T any] struct {
	name string
	of   func(T) cell
}

// writeCSV holds one row at a time, and returns how many it wrote.
func writeCSV[T any](out io.Writer, columns []column[T], items iter.Seq2[T, error]) (rows int, err error) {
	w, record := csv.NewWriter(out), make([]string, len(columns))
	for i, c := range columns {
		record[i] = c.name
	}
	record[0] = byteOrderMark + record[0]
	if err := w.Write(record); err != nil {
		return 0, err
	}
	for item, err := range items {
		if err != nil {
			return rows, err
		}
		for i, c := range columns {
			record[i] = string(c.of(item))
		}
		if err := w.Write(record); err != nil {
			return rows, err
		}
		rows++
	}
	w.Flush()
	return rows, w.Error()
}
