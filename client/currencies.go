package client

import (
	"context"
	"net/http"
)

// Currency says what a currency's amounts mean.
type Currency struct {
	Code   string `json:"code" example:"HUF" doc:"An ISO 4217 code."`
	Digits int    `json:"digits" example:"2" doc:"The decimals of its ISO 4217 minor unit: with 2, an amount of 300000 is 3,000.00."`
}

// CurrencyList is every currency that a tariff may use.
type CurrencyList struct {
	Currencies []Currency `json:"currencies" doc:"In the order of their codes."`
}

// Currencies reads the table by which amounts are to be shown.
func (c *Client) Currencies(ctx context.Context) ([]Currency, error) {
	list, err := call[CurrencyList](ctx, c, request{method: http.MethodGet, path: "/v1/currencies"})
	return list.Currencies, err
}
