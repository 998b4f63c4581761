package api_test

func init() {
	accessTable = append(accessTable, []struct{ pattern, path, body, allowed string }{
		{"POST /v1/trips", "", `{"rider_id":"rita","payment":{"method":"account"},` + ends + `}`, forStaff},
		{"POST /v1/trips/{id}/receipts", "", `{"amount":1}`, forStaff},
		{"POST /v1/trips/{id}/payouts", "", `{"amount":1}`, forStaff},
		{"POST /v1/trips/{id}/payment/waive", "", `{"reason":"why"}`, forStaff},
		{"POST /v1/trips/{id}/payment/cash", "", `{}`, forOperator},
		{"GET /v1/payments", "", "", forStaff},
		{"POST /v1/payments/retry", "", `{}`, forStaff},
	}...)
}
