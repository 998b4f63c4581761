// Package export writes a cluster's trips and ledger as CSV that is safe to open
// in a spreadsheet.
package export

import (
	"encoding/csv"
	"io"
	"iter"
	"strconv"
	"time"

	"github.com/hailring/hailring/internal/base/spreadsheet"
)

// cell is a value that a spreadsheet will not run.
type cell string

func text[T ~string](s T) cell { return cell(spreadsheet.Text(string(s))) }

func integer[T int | int64](n T) cell { return cell(strconv.FormatInt(int64(n), 10)) }

func decimal(x float64) cell { return cell(strconv.FormatFloat(x, 'f', -1, 64)) }

func moment(t time.Time) cell {
	if t.IsZero() {
		return ""
	}
	return cell(t.UTC().Format(spreadsheet.TimeFormat))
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
	record[0] = spreadsheet.ByteOrderMark + record[0]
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
