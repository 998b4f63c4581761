package api

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/currency"
)

func listCurrencies(context.Context, *struct{}) (*reply[client.CurrencyList], error) {
	var list client.CurrencyList
	for _, code := range currency.Codes() {
		list.Currencies = append(list.Currencies, client.Currency{Code: code, Digits: currency.Digits(code)})
	}
	return &reply[client.CurrencyList]{list}, nil
}
