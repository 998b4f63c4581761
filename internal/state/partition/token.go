package partition

import (
	"math/rand/v2"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch"
)

// TokenFor is the same for every retry under a client's key, and random with
// no key. The same key on a different request is a different token.
func TokenFor(key string, request ...string) dispatch.Token {
	if key == "" {
		return dispatch.Token(rand.Uint64() | 1)
	}
	return dispatch.Token(xxhash.Sum64String(strings.Join(append(request, key), "\x00")) | 1)
}
