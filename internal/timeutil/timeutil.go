// Package timeutil has min and max for times.
package timeutil

import (
	"slices"
	"time"
)

// Latest needs at least one time.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// Earliest needs at least one time. The zero time counts, and is earlier than any other.
func Earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
