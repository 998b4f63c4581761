package api

import (
	"net/http"
	"strings"
	"testing"
)

func TestAdviceToRetryStatesItsConditions(t *testing.T) {
	description := newHuma(http.NewServeMux(), "test").OpenAPI().Info.Description
	for text, conditions := range map[string][]string{
		errTimeout.Detail: {"Idempotency-Key"},
		description:       {"Idempotency-Key", "idempotency_retention_s"},
	} {
		for _, condition := range conditions {
			if !strings.Contains(text, condition) {
				t.Errorf("%q does not name %s", text, condition)
			}
		}
	}
}
