package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
)

const building = "building the router on every node"

// LoadMap replaces a map with a file, and shows how far it has come. An empty name is taken from the file's.
func LoadMap(ctx context.Context, api *client.Client, path, name string, options client.MapOptions, progress io.Writer) (client.StreetMap, error) {
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	name = cmp.Or(name, stem)
	stat, err := os.Stat(path)
	switch {
	case err != nil:
		return client.StreetMap{}, err
	case !stat.Mode().IsRegular():
		return client.StreetMap{}, fmt.Errorf("%s is not a regular file", plain(path))
	case stat.Size() > osmfile.MaxBytes:
		return client.StreetMap{}, fmt.Errorf("%s is over the limit of %d MiB: cut out the city first, as with osmium extract", plain(path), osmfile.MaxBytes>>20)
	case name == "":
		return client.StreetMap{}, fmt.Errorf("give the map in %s a --name", plain(path))
	}
	file, err := os.Open(path)
	if err != nil {
		return client.StreetMap{}, err
	}
	defer file.Close()
	sending := watch(file, stat.Size(), progress)
	defer sending.stop()
	return api.LoadMap(ctx, name, sending, stat.Size(), options)
}

// watched shows how much of a file has been sent: as a bar on a terminal, and elsewhere as a few lines.
type watched struct {
	file io.ReaderAt
	size int64

	mu       sync.Mutex
	out      io.Writer // nil once stopped, since the transport may read on after a refusal
	bar      *progressbar.ProgressBar
	quarters int64
}

func watch(file io.ReaderAt, size int64, out io.Writer) *watched {
	w := &watched{file: file, size: size, out: out}
	if terminal, ok := out.(*os.File); ok && term.IsTerminal(int(terminal.Fd())) {
		// The last step is the building, so the bar stays until stop.
		w.bar = progressbar.NewOptions64(size+1, progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(20), progressbar.OptionSetDescription("sending"),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	return w
}

func (w *watched) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.file.ReadAt(p, offset)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch sent := offset + int64(n); {
	case w.out == nil || n == 0:
	case w.bar != nil:
		_ = w.bar.Set64(sent) // a bar that cannot be drawn must not stop the load
		if sent == w.size {
			w.bar.Describe(building)
		}
	case sent == w.size:
		fmt.Fprintln(w.out, "sent 100%;", building)
	case 4*sent/w.size > w.quarters:
		w.quarters = 4 * sent / w.size
		fmt.Fprintf(w.out, "sent %d%%\n", 25*w.quarters)
	}
	return n, err
}

func (w *watched) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.out = nil; w.bar != nil {
		_ = w.bar.Clear()
	}
}

// PrintMaps writes a table of maps, with their credit.
func PrintMaps(out io.Writer, list ...client.StreetMap) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "MAP\tVERSION\tROADS\tJUNCTIONS\tRESTRICTIONS\tLEARNT TRIPS\tSIZE\tTIME ZONE\tBOUNDS")
	for _, m := range list {
		fmt.Fprintf(w, "%s\t%d\t%.0f km\t%d\t%d\t%d\t%.1f MiB\t%s\t%.3f,%.3f to %.3f,%.3f\n", plain(m.Name), m.Version, m.LengthM/1000, m.Junctions,
			m.Restrictions, m.LearntTrips, float64(m.Bytes)/(1<<20), plain(m.TimeZone), m.SouthWest.Lat, m.SouthWest.Lng, m.NorthEast.Lat, m.NorthEast.Lng)
	}
	if len(list) > 0 {
		fmt.Fprintln(w, "Map data", plain(list[0].Attribution))
	}
	return w.Flush()
}
