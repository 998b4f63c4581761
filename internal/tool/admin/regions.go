package admin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

// SetRegion tells a cluster of a region, whose area is a GeoJSON file in any form that a fence layer may have.
func SetRegion(ctx context.Context, api *client.Client, name string, urls []string, area io.Reader) error {
	var geoJSON bytes.Buffer
	shapes, _, err := fencefile.Read(area, fencefile.Options{})
	if err == nil {
		err = fencefile.Write(&geoJSON, shapes)
	}
	if err == nil {
		_, err = api.PutRegion(ctx, name, client.RegionRequest{URLs: urls, Area: geoJSON.Bytes()})
	}
	return err
}

// PrintRegions writes the regions' URLs, and then the links.
func PrintRegions(out io.Writer, list client.RegionList) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	var links []client.RegionLink
	for i, r := range list.Regions {
		if i == 0 {
			fmt.Fprintln(w, "REGION\tURLS")
		}
		if fmt.Fprintf(w, "%s\t%s\n", r.Name, strings.Join(r.URLs, " ")); r.Link != nil {
			links = append(links, *r.Link)
		}
	}
	if list.Region == "" {
		fmt.Fprintln(w, "This cluster is not a region.")
	}
	noteRegion(w, string(list.Region), links)
	return w.Flush()
}

func noteRegion(w io.Writer, name string, links []client.RegionLink) {
	if name != "" {
		fmt.Fprintf(w, "\nThis cluster is region %s.\n", name)
	}
	if len(links) > 0 {
		fmt.Fprintln(w, "LINK TO\tSTATE\tROUND TRIP\tLAG")
	}
	for _, l := range links {
		trip, lag := "-", "-"
		if l.State == client.LinkUp {
			trip = fmt.Sprintf("%.0f ms", l.RTTMs)
		}
		if l.LagS != nil {
			lag = fmt.Sprintf("%.1f s", *l.LagS)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", l.Region, l.State, trip, lag)
	}
	for _, l := range links {
		if l.Problem != "" {
			fmt.Fprintf(w, "! region %s: %s\n", l.Region, plain(l.Problem))
		}
	}
}
