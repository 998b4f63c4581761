package api

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/service/regions"
)

// personPath escapes dots too, since an id such as ".." would otherwise be resolved.
func personPath(p dispatch.Person) string {
	return "/v1/" + string(p.Role) + "s/" + strings.ReplaceAll(url.PathEscape(p.ID), ".", "%2E")
}

// gatherErasure adds the other regions' parts to this one's. The whole is done once each of them is.
func (h handler) gatherErasure(ctx context.Context, p dispatch.Person, own client.Erasure) client.Erasure {
	all := own
	all.Regions = []client.RegionErasure{{Region: h.Regions.Name(), Status: own.Status, Reason: own.Reason}}
	for _, r := range regions.AskEach(h.Regions.Others(), func(region string) (client.Erasure, error) {
		return askRegion[client.Erasure](ctx, h, region, http.MethodGet, personPath(p)+"/erasure", nil, nil)
	}) {
		part := client.RegionErasure{Region: r.Region, Status: client.ErasurePending} // as when it has yet to hear of this erasure
		if r.Err != nil && !errors.Is(r.Err, errNoPart) {
			part.Reason = &client.ErasureReason{Code: regions.UnreachableCode, Detail: r.Err.Error()}
		} else if !r.Value.RequestedAt.Before(own.RequestedAt) {
			part.Status, part.Reason = r.Value.Status, r.Value.Reason
		}
		if at := r.Value.DoneAt; at != nil && all.DoneAt != nil && at.After(*all.DoneAt) {
			all.DoneAt = at
		}
		all.Regions = append(all.Regions, part)
	}
	for _, status := range []client.ErasureStatus{client.ErasurePending, client.ErasureDeferred} { // the later counts
		if i := slices.IndexFunc(all.Regions, func(r client.RegionErasure) bool { return r.Status == status }); i >= 0 {
			all.Status, all.Reason, all.DoneAt = status, all.Regions[i].Reason, nil
		}
	}
	return all
}

// gatherRecords yields this region's part of a download, and then each other's without its copy of the profile.
func (h handler) gatherRecords(ctx context.Context, p dispatch.Person) iter.Seq2[client.PersonalRecord, error] {
	return func(yield func(client.PersonalRecord, error) bool) {
		for _, link := range h.Regions.Links(ctx) { // while the reply can still say why
			if link.State == client.LinkDown {
				yield(client.PersonalRecord{}, regions.Unreachable(link.Region, "its link is down; local=true leaves it out"))
				return
			}
		}
		for i, region := range append([]string{h.Regions.Name()}, h.Regions.Others()...) {
			records := h.personalRecords(ctx, p)
			if i > 0 {
				records = h.recordsOf(ctx, region, p)
			}
			for record, err := range records {
				if record.Profile == nil {
					record.Region = region
				} else if i > 0 {
					continue
				}
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}

// recordsOf streams another region's part.
func (h handler) recordsOf(ctx context.Context, region string, p dispatch.Person) iter.Seq2[client.PersonalRecord, error] {
	return func(yield func(client.PersonalRecord, error) bool) {
		part, err := h.openPart(ctx, region, http.MethodGet, personPath(p)+"/data", nil, nil)
		if err != nil {
			yield(client.PersonalRecord{}, err)
			return
		}
		defer part.Close()
		decoder := json.NewDecoder(part)
		for token := json.Token(nil); err == nil && token != json.Delim('['); { // the records are the only array
			token, err = decoder.Token()
		}
		for err == nil && decoder.More() {
			var record client.PersonalRecord
			if err = decoder.Decode(&record); err == nil && !yield(record, nil) {
				return
			}
		}
		if _, closing := decoder.Token(); err != nil || closing != nil {
			yield(client.PersonalRecord{}, regions.Unreachable(region, "its answer broke off"))
		}
	}
}
