package tripfile

import (
	"errors"
	"fmt"
	"io"
)

// The limits of one row, without which a small gzip file could fill the memory.
const (
	maxRowBytes = 1 << 20
	maxColumns  = 1 << 14 // a spreadsheet's
)

var errLongRow = fmt.Errorf("a row is over %d MiB: a quote is opened and not closed, or this is not a table", maxRowBytes>>20)

// rowBound fails once more than a row's worth has been read since it was reset.
type rowBound struct {
	from io.Reader
	read int
	last byte
}

func (b *rowBound) Read(p []byte) (int, error) {
	if b.read > maxRowBytes {
		return 0, errLongRow
	}
	n, err := b.from.Read(p)
	if b.read += n; n > 0 {
		b.last = p[n-1]
	}
	return n, err
}

// readRow returns the next row's cells, within the limits.
func (t *table) readRow() ([]string, error) {
	t.bound.read = 0
	cells, err := t.csv.Read()
	if errors.Is(err, errLongRow) {
		return nil, fmt.Errorf("near line %d: %w", t.line+1, err)
	}
	if err != nil {
		return nil, err
	}
	if t.line, _ = t.csv.FieldPos(len(cells) - 1); len(cells) > maxColumns {
		return nil, fmt.Errorf("line %d: a row has over %d columns", t.line, maxColumns)
	}
	return cells, nil
}
