package controllers

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/remora/remora/test/fixture"
)

func TestARoutinePassIsNeverLateAndFallsDueWithOthers(t *testing.T) {
	fixture.Property(t, 200, func(t *rapid.T) {
		now := time.Unix(1_800_000_000, rapid.Int64Range(0, int64(time.Hour)).Draw(t, "now"))
		interval := time.Duration(rapid.Int64Range(int64(time.Second), int64(24*time.Hour)).Draw(t, "interval"))
		wait := routineWait(now, interval, rapid.Float64Range(0, 0.999999).Draw(t, "random"))
		if wait > interval || wait < interval*4/5 {
			t.Fatalf("the wait is %s of %s", wait, interval)
		}
		if due := now.Add(routineWait(now, 10*time.Minute, 0.5)); due.UnixNano()%int64(5*time.Second) != 0 {
			t.Fatalf("a pass is due at %s", due)
		}
	})
}
