package api

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/regions"
	"github.com/hailring/hailring/internal/service/trips"
)

const (
	// heldBackBytes of a download wait in memory, so that a short one, and a failure at the start, get a proper status.
	heldBackBytes   = 64 << 10
	downloadEntries = 1000
)

func (h handler) downloadPerson(p dispatch.Person, scope Scope) (*huma.StreamResponse, error) {
	if err := h.ownProfile(p); err != nil {
		return nil, err
	}
	records := h.personalRecords
	if !scope.Local && h.Regions.Federated() {
		records = h.gatherRecords
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		r, w := humago.Unwrap(ctx)
		switch begun, err := writePersonalData(w, p, records(r.Context(), p)); {
		case err == nil:
		case begun: // the connection breaks, so that no client takes a part for the whole
			_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0))
		default:
			h.server.Fail(w, r, err)
		}
	}}, nil
}

// writePersonalData writes a client.PersonalData with one record on each line.
func writePersonalData(w http.ResponseWriter, p dispatch.Person, records iter.Seq2[client.PersonalRecord, error]) (begun bool, _ error) {
	var text bytes.Buffer
	send := func() error {
		if !begun {
			w.Header().Set("Content-Type", rest.JSONType)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Content-Disposition", `attachment; filename="hailring-`+string(p.Role)+`.json"`)
		}
		begun = true
		_, err := text.WriteTo(steadyWriter{w})
		return err
	}
	const end = "]}\n"
	if err := rest.EncodeJSON(&text, client.PersonalData{Role: client.Party(p.Role), ID: p.ID, Time: showTime(time.Now().UnixMilli()), Records: []client.PersonalRecord{}}); err != nil {
		return false, err
	}
	text.Truncate(text.Len() - len(end))
	separator := "\n"
	for record, err := range records {
		if text.WriteString(separator); err == nil {
			err = rest.EncodeJSON(&text, record)
		}
		if separator = ","; err == nil && text.Len() >= heldBackBytes {
			err = send()
		}
		if err != nil {
			return begun, err
		}
	}
	text.WriteString(end)
	err := send()
	return begun, err
}

// personalRecords yields this region's part of a download, as the person would be shown it, whoever asks. An error is the last that it yields.
func (h handler) personalRecords(ctx context.Context, p dispatch.Person) iter.Seq2[client.PersonalRecord, error] {
	h.caller = auth.Caller{Role: auth.Role(p.Role), Subject: p.ID} // only for what is shown: nothing below may check access
	return func(yield func(client.PersonalRecord, error) bool) {
		for _, read := range []recordPager{h.profileRecord, h.driverRecord, h.tripRecords, h.ledgerRecords} {
			for cursor, more := "", true; more; more = cursor != "" {
				var records []client.PersonalRecord
				var err error
				if records, cursor, err = read(ctx, p, cursor); err != nil {
					yield(client.PersonalRecord{}, err)
					return
				}
				for _, record := range records {
					if record.Trip != nil {
						record.Trail, err = h.keptTrail(ctx, record.Trip)
					}
					if !yield(record, err) || err != nil {
						return
					}
				}
			}
		}
	}
}

// recordPager reads one page of a person's records. Its cursor is empty before the first and after the last.
type recordPager func(ctx context.Context, p dispatch.Person, cursor string) (records []client.PersonalRecord, next string, err error)

func (h handler) profileRecord(ctx context.Context, p dispatch.Person, _ string) ([]client.PersonalRecord, string, error) {
	ctx, cancel := context.WithTimeout(ctx, rest.RequestTimeout)
	defer cancel()
	profile, err := h.People.Profile(ctx, p)
	if profile == nil {
		return nil, "", err
	}
	return []client.PersonalRecord{{Profile: h.showProfile(profile)}}, "", nil
}

func (h handler) driverRecord(ctx context.Context, p dispatch.Person, _ string) ([]client.PersonalRecord, string, error) {
	if p.Role != dispatch.ByDriver {
		return nil, "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, rest.RequestTimeout)
	defer cancel()
	err := h.Regions.CheckDriver(ctx, p.ID, false)
	if _, abroad := errors.AsType[regions.Elsewhere](err); abroad { // that region's part has it
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	record, err := h.Trips.Driver(ctx, p.ID)
	if err != nil {
		return nil, "", err
	}
	driver, err := h.withLocation(ctx, p.ID, record)
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Kind == fault.NotFound {
		return nil, "", nil
	}
	return []client.PersonalRecord{{Driver: driver}}, "", err
}

func (h handler) tripRecords(ctx context.Context, p dispatch.Person, cursor string) (records []client.PersonalRecord, _ string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, rest.RequestTimeout)
	defer cancel()
	q := trips.Query{RiderID: p.ID, Cursor: cursor}
	if p.Role == dispatch.ByDriver {
		q.RiderID, q.DriverID = "", p.ID
	}
	page, err := h.Trips.List(ctx, q)
	for _, view := range page.Trips {
		records = append(records, client.PersonalRecord{Trip: new(h.showOwnTrip(view))})
	}
	return records, page.Cursor, err
}

func (h handler) ledgerRecords(ctx context.Context, p dispatch.Person, cursor string) (records []client.PersonalRecord, _ string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, rest.RequestTimeout)
	defer cancel()
	page, err := h.Trips.Ledger(ctx, trips.LedgerQuery{Account: string(p.Account()), Cursor: cursor, Limit: downloadEntries})
	for _, e := range page.Entries {
		records = append(records, client.PersonalRecord{Entry: new(h.showOwnEntry(e))})
	}
	return records, page.Cursor, err
}

// keptTrail is nil for a trip that has none, or whose trail has expired.
func (h handler) keptTrail(ctx context.Context, t *client.Trip) (*client.Trail, error) {
	if !slices.ContainsFunc(t.History, func(c client.Change) bool { return c.Status == client.TripInProgress }) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, rest.RequestTimeout)
	defer cancel()
	trail, err := h.readTrail(ctx, t.ID)
	if f, ok := errors.AsType[*fault.Error](err); ok && (f.Kind == fault.Gone || f.Kind == fault.NotFound) || err == nil && trail.Geometry == nil {
		return nil, nil
	}
	return trail, err
}
