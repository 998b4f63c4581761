package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/hailring/hailring/internal/edge/api/problem"
)

// stallTimeout bounds a pause in an upload.
const stallTimeout = 20 * time.Second

// upload is embedded in an input that has no Body, so that huma leaves the file to be streamed.
type upload struct {
	request  *http.Request
	response http.ResponseWriter
}

func (u *upload) Resolve(ctx huma.Context) []error {
	u.request, u.response = humago.Unwrap(ctx)
	return nil
}

func (u *upload) open(ctx context.Context, body io.Reader) *uploadBody {
	return &uploadBody{ctx: ctx, body: body, connection: http.NewResponseController(u.response)}
}

// openUpTo refuses a file that is over a limit: at once if its length is known.
func (u *upload) openUpTo(ctx context.Context, limit int64) (*uploadBody, error) {
	if u.request.ContentLength > limit {
		return nil, fileTooLarge(limit)
	}
	return u.open(ctx, http.MaxBytesReader(u.response, u.request.Body, limit)), nil
}

func fileTooLarge(limit int64) *problem.Problem {
	return problem.TooLarge("the file is over the limit of %d MiB", limit>>20)
}

// uploadBody gives up on a sender that stalls, and tells a failed transfer from a bad file.
type uploadBody struct {
	ctx        context.Context
	body       io.Reader
	connection *http.ResponseController
	failure    *problem.Problem
}

func (u *uploadBody) Read(p []byte) (int, error) {
	if u.failure != nil {
		return 0, u.failure
	}
	_ = u.connection.SetReadDeadline(time.Now().Add(stallTimeout))
	n, err := u.body.Read(p)
	over, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		u.failure = fileTooLarge(over.Limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		u.failure = problem.New(http.StatusRequestTimeout, "slow_request", fmt.Sprintf("no part of the file arrived for %v", stallTimeout))
	case err != nil && !errors.Is(err, io.EOF):
		u.failure = problem.Malformed("the file broke off: " + err.Error())
	case u.ctx.Err() != nil:
		u.failure = problem.ErrTimeout
	default:
		// Left in place, the deadline would cancel the request while the file is being applied.
		_ = u.connection.SetReadDeadline(time.Time{})
		return n, err
	}
	return n, u.failure
}

// finish takes the outcome of storing the file. If the transfer failed, that is the cause to report.
func (u *uploadBody) finish(err error) error {
	switch {
	case err == nil:
		return nil
	case u.failure != nil:
		return u.failure
	}
	// A client that is still sending would see a broken connection instead of the cause.
	_, _ = io.Copy(io.Discard, u)
	return err
}
