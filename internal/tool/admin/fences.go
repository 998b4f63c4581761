package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

// LoadFences replaces a layer with a file. The layer may be left out only for a
// file named after the cities: a wrong guess would replace them.
func LoadFences(ctx context.Context, api *client.Client, path, layer string, options client.FenceOptions) (client.Layer, error) {
	if layer == "" {
		if stem, _, _ := strings.Cut(filepath.Base(path), "."); !strings.EqualFold(stem, fences.Cities) {
			return client.Layer{}, errors.New("say which layer the file replaces: --layer cities, --layer airports, or any other name for zones")
		}
		layer = fences.Cities
	}
	data, err := readFenceFile(path)
	if err != nil {
		return client.Layer{}, err
	}
	// An upload is given minutes, which is too long to wait for a wrong URL.
	if _, err := Status(ctx, api); err != nil {
		return client.Layer{}, err
	}
	return api.PutFences(ctx, layer, data, options)
}

func readFenceFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, fencefile.MaxBytes+1))
	if len(data) > fencefile.MaxBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", plain(path), fencefile.MaxBytes>>20)
	}
	return data, err
}

// PrintLayers writes a table of layers.
func PrintLayers(out io.Writer, list ...client.Layer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "LAYER\tVERSION\tFENCES")
	for _, layer := range list {
		fmt.Fprintf(w, "%s\t%d\t%d\n", plain(layer.Name), layer.Version, layer.Count)
	}
	for _, layer := range list {
		if layer.Skipped > 0 {
			fmt.Fprintf(w, "features skipped for having no geometry: %d\n", layer.Skipped)
		}
	}
	return w.Flush()
}
