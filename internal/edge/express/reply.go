package express

import (
	"net/http"
	"strconv"
	"time"
)

// maxSpareBytes keeps one large reply from pinning its buffers for the life of a connection.
const maxSpareBytes = 16 << 10

// Reply is the answer to a Request. Its buffers are reused.
type Reply struct {
	Status int
	// Body is empty at first, and is meant to be appended to.
	Body []byte

	headers []byte
	encoded []byte
	date    []byte
	dateOf  int64 // in Unix seconds
}

// AddHeader adds a header other than Date and Content-Length. The value must hold no line break.
func (r *Reply) AddHeader(name, value string) {
	r.headers = append(append(r.headers, name...), ": "...)
	r.headers = append(append(r.headers, value...), "\r\n"...)
}

func (r *Reply) reset() {
	r.Status, r.Body, r.headers = http.StatusOK, r.Body[:0], r.headers[:0]
}

// encode gives the whole reply. The last one on a connection says so.
func (r *Reply) encode(now time.Time, last bool) []byte {
	if last {
		r.AddHeader("Connection", "close")
	}
	if now.Unix() != r.dateOf {
		r.date, r.dateOf = now.UTC().AppendFormat(r.date[:0], http.TimeFormat), now.Unix()
	}
	out := strconv.AppendInt(append(r.encoded[:0], "HTTP/1.1 "...), int64(r.Status), 10)
	out = append(append(out, ' '), http.StatusText(r.Status)...)
	out = append(append(out, "\r\nDate: "...), r.date...)
	out = strconv.AppendInt(append(out, "\r\nContent-Length: "...), int64(len(r.Body)), 10)
	out = append(append(out, "\r\n"...), r.headers...)
	out = append(append(out, "\r\n"...), r.Body...)
	if r.encoded = out; cap(out) > maxSpareBytes {
		r.encoded, r.Body = nil, nil
	}
	return out
}
