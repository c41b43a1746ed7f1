package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"agentaudit/supervise/agent"
)

// Prices is the [prices] table, by model.
type Prices map[string]Price

// Price is what one model's tokens cost, in US dollars a million.
type Price struct {
	Input      *Dollars `toml:"input"`
	Output     *Dollars `toml:"output"`
	CacheRead  *Dollars `toml:"cache_read"`
	CacheWrite *Dollars `toml:"cache_write"`
}

// String lists the amounts that are set.
func (p Price) String() string {
	var parts []string
	for i, price := range []*Dollars{p.Input, p.Output, p.CacheRead, p.CacheWrite} {
		if price != nil {
			parts = append(parts, fmt.Sprint([]string{"input", "output", "cache_read", "cache_write"}[i], " ", price.Amount))
		}
	}
	return strings.Join(parts, ", ")
}

// Dollars is an amount of money.
type Dollars struct{ Amount float64 }

func (d *Dollars) UnmarshalText(text []byte) error {
	amount, err := strconv.ParseFloat(strings.ReplaceAll(string(text), "_", ""), 64)
	if err != nil || !(amount >= 0) || math.IsInf(amount, 0) {
		return fmt.Errorf("%q is not a price: give US dollars for a million tokens, such as 2.5", text)
	}
	d.Amount = amount
	return nil
}

// Table returns the prices as a session takes them.
func (p Prices) Table() map[string]agent.Price {
	amount := func(d *Dollars) *float64 {
		if d == nil {
			return nil
		}
		return &d.Amount
	}
	table := make(map[string]agent.Price, len(p))
	for model, price := range p {
		table[model] = agent.Price{
			Input: amount(price.Input), Output: amount(price.Output),
			CacheRead: amount(price.CacheRead), CacheWrite: amount(price.CacheWrite),
		}
	}
	return table
}
