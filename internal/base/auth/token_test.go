package auth_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/hailring/hailring/internal/base/auth"
)

var (
	key, oldKey = []byte("the present key"), []byte("the key before")
	noon        = time.Unix(1_800_000_000, 0)
	ann         = auth.Caller{Role: auth.Driver, Subject: "ann"}
)

func TestATokenLastsUntilItExpiresUnderEitherKey(t *testing.T) {
	v := auth.NewVerifier([][]byte{key, oldKey})
	for _, k := range [][]byte{key, oldKey} {
		text, err := auth.Sign(k, ann, noon.Add(time.Second/2))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := v.Verify(text, noon.Add(time.Second/2)); got.Caller != ann || err != nil {
			t.Errorf("got %v, %v", got, err)
		}
		if _, err := v.Verify(text, noon.Add(time.Second)); !errors.Is(err, auth.ErrExpired) {
			t.Errorf("once remembered, an expired token gives %v", err)
		}
	}
}

func TestTokensFromOtherSigners(t *testing.T) {
	sign := func(method jwt.SigningMethod, key any, claims jwt.MapClaims) string {
		text, err := jwt.NewWithClaims(method, claims).SignedString(key)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	later, hs256 := noon.Unix()+60, jwt.SigningMethodHS256
	good := jwt.MapClaims{"role": "backend", "exp": later}
	for name, tc := range map[string]struct {
		text string
		want error
	}{
		"good":         {sign(hs256, key, good), nil},
		"another key":  {sign(hs256, oldKey, good), auth.ErrSignature},
		"unsigned":     {sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, good), auth.ErrSignature},
		"HS512":        {sign(jwt.SigningMethodHS512, key, good), auth.ErrSignature},
		"no expiry":    {sign(hs256, key, jwt.MapClaims{"role": "backend"}), auth.ErrMalformed},
		"no role":      {sign(hs256, key, jwt.MapClaims{"sub": "ann", "exp": later}), auth.ErrMalformed},
		"no subject":   {sign(hs256, key, jwt.MapClaims{"role": "rider", "exp": later}), auth.ErrMalformed},
		"not yet":      {sign(hs256, key, jwt.MapClaims{"role": "backend", "exp": later, "nbf": later - 1}), auth.ErrEarly},
		"far too long": {sign(hs256, key, jwt.MapClaims{"role": "backend", "exp": later, "x": strings.Repeat("x", 2048)}), auth.ErrMalformed},
		"empty":        {"", auth.ErrMalformed},
	} {
		if _, err := auth.NewVerifier([][]byte{key}).Verify(tc.text, noon); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v, want %v", name, err, tc.want)
		}
	}
}

func TestNoChangedByteGoesUnnoticed(t *testing.T) {
	v := auth.NewVerifier([][]byte{key})
	text, _ := auth.Sign(key, ann, noon.Add(time.Hour))
	if _, err := v.Verify(text, noon); err != nil {
		t.Fatal(err)
	}
	for i := range text {
		changed := []byte(text)
		changed[i] ^= 1
		if _, err := v.Verify(string(changed), noon); err == nil {
			t.Errorf("accepted with byte %d changed", i)
		}
	}
}

func TestTheLongestSubjectFits(t *testing.T) {
	longest := auth.Caller{Role: auth.Rider, Subject: strings.Repeat("<", 128)} // JSON writes each in six bytes
	text, _ := auth.Sign(key, longest, noon.Add(time.Hour))
	if got, err := auth.NewVerifier([][]byte{key}).Verify(text, noon); got.Caller != longest {
		t.Errorf("got %v, %v", got, err)
	}
}

func BenchmarkFirstVerify(b *testing.B) {
	v, texts := auth.NewVerifier([][]byte{key}), make([]string, b.N)
	for i := range texts {
		texts[i], _ = auth.Sign(key, ann, noon.Add(time.Duration(i+1)*time.Second))
	}
	b.ResetTimer()
	for _, text := range texts {
		if _, err := v.Verify(text, noon); err != nil {
			b.Fatal(err)
		}
	}
}
