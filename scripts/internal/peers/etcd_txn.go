package peers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field numbers, from etcd's rpc.proto.
const (
	txnCompare, txnSuccess     = 1, 2
	compareKey, compareVersion = 3, 4
	opPut                      = 2
	putKey, putValue           = 1, 2
	replySucceeded             = 2
)

// frameHeaderBytes are a gRPC message's compression flag and length.
const frameHeaderBytes = 5

// ErrCompareFailed means that the key was not at the version given.
var ErrCompareFailed = errors.New("the key is at another version")

// CompareAndSet writes a key if it has been written so many times before. It
// speaks gRPC, which costs etcd far less than its JSON gateway does; one call
// is not worth the dependencies of etcd's client.
func (e *Etcd) CompareAndSet(ctx context.Context, member int, key string, version uint64, value []byte) error {
	// The defaults of a comparison are "equal" and "version".
	compare := protowire.AppendVarint(protowire.AppendTag(field(nil, compareKey, []byte(key)), compareVersion, protowire.VarintType), version)
	put := field(nil, opPut, field(field(nil, putKey, []byte(key)), putValue, value))
	reply, err := e.call(ctx, member, "/etcdserverpb.KV/Txn", field(field(nil, txnCompare, compare), txnSuccess, put))
	if err != nil {
		return err
	}
	for len(reply) > 0 {
		number, _, length := protowire.ConsumeField(reply)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if number == replySucceeded { // false is left out
			return nil
		}
		reply = reply[length:]
	}
	return ErrCompareFailed
}

func field(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

func (e *Etcd) call(ctx context.Context, member int, method string, message []byte) ([]byte, error) {
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URLs[member]+method, bytes.NewReader(frame))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	resp, err := e.grpc.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if resp.Trailer.Get("Grpc-Status") != "0" || len(reply) < frameHeaderBytes {
		return nil, fmt.Errorf("etcd answered: %s", cmp.Or(resp.Trailer.Get("Grpc-Message"), resp.Header.Get("Grpc-Message"), resp.Status))
	}
	return reply[frameHeaderBytes:], nil
}

// newGRPCTransport puts all calls to a member on one connection, as etcd's client does.
func newGRPCTransport() *http.Transport {
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true, MaxConnsPerHost: 1}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}
