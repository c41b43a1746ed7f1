//go:build !cgo

package store

import (
	"database/sql"
	"errors"
)

// Without cgo no database opens, and the driver's error says so.

func withoutTriggers() string { return "" }

func cannotShareWAL(error) bool { return false }

func isTooBig(error) bool { return false }

// IsDamage reports whether err comes from what the database holds.
func IsDamage(error) bool { return false }

func copyPages(_, _ *sql.DB) error { return errors.ErrUnsupported }
