package tripfile

import (
	"strings"
	"testing"
)

func TestEndlessRowsAreRefusedEarly(t *testing.T) {
	const size = 8 * maxRowBytes
	for _, c := range []struct{ text, want string }{
		{strings.Repeat("x", size), "line 1: a row is over 1 MiB"},
		{header + `"` + strings.Repeat("1,2,3,4,5\n", size/10), "line 2: a row is over 1 MiB: a quote is opened"},
		{header + strings.Repeat(strings.Repeat(",", maxColumns)+"1\n", size/maxColumns), "line 2: a row has over 16384 columns"},
	} {
		input := strings.NewReader(c.text)
		if _, err := Read(input, Options{}); err == nil || !strings.Contains(err.Error(), c.want) || input.Len() < size/2 {
			t.Errorf("got %.200v with %d bytes unread, want %q", err, input.Len(), c.want)
		}
	}
}
