package tripfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	headBytes     = 64 << 10 // the header is looked for in this much text
	lookaheadRows = 200      // the sample that shows what a column holds
	codeFence     = "```"    // left round a table copied from a chat
)

// table yields the rows under a file's header, without the empty ones.
type table struct {
	header []string
	// headerless: the file has none, and header is the positions from 1.
	headerless bool
	csv        *csv.Reader
	bound      rowBound
	line       int // where the last row read ends
	ahead      []row
	err        error // what follows the rows in ahead
}

type row struct {
	cells []string
	line  int
	// cutOff: the file ends in this row's last cell, before the row does.
	cutOff bool
	// overlong: there are values beyond the header, so some have shifted.
	overlong bool
}

func (r row) cell(column int) string {
	if column >= len(r.cells) {
		return ""
	}
	return strings.TrimSpace(r.cells[column])
}

func openTable(input io.Reader, find func(head []byte) heading) (*table, error) {
	text, head, err := openText(input)
	if err != nil {
		return nil, err
	}
	found := find(head)
	t := &table{headerless: found.missing, bound: rowBound{from: text}}
	t.csv = newCSV(&t.bound, found.separator)
	for range found.titleRows + 1 {
		if t.header, err = t.readRow(); errors.Is(err, io.EOF) {
			return nil, errors.New("the file is empty")
		} else if err != nil {
			return nil, err
		}
	}
	if t.headerless {
		t.ahead = []row{{cells: slices.Clone(t.header), line: t.line}}
	}
	for i, name := range t.header {
		if t.headerless {
			name = strconv.Itoa(i + 1)
		}
		t.header[i] = strings.TrimSpace(name)
	}
	t.fill()
	if found.units && len(t.ahead) > 0 && !strings.ContainsAny(strings.Join(t.ahead[0].cells, ""), "0123456789") {
		t.ahead = t.ahead[1:] // a row of units belongs to the header
	}
	if len(t.ahead) > 0 {
		return t, nil
	}
	if errors.Is(t.err, io.EOF) {
		return nil, errors.New("the file has no rows under its header")
	}
	return nil, t.err
}

// openText returns the input as UTF-8, and a copy of how it begins.
func openText(input io.Reader) (text io.Reader, head []byte, err error) {
	raw := bufio.NewReader(input)
	text = raw
	switch magic, _ := raw.Peek(4); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		if text, err = gzip.NewReader(raw); err != nil {
			return nil, nil, fmt.Errorf("damaged gzip data: %w", err)
		}
	case string(magic) == "PK\x03\x04" || string(magic) == "PAR1":
		return nil, nil, errors.New("this is a workbook, a zip archive or a Parquet file; save it as CSV")
	}
	decoded := bufio.NewReaderSize(transform.NewReader(text, unicode.BOMOverride(transform.Nop)), headBytes)
	head, err = decoded.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, unreadable(err)
	}
	if bytes.IndexByte(head, '\n') >= 0 {
		return decoded, bytes.Clone(head), nil
	}
	return macLineEnds{decoded}, bytes.ReplaceAll(head, []byte("\r"), []byte("\n")), nil
}

// macLineEnds goes by bytes, so that text which is not UTF-8 can still be told.
type macLineEnds struct{ io.Reader }

func (m macLineEnds) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

func unreadable(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the gzip data ends early: the file is incomplete")
	}
	return err
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t' // it would swallow empty cells
	return reader
}

// next returns the next row, or io.EOF.
func (t *table) next() (row, error) {
	t.fill()
	if len(t.ahead) == 0 {
		return row{}, t.err
	}
	next := t.ahead[0]
	t.ahead = t.ahead[1:]
	next.cutOff = len(t.ahead) == 0 && len(next.cells) < len(t.header)
	return next, nil
}

func (t *table) fill() {
	for t.err == nil && len(t.ahead) < lookaheadRows {
		cells, err := t.readRow()
		if err != nil {
			t.err = unreadable(err)
			return
		}
		if isBlank(cells) || cells[0] == codeFence {
			continue
		}
		line, _ := t.csv.FieldPos(0)
		if slices.ContainsFunc(cells, t.swallowsRows) {
			t.err = fmt.Errorf("line %d: a quote is opened and not closed", line)
			return
		}
		overlong := len(cells) > len(t.header) && !isBlank(cells[len(t.header):])
		t.ahead = append(t.ahead, row{cells: cells, line: line, overlong: overlong})
	}
}

// swallowsRows tells a stray quote from a line break inside a text.
func (t *table) swallowsRows(cell string) bool {
	return strings.Contains(cell, "\n") && strings.Count(cell, string(t.csv.Comma)) >= len(t.header)-1
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
