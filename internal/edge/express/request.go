package express

import (
	"bytes"
	"strconv"
	"strings"
)

const (
	// MaxBodyBytes is the largest body that a Request has.
	MaxBodyBytes = 16 << 10
	maxHeadBytes = 8 << 10
	// maxKnownName is the length of the longest header name that parse looks for.
	maxKnownName = len("transfer-encoding")
)

// Request is a whole HTTP/1.1 request on a connection that stays open.
type Request struct {
	// Path and Query are still escaped.
	Method, Path, Query string
	// These are the headers of the same names, and X-Request-Id.
	Host, Authorization, Origin, SecFetchSite, RequestID string
	Body                                                 []byte
}

// byteSet is the bytes that may stand in some part of a request.
type byteSet [256]bool

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

var (
	nameBytes   = setOf(alphanumeric + "-_")
	hostBytes   = setOf(alphanumeric + "-_.:[]")
	targetBytes = setOf(alphanumeric + "-_.~!$&'()*+,=:@/?%")
	valueBytes  = setOf(alphanumeric + " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")
)

func setOf(members string) *byteSet {
	var set byteSet
	for _, b := range []byte(members) {
		set[b] = true
	}
	return &set
}

// cut splits text after its leading members.
func (s *byteSet) cut(text string) (members, rest string) {
	i := 0
	for i < len(text) && s[text[i]] {
		i++
	}
	return text[:i], text[i:]
}

// headSize finds the blank line that ends a request's head.
func headSize(in []byte) (size int, complete bool) {
	at := bytes.Index(in[:min(len(in), maxHeadBytes)], []byte("\n\r\n"))
	return at + len("\n\r\n"), at >= 0
}

// parse recognises a narrow part of HTTP, in which no two parsers could disagree
// on where a request ends. False is no verdict on the request: net/http gives that.
func (r *Request) parse(head string) (bodyBytes int, ok bool) {
	*r = Request{}
	var target, length, connection string
	r.Method, head = nameBytes.cut(head)
	if !strings.HasPrefix(head, " /") {
		return 0, false
	}
	target, head = targetBytes.cut(head[1:])
	r.Path, r.Query, _ = strings.Cut(target, "?")
	if head, ok = strings.CutPrefix(head, " HTTP/1.1\r\n"); !ok {
		return 0, false
	}

	for head != "\r\n" {
		var name, value string
		if name, value, head, ok = cutHeader(head); !ok {
			return 0, false
		}
		var lower [maxKnownName]byte
		var field *string
		switch string(appendLower(lower[:0], name)) {
		case "host":
			field = &r.Host
		case "authorization":
			field = &r.Authorization
		case "origin":
			field = &r.Origin
		case "sec-fetch-site":
			field = &r.SecFetchSite
		case "x-request-id":
			field = &r.RequestID
		case "content-length":
			field = &length
		case "connection":
			field = &connection
		case "transfer-encoding", "expect":
			return 0, false
		default:
			continue
		}
		if *field != "" || value == "" {
			return 0, false
		}
		*field = value
	}

	if host, rest := hostBytes.cut(r.Host); host == "" || rest != "" || r.Method == "" ||
		connection != "" && !strings.EqualFold(connection, "keep-alive") {
		return 0, false
	}
	if length == "" {
		return 0, true
	}
	size, err := strconv.ParseUint(length, 10, 31)
	return int(size), err == nil && size <= MaxBodyBytes
}

func cutHeader(head string) (name, value, rest string, ok bool) {
	name, rest = nameBytes.cut(head)
	if name == "" || !strings.HasPrefix(rest, ":") {
		return "", "", "", false
	}
	value, rest = valueBytes.cut(rest[1:])
	rest, ok = strings.CutPrefix(rest, "\r\n")
	return name, strings.TrimSpace(value), rest, ok
}

// appendLower appends nothing for a name that is too long to be a known one.
func appendLower(to []byte, name string) []byte {
	if len(name) > maxKnownName {
		return to
	}
	for _, b := range []byte(name) {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		to = append(to, b)
	}
	return to
}
