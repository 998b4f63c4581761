// Package progress shows how far a long command has come: as a bar on a
// terminal, and elsewhere as a line now and then.
package progress

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Meter counts towards a total. It is not safe for concurrent use.
type Meter struct {
	out     io.Writer
	total   int
	unit    string
	bar     *progressbar.ProgressBar // nil unless out is a terminal
	shownAt time.Time
}

const lineEvery = 10 * time.Second

// Terminal is out if a bar can be drawn on it, and otherwise nil.
func Terminal(out io.Writer) io.Writer {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return out
	}
	return nil
}

// New takes a unit such as "trips ended".
func New(out io.Writer, total int, unit string) *Meter {
	m := &Meter{out: out, total: total, unit: unit, shownAt: time.Now()}
	if Terminal(out) != nil {
		m.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(20),
			progressbar.OptionShowCount(), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return m
}

// Show may be called as often as the count changes.
func (m *Meter) Show(done int, detail string) {
	if m.bar != nil {
		m.bar.Describe(detail)
		_ = m.bar.Set(done) // a bar that cannot be drawn must not stop the work
	} else if time.Since(m.shownAt) >= lineEvery {
		m.shownAt = time.Now()
		fmt.Fprintf(m.out, "%d of %d %s; %s\n", done, m.total, m.unit, detail)
	}
}

// Clear erases the bar.
func (m *Meter) Clear() {
	if m.bar != nil {
		_ = m.bar.Clear()
	}
}
