// Package spreadsheet has what a CSV file needs to be safe to open in one.
package spreadsheet

import "regexp"

// ByteOrderMark keeps Excel from reading UTF-8 in the machine's legacy code page.
const ByteOrderMark = "\ufeff"

// TimeFormat is for a time in UTC.
const TimeFormat = "2006-01-02T15:04:05.000Z"

// formulaStart also looks after a semicolon, a tab or a line break: a spreadsheet
// that splits on those instead of commas begins a cell there, whatever the quotes.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([ "\p{Z}\p{Cf}]*[-=+@＝＋－＠])`)

// Text makes a cell that a spreadsheet will not run.
func Text(s string) string { return formulaStart.ReplaceAllString(s, "$1'$2") }
