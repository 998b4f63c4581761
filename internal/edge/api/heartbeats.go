package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/positions"
)

// maxBatchBytes holds a full batch with the longest ids, indented.
const maxBatchBytes = 8 << 20

type heartbeatInput struct {
	ID      string `path:"id" doc:"The driver's id."`
	RawBody []byte `contentType:"application/json"`
}

type batchInput struct {
	RawBody []byte `contentType:"application/json"`
}

var errHomeUnreachable = newProblem(http.StatusServiceUnavailable, "unavailable",
	"the driver's nodes could not be reached; the fix is safe to send again")

func (s *server) addHeartbeatRoutes() {
	const single, batch = "/v1/drivers/{id}/location", "/v1/locations"
	addMember(s, route{pattern: heartbeatPattern, id: "heartbeat", allow: drivers, tag: "Drivers", rawBody: true,
		summary: "Report a driver's position, and get the offer and stops"}, member.heartbeat)
	addMember(s, route{pattern: heartbeatsPattern, id: "heartbeats", allow: staff, tag: "Drivers", rawBody: true, maxBody: maxBatchBytes,
		summary: "Report many positions; a bad one is rejected alone"}, member.heartbeats)
	paths := s.huma.OpenAPI().Paths
	paths[single].Post.RequestBody.Content = jsonContent[client.Fix](s)
	paths[batch].Post.RequestBody.Content = jsonContent[client.Batch](s)
}

func (m member) heartbeat(ctx context.Context, in *heartbeatInput) (*reply[client.Driver], error) {
	if err := m.actAs(auth.Driver, in.ID); err != nil {
		return nil, err
	}
	fix, refusal := readFix(in.ID, in.RawBody)
	if err := firstOf(checkID("id", in.ID), refusal); err != nil {
		return nil, err
	}
	driver, err := m.Tracker.Report(ctx, fix)
	if err != nil {
		return nil, err
	}
	return &reply[client.Driver]{m.showQueuedDriver(ctx, driver)}, nil
}

func (m member) heartbeats(ctx context.Context, in *batchInput) (*reply[client.BatchResult], error) {
	var batch siftedBatch
	var refusal *problem
	if !m.gate.Decode(ctx, func() { batch, refusal = readBatch(in.RawBody) }) {
		return nil, refusalOf[admission.Overloaded]
	}
	if refusal != nil {
		return nil, refusal
	}
	fixes, rejected := batch.fixes, batch.rejected
	if len(fixes) == 0 {
		return &reply[client.BatchResult]{client.BatchResult{Rejected: rejected}}, nil
	}

	drivers, failed := m.Tracker.ReportBatch(ctx, fixes)
	if len(failed) == len(fixes) {
		return nil, cmp.Or(m.Tracker.CheckClock(), error(errHomeUnreachable))
	}
	for _, i := range failed {
		rejected = append(rejected, rejection(batch.indexOf(i), errHomeUnreachable))
	}
	slices.SortFunc(rejected, func(a, b client.Rejection) int { return cmp.Compare(a.Index, b.Index) })
	result := client.BatchResult{Accepted: len(fixes) - len(failed), Rejected: rejected}
	result.Drivers, result.Queues = m.showBatch(ctx, drivers)
	result.Moves = showMoves(drivers)
	return &reply[client.BatchResult]{result}, nil
}

func readFix(driverID string, body []byte) (positions.Fix, *problem) {
	if fix, ok := readPlainFix(driverID, body); ok {
		return fix, nil
	}
	return decodeFix(driverID, body)
}

// siftedBatch is a batch's good fixes, and the reasons for the rest.
type siftedBatch struct {
	fixes    []positions.Fix
	indexes  []int // as sift gives them, if any entry was rejected
	rejected []client.Rejection
}

func (b siftedBatch) indexOf(fix int) int {
	if len(b.rejected) == 0 {
		return fix
	}
	return b.indexes[fix]
}

func readBatch(body []byte) (batch siftedBatch, refusal *problem) {
	if fixes, ok := readPlainBatch(body); ok {
		return siftedBatch{fixes: fixes}, nil
	}
	entries, refusal := decodeBatch(body)
	batch.fixes, batch.indexes, batch.rejected = sift(entries)
	return batch, refusal
}

// sift separates the good fixes from the bad. Fix i was entry indexes[i].
func sift(entries []entry) (fixes []positions.Fix, indexes []int, rejected []client.Rejection) {
	fixes, indexes = make([]positions.Fix, 0, len(entries)), make([]int, 0, len(entries))
	for i := range entries {
		fix, refusal := entries[i].checked()
		if refusal != nil {
			rejected = append(rejected, rejection(i, refusal))
			continue
		}
		fixes, indexes = append(fixes, fix), append(indexes, i)
	}
	return fixes, indexes, rejected
}

func rejection(index int, p *problem) client.Rejection {
	return client.Rejection{Index: index, Code: p.Code, Detail: p.Detail}
}
